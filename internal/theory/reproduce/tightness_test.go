package reproduce

import (
	"math"
	"testing"

	"localsgd/collective"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/theory"
)

// With equal curvatures h, a worker's squared distance is 1 + (P-1)(1 - (1 - eta h)^2N) times mini-batch's.
func TestTheCrossingOnAQuadraticIsThatOfTheFormula(t *testing.T) {
	for _, workers := range []int{8, 64} {
		const step = 1.0 / 512
		want := math.Log(1-1/float64(workers-1)) / (2 * math.Log(1-step*0.1))
		if got := (&study{}).findCrossing(additive(filled(2, 0.1)), workers, step, 0).length; !(math.Abs(got/want-1) < 0.01) {
			t.Errorf("P = %d: N is %g, not %g", workers, got, want)
		}
	}
}

func TestTheCrossingOnALogisticLossIsNearTheThreshold(t *testing.T) {
	s := &study{Lab: theory.Lab{Comm: collective.Solo(), Threads: 2, Seed: 1, Train: sgd.Run}}
	if c := s.findCrossing(classification(), 8, 1.0/16, 16); !(c.length > c.threshold/10 && c.length < c.threshold) {
		t.Errorf("got %+v", c)
	}
}

func TestExponentsAndTheirErrors(t *testing.T) {
	// The residuals of the logarithms are all 0.1 in size, with one degree of freedom.
	var grid []crossing
	for i, sign := range []float64{1, -1, -1, 1} {
		workers, step := 2<<(i/2), 1/float64(int(2)<<(i%2))
		grid = append(grid, crossing{workers: workers, step: step, length: math.Exp(0.1*sign) / float64(workers) / (step * step)})
	}
	a, b := exponents(grid)
	for _, miss := range []float64{a.value + 1, b.value + 2, a.standardError - 0.2/math.Ln2, b.standardError - 0.2/math.Ln2} {
		if !(math.Abs(miss) < 1e-9) {
			t.Fatalf("got %v and %v", a, b)
		}
	}
}
