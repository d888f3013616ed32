package penalty

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEveryPenaltyAgreesWithItsValue(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	all := []Penalty{none{}}
	for _, kind := range kinds {
		all = append(all, kind(Strengths{L1: 0.7}))
	}
	for _, inner := range slices.Clone(all) {
		for _, ends := range [][2]float64{{0, math.Inf(1)}, {math.Inf(-1), -0.5}, {-1, 0.5}, {1, 2}, {1, 1}} {
			all = append(all, newBounded(inner, Bound{Low: ends[0], High: ends[1]}))
		}
	}
	for _, p := range all {
		for range 200 {
			pull, curvature := 2*r.NormFloat64(), 0.1+r.Float64()
			w := p.Prox(pull, curvature)
			objective := func(x float64) float64 { return curvature*x*x/2 - pull*x + p.Value(x) }
			other := p.Nearest(w + r.NormFloat64())
			if objective(other) < objective(w) {
				t.Fatalf("%T: %g is better than the proximal step %g", p, other, w)
			}
			if gap := Gap(p, curvature, other, pull, false); math.Abs(gap-(objective(other)-objective(w))) > 1e-10 {
				t.Fatalf("%T: the gap is given as %g, and is %g", p, gap, objective(other)-objective(w))
			}
			slope := pull - curvature*w
			if below, above := p.Slopes(w); slope < below-1e-12 || slope > above+1e-12 || below < above != slices.Contains(p.Kinks(), w) {
				t.Fatalf("%T: at %g the slopes are %g and %g, and the optimum needs %g", p, w, below, above, slope)
			}
			if gap := p.Value(w) + p.Conjugate(slope) - slope*w; math.Abs(gap) > 1e-12 {
				t.Fatalf("%T: Fenchel's equality is off by %g at %g", p, gap, w)
			}
		}
	}
}
