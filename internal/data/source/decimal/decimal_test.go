package decimal

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// plain reports whether Plain takes the whole text, and fails the test if it then differs from strconv.
func plain(t *testing.T, text string) bool {
	t.Helper()
	got, end, ok := Plain([]byte(text+"\n"+strings.Repeat("7", Slack)), 0, '.')
	if !ok || end != len(text) {
		return false
	}
	if want, err := strconv.ParseFloat(text, 64); err != nil || math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("%q: got %v, and strconv gives %v, %v", text, got, want, err)
	}
	return true
}

func TestPlainGivesTheBitsOfStrconv(t *testing.T) {
	draws := rand.New(rand.NewPCG(1, 1))
	const tries = 300_000
	taken := 0
	for range tries {
		x := draws.NormFloat64() * math.Pow(10, float64(draws.IntN(9)-4))
		if plain(t, strconv.FormatFloat(x, 'f', draws.IntN(20)-1, 64)) {
			taken++
		}
	}
	if taken < tries*8/10 {
		t.Errorf("only %d of %d ordinary numbers took the fast path", taken, tries)
	}
}

// The hardest numbers to round lie half way between two floats.
func TestPlainNearTies(t *testing.T) {
	draws := rand.New(rand.NewPCG(2, 2))
	for range 30_000 {
		x := math.Ldexp(1+draws.Float64(), draws.IntN(30)-5)
		tie := new(big.Float).SetPrec(200).SetFloat64(x)
		tie.Add(tie, big.NewFloat((math.Nextafter(x, math.Inf(1))-x)/2))
		plain(t, tie.Text('g', 17+draws.IntN(3)))
	}
}

func TestPlainTakesTheMarkItIsGiven(t *testing.T) {
	if got, end, ok := Plain([]byte("-12,5;"+strings.Repeat(" ", Slack)), 0, ','); got != -12.5 || end != 5 || !ok {
		t.Errorf("got %v, %d, %v", got, end, ok)
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]float64{"+1": 1, "1e3": 1000, ".5": 0.5, "5.": 5, "\u22122.5E-1": -0.25, "1e-999": 0} {
		if got, err := Parse([]byte(text)); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, word := range map[string]bool{"": true, "0x10": true, "1_000": true, "1,5": true, "-": true, "nan": false, "-Inf": false,
		"1e999": false} {
		if _, err := Parse([]byte(text)); err == nil || errors.Is(err, ErrNotNumber) != word {
			t.Errorf("%q: got the error %v", text, err)
		}
	}
}

func FuzzPlain(f *testing.F) {
	for _, seed := range []string{"-0", "0.1", "12345678.123456789", "9007199.254740993", "0.0000000000000000000001", ".", "-.5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { plain(t, text) })
}
