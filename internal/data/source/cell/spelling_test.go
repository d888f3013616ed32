package cell

import (
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

// FuzzQuickTests compares each shortcut with the rules that it spares a cell.
func FuzzQuickTests(f *testing.F) {
	for _, text := range []string{"68fd1e64", "1e5", "1E5e", "FALSE", "None", "Mar2024", " Two  Words ", "É\u0301\tß", "a\x1fB", "$ -",
		"0x1p2", "Infinity", "NaT"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		want := strings.ToLower(norm.NFC.String(strings.Join(strings.Fields(string(text)), " ")))
		if key, appended := Key(string(text)), string(AppendKey([]byte("x"), text)); key != want || appended != "x"+want {
			t.Errorf("the key is %q, and appended %q, not %q", key, appended, want)
		}
		_, isTruth := Truth(text)
		_, err := Number(text, '.')
		if IsSurelyWord(text) && (isTruth || err == nil || ReadMoment(text).OK() || IsMissing(text) || IsPlaceholder(text)) {
			t.Errorf("%q is more than a word", text)
		}
		if _, ok := MaybeNumber(text, '.'); ok != (err == nil) {
			t.Errorf("%q may be a number: %v, but reading it gives %v", text, ok, err)
		}
	})
}
