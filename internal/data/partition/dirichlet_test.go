package partition

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestProportionsHaveTheDirichletsSecondMoment(t *testing.T) {
	const workers, repeats = 5, 20000
	draws := rand.New(rand.NewPCG(1, 2))
	for _, alpha := range []float64{1e-9, 0.1, 1, 30} {
		mean := 0.0
		for range repeats {
			shares := dirichlet(alpha, workers, draws)
			mean += floats.Dot(shares, shares) / math.Pow(floats.Sum(shares), 2) / repeats
		}
		if want := (alpha + 1) / (workers*alpha + 1); !(math.Abs(mean/want-1) < 0.01) {
			t.Errorf("at alpha %g the squares add up to %g, not %g", alpha, mean, want)
		}
	}
}

func TestEveryRowGetsOnePlace(t *testing.T) {
	for n := range int64(70) {
		seen := map[int64]bool{}
		for i := range n {
			if place := permuted(i, n, 7); place >= 0 && place < n {
				seen[place] = true
			}
		}
		if int64(len(seen)) != n {
			t.Errorf("%d rows get %d places", n, len(seen))
		}
	}
}
