// Package settings declares the flags of train, in the files flags_*.go, and derives from them all
// that concerns a setting: its default, checks, identity and entry in the summary.
//
// A setting is one [Setting] in a [Group], and the field of [config.Config] that has its name.
package settings

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"localsgd/fit/config"
)

// Setting is a flag of train.
type Setting struct {
	Name string
	// Help has the word that names a free text's value between backquotes.
	Help string
	// Syntax is left out for a switch or a free text.
	Syntax
	// Default is empty if there is none. The others replace it under Local SGD, and with --synthetic.
	Default, SGDDefault, SyntheticDefault string
	Traits                                Trait
	// NoSynthetic says why it cannot be given with --synthetic, Unless it has one of these values.
	NoSynthetic string
	Unless      []string

	field []int // in a Config
}

// A Trait says where a setting counts.
type Trait uint

// The traits.
const (
	// Incidental settings leave the model as it is, to rounding, so a run may resume with
	// other values. Files and columns are covered by checksums of what they hold.
	Incidental Trait = 1 << iota
	// File settings name files that the run reads.
	File
	// ReadsData settings say how data is read, and are refused with --synthetic.
	ReadsData
	// SyntheticOnly settings describe a synthetic problem. Other runs record no value for them.
	SyntheticOnly
	// OfSGD settings belong to Local SGD, and choose it when they are given. Those that are also
	// OfNewton are taken by Newton rounds that are named outright.
	OfSGD
	OfNewton
	// NewtonOnly settings are refused under any other method.
	NewtonOnly
	// Theory settings are flags of the theory command too.
	Theory
	// BenchSets marks those that a scaling benchmark sets itself, or has no use for.
	BenchSets
	// Generated settings mean something for the rows that a benchmark generates.
	Generated
	// Hidden settings are in neither the help nor the summary's settings.
	Hidden
)

// Group is a heading of train's help. All its settings have its traits.
type Group struct {
	Title    string
	Traits   Trait
	Settings []Setting
}

// Groups are in the order of the help.
var Groups = []*Group{
	commonGroup, modelGroup, choiceGroup, columnsGroup, filesGroup, methodGroup, RunGroup, sgdGroup, experimentsGroup, syntheticGroup,
}

// All lists the settings in the order of the help, with their defaults in their parsers' spelling.
var All = declared()

func declared() (all []Setting) {
	for _, group := range Groups {
		for _, s := range group.Settings {
			s.Traits |= group.Traits
			all = append(all, s.completed())
		}
	}
	return append(all, dataRules.completed())
}

func (s Setting) completed() Setting {
	name := strings.ReplaceAll(s.Name, "-", "")
	field, found := reflect.TypeFor[config.Config]().FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
	if !found {
		panic("settings: Config has no field for --" + s.Name)
	}
	s.field = field.Index
	if s.Choices != nil {
		s.Help += ": " + strings.Join(s.Choices, ", ")
	}
	if s.Is(SyntheticOnly) {
		s.Help += " (default " + s.SyntheticDefault + ")"
	}
	if field.Type.Kind() == reflect.Bool && s.Default == "" {
		s.Default = "false"
	}
	s.Default, s.SGDDefault, s.SyntheticDefault = s.spelt(s.Default), s.spelt(s.SGDDefault), s.spelt(s.SyntheticDefault)
	return s
}

// spelt gives a value from this package's own tables in the parser's spelling.
func (s Setting) spelt(value string) string {
	if value == "" || s.Parse == nil {
		return value
	}
	text, err := s.Parse(value)
	if err != nil {
		panic(fmt.Sprintf("settings: --%s %s: %v", s.Name, value, err))
	}
	return text
}

// Names lists the flags of the settings that have a trait.
func Names(trait Trait) (names []string) {
	for _, s := range All {
		if s.Is(trait) {
			names = append(names, s.Name)
		}
	}
	return names
}

// Is reports whether the setting has a trait.
func (s Setting) Is(trait Trait) bool { return s.Traits&trait != 0 }

func (s Setting) in(c *config.Config) reflect.Value {
	return reflect.ValueOf(c).Elem().FieldByIndex(s.field)
}

// Field is a pointer to the setting's field.
func (s Setting) Field(c *config.Config) any { return s.in(c).Addr().Interface() }

// Store sets the field from text that Parse has returned. Any word but all leaves a numeric field at 0.
func (s Setting) Store(c *config.Config, text string) {
	field := s.in(c)
	if field.Kind() == reflect.Pointer { // a new one, since the old may be the caller's
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	switch {
	case field.Type() == reflect.TypeFor[time.Duration]():
		duration, _ := time.ParseDuration(text)
		field.SetInt(int64(duration))
	case field.CanInt() && text == "all":
		field.SetInt(config.AllRows)
	case field.CanInt():
		field.SetInt(int64(Number(text)))
	case field.CanFloat():
		field.SetFloat(Number(text))
	case field.Kind() == reflect.Bool:
		field.SetBool(text == "true")
	default:
		field.SetString(text)
	}
}

// Without returns a Config in which the settings that have a trait are not given.
func Without(c config.Config, trait Trait) config.Config {
	for _, s := range All {
		if s.Is(trait) {
			s.in(&c).SetZero()
		}
	}
	return c
}

// Number is the number that a checked value holds, or 0 for a word.
func Number[T ~string](value T) float64 {
	number, _ := strconv.ParseFloat(string(value), 64)
	return number
}

// Find gives the setting of a flag.
func Find(name string) (s Setting, found bool) {
	if at := slices.IndexFunc(All, func(s Setting) bool { return s.Name == name }); at >= 0 {
		return All[at], true
	}
	return s, false
}
