package loss

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/kernels/simd"
)

// allLosses leaves out those with a kink.
func allLosses() []Loss {
	all := []Loss{New(Logistic, Options{Link: schema.LogitLink})}
	for _, name := range Names() {
		if !HasKink(name) {
			all = append(all, New(name, Options{Classes: 3, Parameter: 1.3}))
		}
	}
	return all
}

func drawLabel(loss Loss, random *rand.Rand) float64 {
	if loss.Task == schema.Regression {
		return random.Float64()
	}
	return (&schema.Schema{Task: loss.Task}).Target(random.IntN(max(2, loss.Outputs())))
}

// alone is a batch of one row with the weight 1, filled in.
func alone(l Loss, z []float64, label float64) (value float64, slope, second []float64) {
	room := func() []float64 { return make([]float64, simd.Padding*len(z)) }
	b := Batch{
		Elementwise: &simd.Portable.Elementwise, Width: simd.Padding, Exact: true,
		Label: slices.Repeat([]float64{label}, simd.Padding), Weight: make([]float64, simd.Padding),
		Scores: room(), Slope: room(), Curvature: room(), Probability: room(), Top: room(), Sum: room(),
	}
	b.Weight[0] = 1
	for k := range z {
		b.Scores[k*b.Width] = z[k]
	}
	value = l.Derivatives(&b)
	for k := range z {
		slope, second = append(slope, b.Slope[k*b.Width]), append(second, b.Curvature[k*b.Width])
	}
	return value, slope, second
}

func TestEveryKindsDerivativesAndBoundsAgreeWithDifferencesOfItsValue(t *testing.T) {
	for _, loss := range allLosses() {
		name, random := loss.Name, rand.New(rand.NewPCG(1, 2))
		const h = 1e-2
		var steepest, most, third float64
		for range 20000 {
			label := drawLabel(loss, random)
			z, v := make([]float64, loss.Outputs()), make([]float64, loss.Outputs())
			for k := range z {
				z[k], v[k] = 4*random.NormFloat64(), random.NormFloat64()
			}
			floats.Scale(1/floats.Norm(v, 2), v)
			at := func(by float64) float64 { return loss.Value(floats.AddScaledTo(slices.Clone(z), z, by*h, v), label) }
			value, slope, second := alone(loss, z, label)
			gradient := slices.Clone(z)
			loss.Gradient(gradient, label)
			same := func(a, b, share float64) bool { return math.Abs(a-b) <= share*(1+math.Abs(b)) }
			if !same(value, at(0), 1e-12) || !floats.EqualApprox(slope, gradient, 1e-12) ||
				!same(floats.Dot(slope, v), (at(1e-4)-at(-1e-4))/(2e-4*h), 1e-5) || len(z) == 1 &&
				!same(second[0], loss.Curvature(z[0], label), 1e-12) {
				t.Fatalf("%s at %v: the batch has %v, %v and %v, and the row %v and %v", name, z, value, slope, second, at(0), gradient)
			}
			curvature := floats.Dot(second, floats.MulTo(slices.Clone(v), v, v))
			if loss.Outputs() > 1 {
				curvature -= math.Pow(floats.Dot(second, v), 2)
			}
			change := math.Abs(at(2)-2*at(1)+2*at(-1)-at(-2)) / (2 * h * h * h)
			steepest, most, third = max(steepest, floats.Dot(slope, slope)), max(most, curvature), max(third, change)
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
		if !near(steepest, loss.MaxSquaredSlope) || !near(most, loss.MaxCurvature) || !near(third, loss.MaxThird) {
			t.Errorf("%s: the bounds are %v, but %v was seen", name, loss.Bounds, Bounds{steepest, most, third})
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

func TestTheLogisticLossOfAHugeMarginIsFinite(t *testing.T) {
	if got := New(Logistic, Options{}).Value([]float64{-1e4}, 1); got != 1e4 {
		t.Errorf("the logistic loss of a margin of -1e4 is %v", got)
	}
}

func TestASmoothedKinkHasTheSlopeOfItsValueAndWithinTheLosssOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, l := range []Loss{New(Hinge, Options{}), New(Quantile, Options{Parameter: 0.8})} {
		for range 1000 {
			z, y, width := 2*random.NormFloat64(), drawLabel(l, random), random.Float64()
			plain := max(0, 1-y*z)
			if l.Quantile > 0 {
				plain = max(0.8*(y-z), 0.2*(z-y))
			}
			below, above := l.Kink.Slopes(y)
			b := Batch{
				Label: []float64{y}, Weight: []float64{1}, Multiplier: []float64{below + random.Float64()*(above-below)},
				Slope: []float64{0}, Curvature: []float64{0}, Smoothing: Smoothing{width, 0.1},
			}
			at := func(z float64) float64 { b.Scores = []float64{z}; return l.Derivatives(&b) }
			want, value := (at(z+1e-8)-at(z-1e-8))/2e-8, at(z)
			if slope := b.Slope[0]; math.Abs(slope-want) > 1e-5 || slope < below || slope > above || value < 0 {
				t.Fatalf("%s at %v for %v: the value %v has the slope %v, want %v", l.Name, z, y, value, slope, want)
			}
			if got := l.Value([]float64{z}, y); math.Abs(got-plain) > 1e-14 {
				t.Fatalf("%s at %v for %v is %v, want %v", l.Name, z, y, got, plain)
			}
		}
	}
}
