package sgd

import (
	"math"
	"testing"
)

func TestDecays(t *testing.T) {
	for text, want := range map[string][2]float64{ // steps 1 and 16 from 2
		"constant": {2, 2}, "sqrt": {2, 0.5}, "power:0.75": {2, 0.25}, "power:1": {2, 0.125}, "inverse:0.25": {2, 0.25},
	} {
		decay, err := ParseDecay(text)
		rates := make([]float64, 16)
		decay.Fill(rates, 2, 0)
		if err != nil || rates[0] != want[0] || math.Abs(rates[15]-want[1]) > 1e-15 {
			t.Errorf("%s gives %v and %v (%v), want %v", text, rates[0], rates[15], err, want)
		}
	}
	for _, bad := range []string{"power", "power:2", "power:nan", "inverse:0", "sqrt:2", "linear"} {
		if _, err := ParseDecay(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
