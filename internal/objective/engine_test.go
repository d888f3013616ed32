package objective

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/kernels/rows"
)

const testFeatures = 4

// drawSpec makes two shards, large enough for four threads, of rows with the weights 0.5 and 1.5.
func drawSpec(name string, sparse bool) (spec Spec, model, v []float64) {
	random := rand.New(rand.NewPCG(3, 4))
	normals := func(n int) (x []float64) {
		for range n {
			x = append(x, random.NormFloat64())
		}
		return x
	}
	parameter := map[string]float64{loss.Huber: 1.5, loss.Tweedie: 1.5, loss.Quantile: 0.7}[name]
	spec = Spec{Comm: collective.Solo(), Loss: loss.New(name, loss.Options{Classes: 3, Parameter: parameter}), L2: 0.1, Intercept: true}
	for _, n := range []int{3000, 1500} {
		shard := rows.New(rows.Layout{Features: testFeatures, Sparse: sparse, Precision: rows.Float64}, n, 2*n)
		for i := range n {
			shard.Set(i, drawLabel(spec.Loss, random), 0.5+float64(i%2), []uint32{uint32(i % 3), 3}, normals(2))
		}
		spec.Shards = append(spec.Shards, shard)
	}
	size := (testFeatures + 1) * spec.Loss.Outputs()
	return spec, normals(size), normals(size)
}

func drawLabel(l loss.Loss, random *rand.Rand) float64 {
	if l.Task == schema.Regression {
		return random.Float64()
	}
	return (&schema.Schema{Task: l.Task}).Target(random.IntN(max(2, l.Outputs())))
}

func plainValue(spec Spec, model []float64) float64 {
	outputs, sum, weights := spec.Loss.Outputs(), 0.0, 0.0
	for _, shard := range spec.Shards {
		for i := range shard.Len() {
			scores := slices.Clone(model[testFeatures*outputs:])
			index, values := shard.Row(i, nil, nil)
			for n, feature := range index {
				floats.AddScaled(scores, values[n], model[int(feature)*outputs:][:outputs])
			}
			sum, weights = sum+shard.Weight(i)*spec.Loss.Value(scores, shard.Label(i)), weights+shard.Weight(i)
		}
	}
	return sum/weights + spec.L2/2*math.Pow(floats.Norm(model[:testFeatures*outputs], 2), 2)
}

func TestDerivativesAgreeWithDifferencesOnAnyThreads(t *testing.T) {
	for _, name := range loss.Names() {
		for _, sparse := range []bool{false, true} {
			spec, model, v := drawSpec(name, sparse)
			const h = 1e-4
			at := func(by float64) float64 { return plainValue(spec, floats.AddScaledTo(slices.Clone(v), model, by*h, v)) }
			var values []float64
			for _, spec.Threads = range []int{1, 4} {
				e := NewEngine(spec)
				gradient, product := make([]float64, e.Size), make([]float64, e.Size)
				value := e.Gradient(gradient, model)
				e.HessianProduct(product, v)
				e.Value(model)
				got := []float64{value, floats.Dot(gradient, v), floats.Dot(product, v)}
				want := []float64{at(0), (at(1) - at(-1)) / (2 * h), (at(1) - 2*at(0) + at(-1)) / (h * h)}
				if !floats.EqualApprox(got[:2], want[:2], 1e-6) || math.Abs(got[2]/want[2]-1) > 2e-3 || e.visitors[spec.Threads-1].scores == nil {
					t.Errorf("%s, sparse %v, on %d threads: %v, want %v", name, sparse, spec.Threads, got, want)
				}
				values = append(values, e.Value(model))
			}
			if values[0] != values[1] {
				t.Errorf("%s, sparse %v: threads changed the value: %v", name, sparse, values)
			}
		}
	}
}

func TestADescentGainsWhatItSays(t *testing.T) {
	for _, name := range loss.Names() {
		spec, model, _ := drawSpec(name, true)
		e := NewEngine(spec)
		found := e.Descend(model, 1e-3, 10)
		if found.Gain < 1e-3 {
			t.Fatalf("%s: no move from a random model", name)
		}
		gain, matches := plainValue(spec, model), false
		for length := 1.0; length > 1e-9; length /= 2 {
			matches = matches || math.Abs(gain-plainValue(spec, floats.AddScaledTo(slices.Clone(model), model, length, found.Move))-found.Gain) < 1e-9
		}
		if !matches || e.Descend(model, gain, 10).Gain != 0 {
			t.Errorf("%s: a gain of %v that no part of the move has, or one beyond the whole objective", name, found.Gain)
		}
		if !spec.Loss.Quadratic() {
			continue
		}
		gradient := make([]float64, e.Size)
		e.Gradient(gradient, floats.AddTo(model, model, found.Move))
		if floats.Norm(gradient, 2) > 1e-9 || math.Abs(found.Curvature-2*found.Gain) > 1e-9 {
			t.Errorf("%s: the move leaves the gradient %v, and has the curvature %v for a gain of %v", name, gradient, found.Curvature, found.Gain)
		}
	}
}
