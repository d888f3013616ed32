package cli

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// checked is a flag whose text is checked as it is parsed, and kept in one
// spelling, so that equal settings compare equal.
type checked struct {
	text, kind string
	parse      func(text string) (canonical string, err error)
}

func (c *checked) String() string { return c.text }
func (c *checked) Type() string   { return c.kind }

func (c *checked) Set(text string) (err error) {
	canonical, err := c.parse(strings.ToLower(strings.TrimSpace(text)))
	if err == nil {
		c.text = canonical
	}
	return err
}

// checkedFlag adds a flag and parses its default. kind names its value in the help.
func checkedFlag(command *cobra.Command, name, kind, initial, usage string, parse func(string) (string, error)) {
	value := &checked{kind: kind, parse: parse}
	if initial != "" {
		if err := value.Set(initial); err != nil {
			panic(fmt.Sprintf("cli: the default of --%s: %v", name, err))
		}
	}
	command.Flags().Var(value, name, usage)
}

// choiceFlag takes one of some words, the first by default.
func choiceFlag[T ~string](command *cobra.Command, target *T, name, usage string, choices ...string) {
	list := strings.Join(choices, ", ")
	checkedFlag(command, name, "word", choices[0], usage+": "+list, func(text string) (string, error) {
		if text = strings.ReplaceAll(text, "_", "-"); !slices.Contains(choices, text) {
			return "", fmt.Errorf("use one of %s", list)
		}
		*target = T(text)
		return text, nil
	})
	completeWith(command, name, choices)
}

// completeWith offers a flag's words to the shell. cobra keeps such flags for ever, so
// it is not told of the nameless commands that only parse, of which a sweep makes thousands.
func completeWith(command *cobra.Command, name string, words []string) {
	if command.Use != "" {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
}

// interval is the range that a flag's number must lie in.
type interval struct {
	low, high float64
	whole     bool
	// about describes the range in a message.
	about string
}

func wholeFrom(low, high int64) interval {
	return interval{float64(low), float64(high), true, fmt.Sprintf("a whole number from %d to %d", low, high)}
}

var (
	positive    = interval{math.SmallestNonzeroFloat64, math.MaxFloat64, false, "a number above 0"}
	nonNegative = interval{0, math.MaxFloat64, false, "a number of 0 or more"}
	belowOne    = interval{0, math.Nextafter(1, 0), false, "a number from 0 to below 1"}
	fraction    = interval{math.SmallestNonzeroFloat64, math.Nextafter(1, 0), false, "a number between 0 and 1"}
)

// parse accepts any spelling of a number, so that 1e6 is a count too.
func (i interval) parse(text string) (value float64, canonical string, err error) {
	value, err = strconv.ParseFloat(text, 64)
	if err != nil || !(value >= i.low && value <= i.high) || i.whole && value != math.Trunc(value) {
		return 0, "", fmt.Errorf("use %s", i.about)
	}
	if i.whole {
		return value, strconv.FormatFloat(value, 'f', 0, 64), nil
	}
	return value, strconv.FormatFloat(value, 'g', -1, 64), nil
}

type number interface {
	~int | ~int64 | ~uint64 | ~float64
}

// numberFlag takes a number in a range, or one of some words that stand for values.
func numberFlag[T number](command *cobra.Command, target *T, name, initial, usage string, within interval, words map[string]T) {
	kind := "number"
	if within.whole {
		kind = "count"
	}
	checkedFlag(command, name, kind, initial, usage, func(text string) (string, error) {
		if value, ok := words[text]; ok {
			*target = value
			return text, nil
		}
		value, canonical, err := within.parse(text)
		if err != nil && len(words) > 0 {
			err = fmt.Errorf("%w, or %s", err, strings.Join(slices.Sorted(maps.Keys(words)), " or "))
		}
		*target = T(value)
		return canonical, err
	})
}
