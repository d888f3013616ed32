package crossval

import (
	"encoding/json"
	"math"
	"os"
	"testing"
)

// large is a problem whose guess is 1e-5, and whose fits are worth saving.
var large = Shape{Rows: 1e6, Features: 1e6, Outputs: 1, Values: 30, SquaredNorm: 30, Evidence: 1e6, Dispersion: 1}

func beginWalk(automatic bool, shape Shape) *Search {
	plan := Plan{Folds: 1, Metric: Loss, L1: []float64{0}, Classes: true, Automatic: automatic}
	s := New(plan)
	s.BeginWalk(plan, shape, []Split{{Weight: shape.Rows / 10}})
	return s
}

// finish gives a walk losses that follow from the logarithm of the penalty.
func finish(s *Search, loss func(decades float64) float64) *Result {
	for step, more := s.Next(); more; step, more = s.Next() {
		value := loss(math.Log10(step.L2))
		s.Record(Fit{Loss: value, Value: value, Weight: 1, Baseline: 1, Converged: true}, threeWeights{})
	}
	return s.Result()
}

func valleyAt(best float64) func(float64) float64 {
	return func(decades float64) float64 { return 0.5 + 0.02*math.Pow(decades-math.Log10(best), 2) }
}

func TestAWalkGoesOneValuePastItsBest(t *testing.T) {
	for _, c := range []struct {
		automatic bool
		best      float64
		points    int
	}{{true, 1e-5, 3}, {true, 1e-7, 6}, {true, 3e-4, 6}, {false, 2e-6, 4}, {false, 1e-4, 6}} {
		r := finish(beginWalk(c.automatic, large), valleyAt(c.best))
		if got := r.Points[r.Best].L2; got != c.best || len(r.Points) != c.points {
			t.Errorf("%+v: chose %v of %d", c, got, len(r.Points))
		}
	}
}

func TestAWalkKeepsItsGuessWhereThePenaltyDoesNotMatter(t *testing.T) {
	r := finish(beginWalk(true, large), func(decades float64) float64 { return 0.5 + 1e-6*decades })
	if got := r.Points[r.Best].L2; got != 1e-5 || len(r.Points) != 2 {
		t.Errorf("chose %v of %d", got, len(r.Points))
	}
}

func TestANarrowWalkCrossesAPlateau(t *testing.T) {
	narrow := large
	narrow.Features, narrow.Narrow, narrow.Quadratic = 30, true, true
	r := finish(beginWalk(true, narrow), func(decades float64) float64 { return min(0.9, 0.1+0.1*(decades+11)*(decades+11)) })
	if got := r.Points[r.Best].L2; got != 1e-11 {
		t.Errorf("chose %v", got)
	}
}

// The sample is from a checkpoint of release 0.3.0, after one fit.
func TestAStoredWalkGoesOn(t *testing.T) {
	text, err := os.ReadFile("testdata/walk.json")
	s := &Search{}
	if err != nil || json.Unmarshal(text, s) != nil {
		t.Fatalf("%s: %v", text, err)
	}
	got, want := finish(s, valleyAt(1e-7)), finish(beginWalk(true, large), valleyAt(1e-7))
	if got.Best != want.Best || got.Fits != want.Fits || got.Points[got.Best].L2 != 1e-7 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestASampleDecidesOnlyWhereTheLossIsFlat(t *testing.T) {
	for _, c := range []struct{ curvature, want, sample float64 }{{0.01, 3e-6, 0.2}, {0.2, 1e-6, 0}} {
		s := beginWalk(true, large)
		s.BeginOnSample(0.2)
		for step, more := s.Next(); more; step, more = s.Next() {
			best := map[float64]float64{0.2: 3e-6, 0: 1e-6}[step.Sample]
			loss := 0.5 + c.curvature*math.Pow(math.Log10(step.L2/best), 2)
			s.Record(Fit{Loss: loss, Value: loss, Weight: 1, Baseline: 1, Converged: true}, threeWeights{})
			if text, err := json.Marshal(s); err != nil || json.Unmarshal(text, s) != nil {
				t.Fatalf("%s: %v", text, err)
			}
		}
		if r := s.Result(); r.Points[r.Best].L2 != c.want || r.Sample != c.sample {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}
