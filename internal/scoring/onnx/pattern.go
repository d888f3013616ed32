package onnx

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"localsgd/internal/data/source/cell"
)

// The patterns are in RE2's syntax, and spell out every character, so that they do not
// depend on a runtime's version of Unicode.
const (
	// space is [unicode.IsSpace].
	space   = "[\t-\r \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
	nothing = `[^\s\S]`
)

// anyOf matches a cell that, once trimmed, matches one of the patterns.
func anyOf(patterns []string) string {
	return space + "*(?:" + strings.Join(patterns, "|") + ")" + space + "*"
}

// oneOf matches any of some texts.
func oneOf(texts []string) string {
	switch len(texts) {
	case 0:
		return nothing
	case 1:
		return regexp.QuoteMeta(texts[0])
	}
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, regexp.QuoteMeta(text))
	}
	if slices.ContainsFunc(texts, func(text string) bool { return utf8.RuneCountInString(text) > 1 }) {
		return "(?:" + strings.Join(quoted, "|") + ")"
	}
	return "[" + strings.Join(quoted, "") + "]" // a hyphen has no other spelling, so it is never here
}

// missingPattern matches the cells that are missing in a text column.
func missingPattern(missingWords cell.Missing) string {
	patterns := []string{""}
	for _, word := range missingWords.Words() {
		pattern := ""
		for _, r := range word {
			cases := []string{string(r)}
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				if utf8.RuneLen(other) == utf8.RuneLen(r) { // as in [cell.IsOneOf]
					cases = append(cases, string(other))
				}
			}
			pattern += oneOf(cases)
		}
		patterns = append(patterns, pattern)
	}
	for _, number := range missingWords.Numbers() {
		sign := `\+?`
		if number < 0 {
			sign = "-"
		} else if number == 0 {
			sign = "[-+]?"
		}
		patterns = append(patterns, sign+numberPattern(math.Abs(number)))
	}
	return anyOf(patterns)
}

// numberPattern matches a number with any leading and trailing zeros.
func numberPattern(number float64) (pattern string) {
	if math.Signbit(number) {
		pattern = "-"
	}
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(math.Abs(number), 'f', -1, 64), ".")
	switch whole = strings.TrimPrefix(whole, "0"); {
	case number == 0:
		return pattern + `(?:0+\.?0*|\.0+)`
	case fraction == "":
		return pattern + "0*" + whole + `(?:\.0*)?`
	}
	return pattern + "0*" + whole + `\.` + fraction + "0*"
}

// speller makes the patterns of categories. It remembers those of their characters.
type speller map[string]string

// pattern matches the trimmed texts that have the same [cell.Key] as the name.
func (s speller) pattern(name string) string {
	var pattern strings.Builder
	for key := cell.Key(name); key != ""; {
		character := key[:firstCharacter(key)]
		if s[character] == "" {
			s[character] = characterPattern(character, true)
		}
		pattern.WriteString(s[character])
		key = key[len(character):]
	}
	return pattern.String()
}

// casedPattern matches the trimmed texts that [cell.Clean] makes into the name.
func casedPattern(name string) string {
	var pattern strings.Builder
	for name != "" {
		size := firstCharacter(name)
		pattern.WriteString(characterPattern(name[:size], false))
		name = name[size:]
	}
	return pattern.String()
}

// firstCharacter is the length of the first code point and the accents that follow it.
func firstCharacter(text string) int {
	for i := range text {
		if i > 0 && (text[0] == ' ' || norm.NFD.PropertiesString(text[i:]).CCC() == 0) {
			return i
		}
	}
	return len(text)
}

func characterPattern(character string, anyCase bool) string {
	if character == " " {
		return space + "+"
	}
	base, size := utf8.DecodeRuneInString(character)
	var found []string
	for _, cased := range append([]rune{base}, variants().upper[base]...) {
		decomposed := norm.NFD.String(string(cased) + character[size:])
		for _, text := range compositions("", decomposed, decomposed) {
			if (anyCase && cell.Key(text) == character || cell.Clean([]byte(text)) == character) && !slices.Contains(found, text) {
				found = append(found, text)
			}
		}
	}
	return oneOf(found)
}

// mostAccents bounds the search, since n accents may come in n! orders. No language has so many on a letter.
const mostAccents = 4

// compositions lists the texts that start with a prefix and decompose to whole. The
// code points of rest are those that the prefix has not used.
func compositions(prefix, rest, whole string) (texts []string) {
	if utf8.RuneCountInString(whole) > 1+mostAccents {
		return []string{whole, norm.NFC.String(whole)}
	}
	if rest == "" && norm.NFD.String(prefix) == whole {
		return []string{prefix}
	}
	for _, r := range rest {
		for _, next := range append([]rune{r}, variants().composed[r]...) {
			if left, ok := without(rest, norm.NFD.String(string(next))); ok {
				texts = append(texts, compositions(prefix+string(next), left, whole)...)
			}
		}
	}
	return texts
}

// without removes each code point of part from the text, if it has them all.
func without(text, part string) (string, bool) {
	for _, r := range part {
		before, after, found := strings.Cut(text, string(r))
		if !found {
			return "", false
		}
		text = before + after
	}
	return text, true
}

// inverses has, for a code point, those whose lower case it is, and those whose decomposition it starts.
type inverses struct{ upper, composed map[rune][]rune }

var variants = sync.OnceValue(func() inverses {
	const lastWithVariants = 0x2ffff
	v := inverses{map[rune][]rune{}, map[rune][]rune{}}
	for r := range rune(lastWithVariants) {
		if lower := unicode.ToLower(r); lower != r {
			v.upper[lower] = append(v.upper[lower], r)
		}
		if text := string(r); !norm.NFD.IsNormalString(text) {
			first, _ := utf8.DecodeRuneInString(norm.NFD.String(text))
			v.composed[first] = append(v.composed[first], r)
		}
	}
	return v
})
