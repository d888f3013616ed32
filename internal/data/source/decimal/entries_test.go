package decimal

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// checkEntries holds the vector routine to its plain twin, and both to strconv.
func checkEntries(t *testing.T, line string, room int) (entries int) {
	t.Helper()
	text := []byte(line + "\n" + strings.Repeat("7", Slack))
	end, index, values := Entries(text, 0, make([]uint32, 0, room), make([]float64, 0, room))
	i := 0
	for ; ; entries++ {
		feature, value, next, ok := entry(text, i)
		if !ok {
			break
		}
		_, spelled, _ := strings.Cut(line[i:next], ":")
		want, err := strconv.ParseFloat(spelled, 64)
		bits := math.Float64bits
		if entries >= len(index) || index[entries] != feature || bits(values[entries]) != bits(value) || err != nil ||
			bits(value) != bits(want) {
			t.Fatalf("%q: entry %d is %d:%v (%v), but got %v and %v", line, entries, feature, want, err, index, values)
		}
		i = next
	}
	if end != i || len(index) != entries || len(values) != entries {
		t.Fatalf("%q: %d entries up to byte %d, want %d up to %d", line, len(index), end, entries, i)
	}
	return entries
}

func TestEntriesMatchTheirTwinAndStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	digits := func(most int) string { return fmt.Sprintf("%019d", random.Uint64N(1e19))[:random.IntN(most+1)] }
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	read := 0
	for range 50_000 {
		var line []byte
		for range 1 + random.IntN(6) {
			line = fmt.Append(line, oneOf(" ", " ", "\t")+"1"+digits(8)+":"+oneOf("", "-")+digits(9)+oneOf(".", ".", "")+digits(12))
		}
		if random.IntN(2) == 0 {
			line = slices.Insert(line, random.IntN(len(line)+1), oneOf(":", "-", ".", " ", "e", "/", "\x00", "\r", "\xb0", "#")[0])
		}
		read += checkEntries(t, string(line), random.IntN(8))
	}
	if read < 50_000 {
		t.Errorf("only %d entries took the fast path", read)
	}
}

func FuzzEntries(f *testing.F) {
	f.Add(" 1:0.5 22:-3\t333:.25 4:1. 5:-0 99999999:123456789012345 6:0.1234567890123456\r")
	f.Fuzz(func(t *testing.T, line string) { checkEntries(t, line, 4) })
}
