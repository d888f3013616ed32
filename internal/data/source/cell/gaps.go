package cell

import (
	"slices"
	"strings"

	"localsgd/internal/data/source/decimal"
)

// IsMissing reports a cell that is missing in any column.
func IsMissing(text []byte) bool {
	return len(text) == 0 || len(text) <= len("null") && isMissingWord(text)
}

var usualGaps = []string{"NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "null", `\N`, "?"}

func isMissingWord(text []byte) bool {
	return strings.IndexByte(`Nn#<\?`, text[0]) >= 0 && IsOneOf(text, usualGaps...)
}

// IsPlaceholder reports a cell that is missing among numbers, but a category among words.
func IsPlaceholder(text []byte) bool { return IsDash(text) || IsOneOf(text, "None", "--", ".") }

// Gaps are the spellings of a missing cell. The zero value has the usual ones.
type Gaps struct {
	words []string
	// numbers are the words that are numbers, which match by value.
	numbers []float64
}

// NewGaps puts some words, if there are any, in place of the usual spellings and placeholders.
func NewGaps(words []string) Gaps {
	g := Gaps{words: words}
	for _, word := range words {
		if number, err := decimal.Parse([]byte(word)); err == nil {
			g.numbers = append(g.numbers, number)
		}
	}
	return g
}

// IsMissing reports a cell that is missing in any column. An empty one always is.
func (g *Gaps) IsMissing(text []byte) bool {
	if g.words == nil {
		return IsMissing(text)
	}
	return len(text) == 0 || IsOneOf(text, g.words...) || g.spellsNumber(text)
}

// spellsNumber finds a number that means missing in any notation, such as numpy.savetxt's -9.99e+02.
func (g *Gaps) spellsNumber(text []byte) bool {
	if len(g.numbers) == 0 || classes(text)&digit == 0 || classes(text)&letter != 0 {
		return false
	}
	number, err := decimal.Parse(text)
	return err == nil && g.IsNumber(number)
}

// Words are the spellings besides the empty cell, in any letter case.
func (g Gaps) Words() []string {
	if g.words == nil {
		return usualGaps
	}
	return g.words
}

// Numbers are the values that mean missing.
func (g Gaps) Numbers() []float64 { return g.numbers }

// IsPlaceholder reports a cell that is missing among numbers, but a category among words.
func (g *Gaps) IsPlaceholder(text []byte) bool { return g.words == nil && IsPlaceholder(text) }

// IsNumber reports a number that means missing.
func (g *Gaps) IsNumber(value float64) bool { return slices.Contains(g.numbers, value) }

// HasNumbers reports whether any number means missing.
func (g Gaps) HasNumbers() bool { return len(g.numbers) > 0 }
