package objective

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
)

var testParameters = Parameters{Classes: 3, HuberDelta: 1.5, TweediePower: 1.3}

func allLosses() []Loss {
	all := []Loss{NewLoss(Logistic, Parameters{Link: schema.LogitLink})}
	for _, name := range LossNames() {
		all = append(all, NewLoss(name, testParameters))
	}
	return all
}

func drawLabel(loss Loss, random *rand.Rand) float64 {
	if loss.Task == schema.Regression {
		return random.Float64()
	}
	return (&schema.Schema{Task: loss.Task}).Target(random.IntN(max(2, loss.Outputs())))
}

// Every row of the table is checked against differences of its kernel's values.
func TestTheTableAgreesWithTheKernels(t *testing.T) {
	for _, loss := range allLosses() {
		name, random := loss.Name, rand.New(rand.NewPCG(1, 2))
		const h = 1e-2
		var steepest, third float64
		for range 20000 {
			label := drawLabel(loss, random)
			z, v, second := make([]float64, loss.Outputs()), make([]float64, loss.Outputs()), make([]float64, loss.Outputs())
			for k := range z {
				z[k], v[k] = 4*random.NormFloat64(), random.NormFloat64()
			}
			floats.Scale(1/floats.Norm(v, 2), v)
			at := func(by float64) float64 { return loss.Value(floats.AddScaledTo(slices.Clone(z), z, by*h, v), label) }
			slope := slices.Clone(z)
			loss.Derivatives(slope, second, label)
			curvature := floats.Dot(second, floats.MulTo(slices.Clone(v), v, v))
			if loss.Outputs() > 1 {
				curvature -= math.Pow(floats.Dot(second, v), 2)
			}
			change := math.Abs(at(2)-2*at(1)+2*at(-1)-at(-2)) / (2 * h * h * h)
			steepest, third = max(steepest, floats.Dot(slope, slope)), max(third, change)
			if want := (at(1) - 2*at(0) + at(-1)) / (h * h); math.Abs(curvature-want) > 1e-4*max(1, want) && change < 1 { // not at a kink
				t.Fatalf("%s at %v: a second derivative of %v, want %v", name, z, curvature, want)
			}
		}
		near := func(seen, bound float64) bool {
			if math.IsInf(bound, 1) {
				return seen > 20
			}
			return seen <= bound+1e-4 && seen >= 0.9*bound
		}
		if !near(steepest, loss.MaxSquaredSlope) || !near(third, loss.MaxThird) {
			t.Errorf("%s: a squared slope of up to %v and a third derivative of up to %v; the table says %v and %v", name, steepest, third, loss.MaxSquaredSlope, loss.MaxThird)
		}
	}
}

func TestTheBestInterceptHasNoGradient(t *testing.T) {
	for _, loss := range allLosses() {
		name, random := loss.Name, rand.New(rand.NewPCG(1, 2))
		labels, best, gradient := make([]float64, 25), make([]float64, loss.Outputs()), make([]float64, loss.Outputs())
		for i := range labels {
			labels[i] = drawLabel(loss, random)
			if loss.Outputs() > 1 {
				best[int(labels[i])] += 1.0 / 25
			} else {
				best[0] += labels[i] / 25
			}
		}
		loss.BestIntercept(best, 0)
		for _, label := range labels {
			slope := slices.Clone(best)
			loss.Gradient(slope, label)
			floats.Add(gradient, slope)
		}
		if floats.Norm(gradient, 2) > 1e-12 {
			t.Errorf("%s: the gradient at %v is %v", name, best, gradient)
		}
	}
}
