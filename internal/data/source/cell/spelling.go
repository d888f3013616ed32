package cell

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The classes of a byte. The tests on them take a few nanoseconds, and spare most cells
// of a large table the rules that take hundreds.
const (
	digit = 1 << iota
	exponent
	letter // any other than e
	upper
	mark  // punctuation
	blank // a space
	other // a control character, or part of one beyond ASCII
)

var classOf = func() (table [256]uint8) {
	for c := range table {
		switch r := rune(c); {
		case c == ' ':
			table[c] = blank
		case c < ' ' && c != '\x1f' || c >= utf8.RuneSelf: // the unit separator joins the categories of a cross
			table[c] = other
		case unicode.IsDigit(r):
			table[c] = digit
		case c == 'e' || c == 'E':
			table[c] = exponent
		case unicode.IsLetter(r):
			table[c] = letter
		default:
			table[c] = mark
		}
		if 'A' <= c && c <= 'Z' {
			table[c] |= upper
		}
	}
	return table
}()

func classes[T string | []byte](text T) (all uint8) {
	for i := range len(text) {
		all |= classOf[text[i]]
	}
	return all
}

// IsDigits reports a cell of digits and nothing else.
func IsDigits(text []byte) bool { return classes(text) == digit }

// IsPadded reports digits with a leading zero, such as 00501.
func IsPadded(text []byte) bool { return len(text) > 1 && text[0] == '0' && IsDigits(text) }

// IsSurelyWord reports letters and digits, such as a hexadecimal id, that can be no value
// and no placeholder. Other words are not reported.
func IsSurelyWord(text []byte) bool {
	all := classes(text) &^ upper
	if all&^(digit|exponent|letter) != 0 || all&digit == 0 && len(text) <= len("false") {
		return false
	}
	return all&letter != 0 || all&exponent != 0 && bytes.IndexAny(text, "eE") != bytes.LastIndexAny(text, "eE")
}

// MaybeNumber is [Number] for a cell that may well be a word. An ambiguous number counts, as 0.
func MaybeNumber(text []byte, decimalMark byte) (float64, bool) {
	if classes(text)&digit == 0 {
		return 0, false
	}
	value, err := Number(text, decimalMark)
	return value, err == nil || errors.Is(err, ErrAmbiguous)
}

// IsDash reports a lone hyphen or dash.
func IsDash(text []byte) bool { return IsOneOf(text, "-", "–", "—") }

// HasCurrency reports a cell with a currency sign.
func HasCurrency(text []byte) bool {
	return bytes.ContainsFunc(text, func(r rune) bool { return r == '$' || r >= utf8.RuneSelf && unicode.Is(unicode.Sc, r) })
}

// IsZeroMoney reports a dash with a currency sign, which is how accountants write 0.
func IsZeroMoney(text []byte) bool {
	return HasCurrency(text) && IsDash([]byte(trimCurrency(string(text))))
}

// Clean puts a name or a category on one line, in one form of Unicode.
func Clean(text []byte) string {
	if classes(text)&(blank|other) == 0 {
		return string(text)
	}
	return norm.NFC.String(strings.Join(strings.Fields(string(text)), " "))
}

// IsKey is a quick test that text is its own [Key]. It may fail one that is.
func IsKey[T string | []byte](text T) bool { return classes(text)&(upper|blank|other) == 0 }

// Key is what the spellings of one category share. Models hash it, so it must never change.
func Key(text string) string {
	if IsKey(text) {
		return text
	}
	return strings.ToLower(Clean([]byte(text)))
}

// AppendKey appends a text's [Key].
func AppendKey(to, text []byte) []byte {
	if classes(text)&other != 0 {
		return append(to, Key(string(text))...)
	}
	for i, c := range bytes.Trim(text, " ") {
		if classOf[c]&upper != 0 {
			c += 'a' - 'A'
		}
		if c != ' ' || i > 0 && to[len(to)-1] != ' ' {
			to = append(to, c)
		}
	}
	return to
}
