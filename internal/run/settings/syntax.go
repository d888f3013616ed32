package settings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"localsgd/internal/data/source/raw"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/memory"
)

// Syntax is what a setting's text may be.
type Syntax struct {
	// Kind names the value in the help.
	Kind string
	// Choices is set if the value is one of some words.
	Choices []string
	// Parse checks a text and gives it in one spelling, so that equal settings compare equal.
	Parse func(text string) (canonical string, err error)
}

// Custom is a syntax with a parser of its own, which gets its text trimmed and in lower case.
func Custom(kind string, parse func(string) (string, error)) Syntax {
	return Syntax{Kind: kind, Parse: func(text string) (string, error) { return parse(strings.ToLower(strings.TrimSpace(text))) }}
}

// OneOf takes one of some words.
func OneOf(choices ...string) Syntax {
	syntax := Custom("word", func(text string) (string, error) {
		text = strings.ReplaceAll(text, "_", "-")
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		return text, nil
	})
	syntax.Choices = choices
	return syntax
}

// Separator is the syntax of a table's separator, which may be a space and so is not trimmed.
var Separator = Syntax{Kind: "character", Parse: func(text string) (string, error) {
	separator, err := raw.ParseSeparator(text)
	return raw.SeparatorName(separator), err
}}

// Range is the interval that a number must lie in.
type Range struct {
	low, high float64
	whole     bool
	// about describes the range in a message.
	about string
}

// WholeFrom is a range of whole numbers.
func WholeFrom(low, high int64) Range {
	return Range{float64(low), float64(high), true, fmt.Sprintf("a whole number from %d to %d", low, high)}
}

// The ranges that other commands' flags share.
var (
	Positive    = Range{math.SmallestNonzeroFloat64, math.MaxFloat64, false, "a number above 0"}
	Fraction    = Range{math.SmallestNonzeroFloat64, math.Nextafter(1, 0), false, "a number between 0 and 1"}
	NonNegative = Range{0, math.MaxFloat64, false, "a number of 0 or more"}
)

// Parse accepts any spelling of a number, so that 1e6 is a count too.
func (r Range) Parse(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= r.low && value <= r.high) || r.whole && value != math.Trunc(value) {
		return 0, fmt.Errorf("use %s", r.about)
	}
	return value, nil
}

// Or takes a number in the range, or one of some words.
func (r Range) Or(words ...string) Syntax {
	kind, notation := "number", byte('g')
	if r.whole {
		kind, notation = "count", 'f'
	}
	return Custom(kind, func(text string) (string, error) {
		if slices.Contains(words, text) {
			return text, nil
		}
		value, err := r.Parse(text)
		if err != nil && len(words) > 0 {
			err = fmt.Errorf("%w, or %s", err, strings.Join(words, " or "))
		}
		return strconv.FormatFloat(value, notation, -1, 64), err
	})
}

var (
	belowOne = Range{0, math.Nextafter(1, 0), false, "a number from 0 to below 1"}
	share    = Range{math.SmallestNonzeroFloat64, 1, false, "a number above 0 and up to 1"}
)

// maxExact is the largest whole number that a float64 tells from the next.
const maxExact = 1<<53 - 1

func between(low, high float64) Range {
	return Range{low, high, false, strings.NewReplacer("e+0", "e", "e+", "e").Replace(fmt.Sprintf("a number from %g to %g", low, high))}
}

func parseSchedule(text string) (string, error) {
	if word := strings.ReplaceAll(text, "-", ""); slices.Contains([]string{"auto", "theory", "minibatch", "oneshot"}, word) {
		return word, nil
	}
	list, err := solver.ParseList(text)
	if err != nil {
		return "", fmt.Errorf("%w; use auto, N, N1,N2,..., minibatch, oneshot or theory", err)
	}
	return list.String(), nil
}

func parseDecay(text string) (string, error) {
	_, err := sgd.ParseDecay(text)
	return text, err
}

func parseDuration(text string) (string, error) {
	duration, err := time.ParseDuration(text)
	return duration.String(), err
}

func parseSize(text string) (string, error) {
	if text == "auto" {
		return text, nil
	}
	bytes, err := memory.Parse(text)
	return strconv.FormatFloat(bytes, 'f', -1, 64), err
}
