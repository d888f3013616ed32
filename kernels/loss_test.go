package kernels

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGradientIsTheDerivativeOfValue(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	for _, loss := range []Loss{Squared(), Logistic(), SquaredHinge(), Huber(0.7), Softmax(3)} {
		for range 100 {
			z := []float64{3 * random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}[:loss.Outputs()]
			const h, label = 1e-6, 1
			up, down, gradient := slices.Clone(z), slices.Clone(z), slices.Clone(z)
			up[0], down[0] = z[0]+h, z[0]-h
			loss.Gradient(gradient, label)
			if want := (loss.Value(up, label) - loss.Value(down, label)) / (2 * h); math.Abs(gradient[0]-want) > 1e-6 {
				t.Fatalf("%+v at %v: gradient %v, difference quotient %v", loss, z, gradient[0], want)
			}
		}
	}
	if got := Logistic().Value([]float64{-1e4}, 1); got != 1e4 {
		t.Errorf("the logistic loss of a margin of -1e4 is %v", got)
	}
}

func TestExp(t *testing.T) {
	for x := -720.0; x < 709; x += 0.0173 {
		if got, want := exp(x), math.Exp(x); math.Abs(got-want) > 3e-16*(2+math.Abs(x))*want {
			t.Fatalf("exp(%v) = %v, want %v", x, got, want)
		}
	}
	if !math.IsNaN(exp(math.NaN())) {
		t.Error("exp hides a NaN, and with it a diverged run")
	}
}
