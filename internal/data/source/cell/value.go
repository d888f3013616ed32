// Package cell reads one cell of a table as people and spreadsheets write it: a number,
// a date, a category or a missing value.
package cell

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"localsgd/internal/data/source/decimal"
)

// IsOneOf compares without regard to case.
func IsOneOf(text []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
	})
}

// Truth reads true as 1 and false as 0.
func Truth(text []byte) (value float64, ok bool) {
	if IsOneOf(text, "true") {
		return 1, true
	}
	return 0, IsOneOf(text, "false")
}

// ErrAmbiguous reports a number such as 1,234 where the decimal mark is not known.
var ErrAmbiguous = errors.New("could have a decimal mark or a thousands separator, and the file's first rows do not show which; " +
	"save the numbers without thousands separators, and with commas between the cells")

// Number reads a number as a spreadsheet may show it. The mark is the file's
// decimal mark, or 0 if that is not known.
func Number(text []byte, mark byte) (float64, error) {
	if mark == '.' && !bytes.ContainsAny(text, ", ") {
		if value, err := decimal.Parse(text); !errors.Is(err, decimal.ErrNotNumber) {
			return value, err
		}
	}
	byPoint, pointOK := readWithMark(text, '.')
	byComma, commaOK := readWithMark(text, ',')
	switch {
	case pointOK && commaOK && mark == 0 && byPoint != byComma:
		return 0, fmt.Errorf("%s %w", decimal.Quote(text), ErrAmbiguous)
	case pointOK && mark != ',':
		return byPoint, nil
	case commaOK && mark != '.':
		return byComma, nil
	case pointOK || commaOK:
		return 0, fmt.Errorf("%s %w with the decimal mark %q that the file's first rows have",
			decimal.Quote(text), decimal.ErrNotNumber, mark)
	}
	return 0, fmt.Errorf("%s %w", decimal.Quote(text), decimal.ErrNotNumber)
}

const groupers = ".,'’ \u00a0\u202f\u2009"

// grouped matches thousands, and India's lakhs too.
var grouped = regexp.MustCompile(`^[1-9]\d{0,2}([` + groupers + `]\d{3})+$|^[1-9]\d?(,\d\d)+,\d{3}$`)

// readWithMark allows thousands separators, a currency sign, a per cent sign, and an
// accountant's brackets or trailing minus.
func readWithMark(text []byte, mark byte) (float64, bool) {
	if !bytes.ContainsAny(text, "0123456789") {
		return 0, false
	}
	bare, divisor := trimCurrency(strings.ReplaceAll(string(text), "\u2212", "-")), 1.0
	for _, sign := range [...][2]string{{"(", ")"}, {"-", ""}, {"", "-"}} {
		if len(bare) > 1 && strings.HasPrefix(bare, sign[0]) && strings.HasSuffix(bare, sign[1]) {
			bare, divisor = trimCurrency(bare[len(sign[0]):len(bare)-len(sign[1])]), -1
			break
		}
	}
	if rest, ok := strings.CutSuffix(bare, "%"); ok {
		bare, divisor = strings.TrimSpace(rest), 100*divisor
	}
	whole, fraction, marked := strings.Cut(strings.TrimPrefix(bare, "+"), string(mark))
	if i := strings.IndexAny(whole, groupers); i >= 0 {
		grouper, _ := utf8.DecodeRuneInString(whole[i:])
		if !grouped.MatchString(whole) {
			return 0, false
		}
		whole = strings.ReplaceAll(whole, string(grouper), "") // any other is left, and is no digit
	}
	if whole != "" && !unicode.IsDigit(rune(whole[0])) {
		return 0, false
	}
	if strings.Contains(whole, ".") {
		return 0, false
	}
	if marked {
		whole += "." + fraction
	}
	value, err := decimal.Parse([]byte(whole))
	return value / divisor, err == nil
}

func trimCurrency(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
}

// CheckText refuses what is not UTF-8 text.
func CheckText(text []byte) error {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8 text; name the file's encoding, as in --encoding windows-1252, or save it in UTF-8",
			decimal.Quote(text))
	}
	return nil
}

// NameKey is what the spellings of one name share: "Body Mass" and "body_mass" are one.
func NameKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-.", r) {
			return -1
		}
		return r
	}, Key(name))
}
