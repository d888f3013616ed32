package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"localsgd/internal/run/settings"
)

// checked is a flag whose text is checked as it is parsed, and kept in its syntax's one spelling.
type checked struct {
	settings.Syntax
	text  string
	store func(text string)
}

func (c *checked) String() string { return c.text }
func (c *checked) Type() string   { return c.Kind }

func (c *checked) Set(text string) error {
	canonical, err := c.Parse(text)
	if err == nil {
		c.text = canonical
		c.store(canonical)
	}
	return err
}

func (c *checked) addTo(command *cobra.Command, name, usage string) {
	command.Flags().Var(c, name, usage)
	if c.Choices != nil {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.Choices, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
}

// syntaxFlag adds a flag and stores its default, if it has one.
func syntaxFlag(command *cobra.Command, name, initial, usage string, syntax settings.Syntax, store func(string)) {
	value := &checked{Syntax: syntax, store: store}
	if initial != "" {
		if err := value.Set(initial); err != nil {
			panic(fmt.Sprintf("cli: the default of --%s: %v", name, err))
		}
	}
	value.addTo(command, name, usage)
}

// checkedFlag has a parser that also stores the value. kind names the value in the help.
func checkedFlag(command *cobra.Command, name, kind, initial, usage string, parse func(string) (string, error)) {
	syntaxFlag(command, name, initial, usage, settings.Custom(kind, parse), func(string) {})
}

// choiceFlag takes one of some words, the first by default.
func choiceFlag[T ~string](command *cobra.Command, target *T, name, usage string, choices ...string) {
	syntaxFlag(command, name, choices[0], usage+": "+strings.Join(choices, ", "), settings.OneOf(choices...),
		func(text string) { *target = T(text) })
}

// The ranges of numberFlag.
var wholeFrom, positive, nonNegative = settings.WholeFrom, settings.Positive, settings.NonNegative

type number interface {
	~int | ~int64 | ~uint64 | ~float64
}

// numberFlag takes a number in a range, or one of some words that stand for values.
func numberFlag[T number](command *cobra.Command, target *T, name, initial, usage string, within settings.Range, words map[string]T) {
	syntaxFlag(command, name, initial, usage, within.Or(slices.Sorted(maps.Keys(words))...), func(text string) {
		value, isWord := words[text]
		if !isWord {
			value = T(settings.Number(text))
		}
		*target = value
	})
}
