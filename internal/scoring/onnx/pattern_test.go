package onnx

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"localsgd/internal/data/source/cell"
)

func fullMatch(pattern string) func(string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString
}

func TestSpaceIsGosSpace(t *testing.T) {
	matches := fullMatch(space)
	for r := range rune(0x10000) {
		if matches(string(r)) != unicode.IsSpace(r) {
			t.Errorf("%U", r)
		}
	}
}

func TestAPatternMatchesJustTheTextsWithItsKey(t *testing.T) {
	draws, spellings := rand.New(rand.NewPCG(1, 2)), speller{}
	pieces := strings.Split("a|A|k|\u212a|i|I|İ|ı|s|ſ|ß|ẞ|σ|ς|Σ|å|Å|\u212b|ệ|Ê|e|\u0323|\u0302|\u030a|\u0307|"+
		"ǅ|ǰ|J|\u030c|한|하|中|\uf900|が|ো|;|\u037e|.|-|]|^|\\|(| |\t|\u00a0|7", "|")
	respellings := []func(string) string{strings.ToUpper, strings.ToLower, norm.NFD.String, norm.NFC.String, norm.NFKC.String,
		func(s string) string { return s }, func(s string) string { return s + pieces[draws.IntN(len(pieces))] }}
	same, different := 0, 0
	for range 1500 {
		var parts []string
		for range 1 + draws.IntN(4) {
			parts = append(parts, pieces[draws.IntN(len(pieces))])
		}
		name := strings.Join(parts, "")
		matches := fullMatch(anyOf([]string{spellings.pattern(name)}))
		for range 10 {
			text := ""
			for _, part := range parts {
				text += respellings[draws.IntN(len(respellings))](part)
			}
			want := cell.Key(text) == cell.Key(name)
			if matches(text) != want {
				t.Errorf("%+q against %+q: want %v", text, name, want)
			}
			if want && text != name {
				same++
			} else if !want {
				different++
			}
		}
	}
	if same < 1000 || different < 1000 {
		t.Errorf("only %d other spellings and %d other texts were tried", same, different)
	}
}

func TestMissingCells(t *testing.T) {
	for words, cells := range map[string][2]string{
		"":               {"| |na|N/a|#n/A|<NA>| nan\t|NULL|\\n|?", "None|-|0|n a|nana"},
		"-999,ké,0,0.25": {"|-999|-0999.00|KÉ|0|-0.0|.0|+0|.250", "NA|999|-9990|\u212aé|.|-|0.025"},
	} {
		missingWords := cell.NewMissing(nil)
		if words != "" {
			missingWords = cell.NewMissing(strings.Split(words, ","))
		}
		matches := fullMatch(missingPattern(missingWords))
		for i, list := range cells {
			for text := range strings.SplitSeq(list, "|") {
				if want := i == 0; matches(text) != want || missingWords.IsMissing([]byte(strings.TrimSpace(text))) != want {
					t.Errorf("%q under --missing %q: want %v", text, words, want)
				}
			}
		}
	}
}
