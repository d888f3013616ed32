// Package settings reads the declarations in [config.Config], and derives from them all
// that concerns a setting: its flag, default, checks, identity and entry in the summary.
//
// A setting is one field of that struct. Its tag has these keys:
//
//	flag, help   the flag's name and help
//	group        the heading of the help that it is under; see [Groups]
//	arg          the word of the help that names a free text's value
//	default      the value when it is not given
//	count        it is a whole number in a range, as in 1..4096
//	number       it is a number in a range, as in 0..10, or in a named one; see ranges
//	words        the words that it takes, alone or beside a count or number
//	syntax       it has a parser of its own; see syntaxes
//	synthetic    the default with --synthetic, if that differs
//	newton, sgd  the default under that method, in place of default
//	nosynthetic  why it cannot be given with --synthetic,
//	unless       ... unless it has one of these values
//	was          the value that runs had before the setting existed, if not the default
//	is           a list of [Trait]
package settings

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"localsgd/fit/config"
)

// A Trait says where a setting counts.
type Trait string

// The traits.
const (
	// Incidental settings leave the model as it is, to rounding, so a run may resume with
	// other values. Files and columns are covered by checksums of what they hold.
	Incidental Trait = "incidental"
	// File settings name files that the run reads.
	File Trait = "file"
	// SyntheticOnly settings describe a synthetic problem. Other runs record no value for them.
	SyntheticOnly Trait = "synthetic-only"
	// OfSGD settings belong to Local SGD, and choose it when they are given. Those that are also
	// OfNewton are taken by Newton rounds that are named outright.
	OfSGD    Trait = SGD
	OfNewton Trait = Newton
	// NewtonOnly settings are refused under any other method.
	NewtonOnly Trait = "newton-only"
	// Theory settings are flags of the theory command too.
	Theory Trait = "theory"
	// BenchSets marks those that a scaling benchmark sets itself, or has no use for.
	BenchSets Trait = "bench-sets"
	// Generated settings mean something for the rows that a benchmark generates.
	Generated Trait = "generated"
)

// Setting is one field of [config.Config].
type Setting struct {
	Name, Help string
	// Default is in the parser's spelling, and is empty if there is none.
	Default string
	// Syntax has no parser for a switch or a free text.
	Syntax
	field reflect.StructField
}

// All lists the settings in the order of the help.
var All = declared()

func declared() (all []Setting) {
	for field := range reflect.TypeFor[config.Config]().Fields() {
		s := Setting{Name: field.Tag.Get("flag"), Help: field.Tag.Get("help"), Syntax: syntaxOf(field.Tag), field: field}
		if s.Choices != nil {
			s.Help += ": " + strings.Join(s.Choices, ", ")
		}
		if s.Is(SyntheticOnly) {
			s.Help += " (default " + s.Tag("synthetic") + ")"
		}
		s.Default = s.declaredValue("default")
		if field.Type.Kind() == reflect.Bool {
			s.Default = "false"
		}
		all = append(all, s)
	}
	return all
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

// Tag is the value of a key of the declaration.
func (s Setting) Tag(key string) string { return s.field.Tag.Get(key) }

// Is reports whether the setting has a trait.
func (s Setting) Is(trait Trait) bool {
	return slices.Contains(strings.Fields(s.Tag("is")), string(trait))
}

// declaredValue is a value in the tag, in the parser's spelling.
func (s Setting) declaredValue(key string) string {
	if s.Tag(key) == "" || s.Parse == nil {
		return s.Tag(key)
	}
	text, err := s.Parse(s.Tag(key))
	if err != nil {
		panic(fmt.Sprintf("setting: the %s value of --%s: %v", key, s.Name, err))
	}
	return text
}

func (s Setting) in(c *config.Config) reflect.Value {
	return reflect.ValueOf(c).Elem().FieldByIndex(s.field.Index)
}

// Field is a pointer to the setting's field.
func (s Setting) Field(c *config.Config) any { return s.in(c).Addr().Interface() }

// Store sets the field from text that Parse has returned. A word leaves a numeric field at 0.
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

// before is the value that a run from before the setting existed had.
func (s Setting) before() string { return cmp.Or(s.declaredValue("was"), s.Default) }
