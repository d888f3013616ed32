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

var usualMissing = []string{"NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "null", `\N`, "?"}

func isMissingWord(text []byte) bool {
	return strings.IndexByte(`Nn#<\?`, text[0]) >= 0 && IsOneOf(text, usualMissing...)
}

// IsPlaceholder reports a cell that is missing among numbers, but a category among words.
func IsPlaceholder(text []byte) bool { return IsDash(text) || IsOneOf(text, "None", "--", ".") }

// Missing has the spellings of a missing cell. The zero value has the usual ones.
type Missing struct {
	words []string
	// numbers are the words that are numbers, which match by value.
	numbers []float64
}

// NewMissing puts some words, if there are any, in place of the usual spellings and placeholders.
func NewMissing(words []string) Missing {
	m := Missing{words: words}
	for _, word := range words {
		if number, err := decimal.Parse([]byte(word)); err == nil {
			m.numbers = append(m.numbers, number)
		}
	}
	return m
}

// IsMissing reports a cell that is missing in any column. An empty one always is.
func (m *Missing) IsMissing(text []byte) bool {
	if m.words == nil {
		return IsMissing(text)
	}
	return len(text) == 0 || IsOneOf(text, m.words...) || m.spellsNumber(text)
}

// spellsNumber finds a number that means missing in any notation, such as numpy.savetxt's -9.99e+02.
func (m *Missing) spellsNumber(text []byte) bool {
	if len(m.numbers) == 0 || classes(text)&digit == 0 || classes(text)&letter != 0 {
		return false
	}
	number, err := decimal.Parse(text)
	return err == nil && m.IsNumber(number)
}

// Words are the spellings besides the empty cell, in any letter case.
func (m Missing) Words() []string {
	if m.words == nil {
		return usualMissing
	}
	return m.words
}

// Numbers are the values that mean missing.
func (m Missing) Numbers() []float64 { return m.numbers }

// IsPlaceholder reports a cell that is missing among numbers, but a category among words.
func (m *Missing) IsPlaceholder(text []byte) bool { return m.words == nil && IsPlaceholder(text) }

// IsNumber reports a number that means missing.
func (m *Missing) IsNumber(value float64) bool { return slices.Contains(m.numbers, value) }

// HasNumbers reports whether any number means missing.
func (m Missing) HasNumbers() bool { return len(m.numbers) > 0 }
