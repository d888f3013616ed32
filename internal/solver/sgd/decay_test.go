package sgd

import (
	"math"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/objective/loss"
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

func TestThePenaltyIsMuOnlyWithoutAnIntercept(t *testing.T) {
	data := draw(100, 3, nil, noisySign(0.5, 0)).load(t, load.Options{Workers: 1})
	for intercept, want := range map[bool]float64{false: testL2, true: 0} {
		problem, _ := automatic(data, loss.Logistic, 0.01)
		problem.Intercept = intercept
		decay := Decay{Inverse: true}
		err := decay.Resolve(NewDataProblem(collective.Solo(), data, problem.DataOptions).Facts())
		if decay.Mu != want || (err != nil) != intercept {
			t.Errorf("with intercept %v, mu is %v: %v", intercept, decay.Mu, err)
		}
	}
}
