package jobs

import (
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func randomWords(n int) []string {
	pieces := []string{"a", "B", "1", " ", "'", `"`, `\`, "$(false)", "`", "$x", "%", "\n",
		"\t", "*", "~", "#", ";", "!", "{a,b}", "é", "\xff", "=", "-", "/", "..", "_", "."}
	random, words := rand.New(rand.NewPCG(1, 2)), make([]string, n)
	for i := range words {
		for range random.IntN(5) {
			words[i] += pieces[random.IntN(len(pieces))]
		}
	}
	return words
}

func TestBashReadsBackWhatIsQuoted(t *testing.T) {
	words := randomWords(3000)
	bash := exec.Command("bash")
	bash.Stdin = strings.NewReader(`printf '%s\0' ` + quoteAll(words))
	output, err := bash.Output()
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Split(string(output), "\x00")
	for i, word := range words {
		if got[i] != word {
			t.Fatalf("%q became %q, by way of %s", word, got[i], quote(word))
		}
	}
}

func TestRunDirectoriesAreSafeAndDistinct(t *testing.T) {
	words, seen := append(randomWords(3000), strings.Repeat("x", 300), strings.Repeat("x", 301)), map[string][]string{}
	for _, word := range words {
		for _, pair := range [][]string{{word, "1"}, {"1", word}} {
			dir := runDir(map[string]string{"a": pair[0], "b": pair[1]}, 1)
			if filepath.Dir(dir) != runsDir || quote(dir) != dir || len(filepath.Base(dir)) > 255 {
				t.Fatalf("%q gives %q", pair, dir)
			}
			if other, taken := seen[strings.ToLower(dir)]; taken && !slices.Equal(other, pair) {
				t.Fatalf("%q and %q share %s", pair, other, dir)
			}
			seen[strings.ToLower(dir)] = pair
		}
	}
}
