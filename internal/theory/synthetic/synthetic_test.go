package synthetic

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func eachPopulation(t *testing.T, test func(*testing.T, *Population)) {
	for _, kind := range []Kind{Additive, LeastSquares, Logistic} {
		for _, l2 := range []float64{0, 0.05} {
			for _, size := range []float64{0, 0.3, 4} { // on both sides of the change of quadrature rule
				truth := floats.ScaleTo(make([]float64, 3), size, []float64{1, -2, 0.5})
				t.Run(fmt.Sprint(kind, " ", l2, " ", size), func(t *testing.T) {
					test(t, New(Spec{Kind: kind, Variances: PowerLaw(3, 1), Truth: truth, Noise: 0.7, L2: l2}))
				})
			}
		}
	}
}

func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// The values are from Newton's method on a 300 x 300 Gauss-Hermite grid, in NumPy.
func TestLogisticAgainstNumPy(t *testing.T) {
	p := New(Spec{Kind: Logistic, Variances: []float64{1, 0.25}, Truth: []float64{2, -3}, L2: 0.05})
	least, largest := p.Curvatures()
	near(t, "optimum", p.Optimum, []float64{1.0671473468655, -0.9938587201418}, 1e-11)
	near(t, "minimum, curvatures and noise", []float64{p.Objective(p.Optimum), least, largest, p.GradientNoise()},
		[]float64{0.5205289865755364, 0.0936702868618, 0.188586296319, 0.11091786614306201}, 1e-11)
}

func TestDerivativesAreTheObjectives(t *testing.T) {
	eachPopulation(t, func(t *testing.T, p *Population) {
		at, got, central := []float64{0.3, 1, -2}, make([]float64, 3), &fd.Settings{Formula: fd.Central}
		p.Gradient(got, at)
		near(t, "gradient", got, fd.Gradient(nil, p.Objective, at, central), 1e-7)
		near(t, "excess risk", []float64{p.ExcessRisk(at)}, []float64{p.Objective(at) - p.Objective(p.Optimum)}, 1e-12)
		p.Gradient(got, p.Optimum)
		near(t, "gradient at the optimum", got, make([]float64, 3), 1e-13)

		hessian := mat.NewDense(3, 3, nil)
		fd.Jacobian(hessian, p.Gradient, p.Optimum, &fd.JacobianSettings{Formula: fd.Central})
		var want mat.VecDense
		want.MulVec(hessian, mat.NewVecDense(3, at))
		p.Curve(got, at)
		near(t, "Hessian times a vector", got, want.RawVector().Data, 1e-8)

		var eigen mat.EigenSym
		eigen.Factorize(mat.NewSymDense(3, hessian.RawMatrix().Data), false)
		least, largest := p.Curvatures()
		near(t, "curvatures", []float64{least, largest}, []float64{eigen.Values(nil)[0], eigen.Values(nil)[2]}, 1e-8)
	})
}

func TestSamplesFollowThePopulation(t *testing.T) {
	eachPopulation(t, func(t *testing.T, p *Population) {
		const draws = 40_000
		sampler, at := p.Sampler(1, 0), []float64{0.3, 1, -2}
		var figures [5][]float64
		here, there, apart := make([]float64, 3), make([]float64, 3), floats.SubTo(make([]float64, 3), at, p.Optimum)
		for n := range int64(draws) {
			sampler.Gradient(here, at, n, 1)
			sampler.Gradient(there, p.Optimum, n, 1)
			change := floats.SubTo(make([]float64, 3), here, there)
			slack := p.Smoothness()*floats.Dot(change, apart) - floats.Dot(change, change)
			for i, figure := range append(slices.Clone(here), floats.Dot(there, there), slack) {
				figures[i] = append(figures[i], figure)
			}
		}
		p.Gradient(here, at)
		for i, want := range append(here, p.GradientNoise()) {
			if mean, deviation := stat.MeanStdDev(figures[i], nil); math.Abs(mean-want) > 4*deviation/math.Sqrt(draws) {
				t.Errorf("figure %d has the mean %v, want %v", i, mean, want)
			}
		}
		if slack := stat.Mean(figures[4], nil); slack < 0 {
			t.Errorf("the gradients are not co-coercive: %v", slack)
		}
	})
}

func TestABatchIsTheNextSamples(t *testing.T) {
	eachPopulation(t, func(t *testing.T, p *Population) {
		at, got, one, want := []float64{0.3, 1, -2}, make([]float64, 3), make([]float64, 3), make([]float64, 3)
		p.Sampler(7, 2).Gradient(got, at, 5, 4)
		for n := int64(23); n >= 20; n-- {
			p.Sampler(7, 2).Gradient(one, at, n, 1)
			floats.AddScaled(want, 0.25, one)
		}
		near(t, "batch", got, want, 1e-13)
	})
}

// A stored checkpoint continues on these draws.
func TestDrawsNeverChange(t *testing.T) {
	x, label := New(Spec{Kind: LeastSquares, Variances: []float64{1, 1}, Truth: []float64{1, 1}, Noise: 1}).Sampler(1, 2).Draw(3)
	near(t, "sample", append(x, label), []float64{0.8701849872901617, 0.612857941080008, 0.454701794856166}, 1e-15)
}
