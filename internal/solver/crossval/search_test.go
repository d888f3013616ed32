package crossval

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
)

// run gives a search losses that follow from the fold and the logarithm of the penalty. It takes
// the search through JSON at every step, as a checkpoint might, and counts the fits that start cold.
func run(t *testing.T, plan Plan, loss func(fold int, decades float64) float64) (r *Result, cold int) {
	s := New(plan)
	if s.Open {
		s.Begin(0.93, 0.093)
	}
	for step, more := s.Next(); more; step, more = s.Next() {
		if !step.Continues {
			cold++
		}
		value := loss(step.Fold, math.Log10(step.L1+step.L2))
		s.Record(Fit{Loss: value, Value: value, Weight: 1, Converged: true}, threeWeights{})
		text, err := json.Marshal(s)
		s = &Search{}
		if err != nil || json.Unmarshal(text, s) != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return s.Result(), cold
}

func TestAPathFindsItsRange(t *testing.T) {
	valley := func(decades, at float64) float64 { return 1 + 0.1*(decades-at)*(decades-at) }
	for name, c := range map[string]struct {
		loss       func(fold int, decades float64) float64
		best, last float64
	}{
		"stops once overfitted": {func(_ int, d float64) float64 { return valley(d, -2) }, 1e-2, 1e-3},
		"crosses a plateau":     {func(_ int, d float64) float64 { return min(1.2, valley(d, -6)) }, 1e-6, 1e-7},
		"the first fold misleads": {func(fold int, d float64) float64 {
			return valley(d, -1-4*float64(min(1, fold)))
		}, 1e-4, 1e-5},
		"nothing to learn":  {func(int, float64) float64 { return 1 }, 1, 1e-6},
		"gains without end": {func(_ int, d float64) float64 { return 100 + d }, 1e-16, 1e-16},
		"classes separate":  {func(_ int, d float64) float64 { return math.Pow(10, d/2) }, 5e-7, 5e-7},
	} {
		r, _ := run(t, Plan{Folds: 4, Metric: Loss, L1: []float64{0}, Classes: true}, c.loss)
		if first, best, last := r.Points[0].L2, r.Points[r.Best].L2, r.Points[len(r.Points)-1].L2; first != 1 || best != c.best ||
			last != c.last {
			t.Errorf("%s: from %v to %v, and the best is %v", name, first, last, best)
		}
	}
}

func TestListsAreCrossedAndEachFoldStartsColdOnce(t *testing.T) {
	r, cold := run(t, Plan{
		Folds: 3, Metric: Loss, L1: []float64{1, 100, 10}, L2: []float64{0, 1000},
	}, func(fold int, decades float64) float64 {
		return decades + 2*float64(fold)
	})
	var got []Penalty
	for _, p := range r.Points {
		got = append(got, p.Penalty)
	}
	if want := []Penalty{{100, 1000}, {10, 1000}, {1, 1000}, {100, 0}, {10, 0}, {1, 0}}; !slices.Equal(got, want) || len(r.Paths()) != 2 ||
		cold != 8 || r.Fits != 24 {
		t.Errorf("%v, in %d fits of which %d began cold", got, r.Fits, cold)
	}
	// The folds give 0, 2 and 4.
	best := r.Points[r.Best]
	if r.Best != 5 || r.Simplest != 4 || best.Mean != 2 || math.Abs(best.StdError-2/math.Sqrt(3)) > 1e-15 || best.Nonzeros != 2 ||
		!slices.Equal(best.Weights, []float64{-3, 1}) {
		t.Errorf("the best is %d and the simplest %d: %+v", r.Best, r.Simplest, best)
	}
}

// threeWeights are 0, 1 and -3.
type threeWeights struct{}

func (threeWeights) Nonzeros() int     { return 2 }
func (threeWeights) Largest(int) []int { return []int{2, 1} }

func (threeWeights) At(places []int) (weights []float64) {
	for _, place := range places {
		weights = append(weights, []float64{0, 1, -3}[place])
	}
	return weights
}
