package dense

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// gram is X'X for random columns of very different sizes, of which the repeated ones copy the first.
func gram(n int, repeated ...int) (a *mat.SymDense, b []float64) {
	r := rand.New(rand.NewPCG(1, uint64(n)))
	x, y := mat.NewDense(n, 3*n, nil), mat.NewVecDense(3*n, nil)
	for j := range n {
		for i := range 3 * n {
			x.Set(j, i, r.NormFloat64()*math.Pow(10, float64(j%3)))
			y.SetVec(i, r.NormFloat64())
		}
		if slices.Contains(repeated, j) {
			x.SetRow(j, x.RawRowView(0))
		}
	}
	a, b = mat.NewSymDense(n, nil), make([]float64, n)
	a.SymOuterK(1, x)
	mat.NewVecDense(n, b).MulVec(x, y)
	return a, b
}

type explicit struct{ *mat.SymDense }

func (e explicit) Multiply(dst, x []float64) {
	mat.NewVecDense(len(dst), dst).MulVec(e.SymDense, mat.NewVecDense(len(x), x))
}

func (e explicit) Precondition(dst, x []float64) {
	for j := range x {
		dst[j] = x[j] / e.At(j, j)
	}
}

func (explicit) Dot(a, b []float64) float64 { return floats.Dot(a, b) }

func checkSolution(t *testing.T, a *mat.SymDense, x, b []float64) {
	t.Helper()
	product := make([]float64, len(b))
	explicit{a}.Multiply(product, x)
	if residual := floats.Distance(product, b, 2) / floats.Norm(b, 2); !(residual < 1e-9) {
		t.Errorf("%d unknowns leave a residual of %g", len(b), residual)
	}
}

func TestADependentUnknownIsDroppedOrShared(t *testing.T) {
	for _, n := range []int{5, Block, 2*Block + 7} {
		a, b := gram(n, 3, n-1)
		dropped, shared := slices.Clone(b), slices.Clone(b)
		Factor(a.RawSymmetric().Data, n, Below(1e-11)).Solve(dropped)
		FactorDamped(a.RawSymmetric().Data, n).Solve(shared)
		checkSolution(t, a, dropped, b)
		checkSolution(t, a, shared, b)
		if dropped[3] != 0 || dropped[n-1] != 0 || math.Abs((shared[0]+shared[3]+shared[n-1])/dropped[0]-1) > 1e-3 {
			t.Errorf("of %g, a copy gets %g when dropped and %g when damped", dropped[0], dropped[3], shared[3])
		}
	}
}

func TestConjugateGradientsReachTheSolution(t *testing.T) {
	a, b := gram(40)
	c := NewConjugateGradients(explicit{a}, slices.Clone(b))
	for range 45 {
		c.Step()
	}
	checkSolution(t, a, c.X, b)
	if want := floats.Dot(b, c.X) / 2; math.Abs(c.Decrease/want-1) > 1e-9 {
		t.Errorf("the decrease is %g, not %g", c.Decrease, want)
	}
}

func TestBacktrackingShortensOnlyAStepThatIsTooLong(t *testing.T) {
	for best, want := range map[float64]float64{1: 1, 0.25: 0.25} {
		f := func(length float64) (float64, float64) { return 1 + (length-best)*(length-best), math.NaN() }
		if length, found := Backtrack(1+best*best, 2*best, f); !found || math.Abs(length-want) > 1e-12 {
			t.Errorf("with the minimum at %g, the length is %g", best, length)
		}
	}
}
