package matrix_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
	"localsgd/kernels/step"
)

func eachSparseExample(t *testing.T, test func(t *testing.T, e example)) {
	eachExample(t, func(t *testing.T, e example) {
		if e.Sparse {
			test(t, e)
		}
	})
}

func TestLeadingProductsSeeOnlyTheFirstFeatures(t *testing.T) {
	const leading = 16
	eachSparseExample(t, func(t *testing.T, e example) {
		e.shard.BeginRenumbering(testFeatures, leading)
		e.shard.Renumber(e.shard.Features(nil, 0, testRows), 0, testRows)
		v, w := e.vector()
		b, narrow := matrix.Block{Shard: e.shard, End: testRows}, e.Leading(leading)
		scores := make([]float64, e.Outputs*b.Width())
		narrow.Multiply(scores, b, v)
		narrow.AddTransposed(v, b, scores)
		for k := range w {
			before := slices.Clone(w[k][:leading])
			for i, x := range e.x {
				want := floats.Dot(x[:leading], before)
				if math.Abs(scores[k*b.Width()+i]-want) > 1e-13 {
					t.Fatalf("row %d, output %d: score %v, want %v", i, k, scores[k*b.Width()+i], want)
				}
				floats.AddScaled(w[k][:leading], want, x[:leading])
			}
		}
		e.compare(t, v, w, 1e-14)
	})
}

// shares draws some. The factors are the scales over the parts.
func (e example) shares() (s *step.Shares, factors []float64) {
	s = &step.Shares{Norms: make([]float32, testRows)}
	singles := make([]float32, testFeatures)
	for j := range testFeatures {
		s.Features, s.Parts = append(s.Features, uint32(j)), append(s.Parts, 0.5+e.random.Float32())
		s.Scales = append(s.Scales, 0.2+0.8*e.random.Float32())
		singles[j] = s.Scales[j] / s.Parts[j]
		factors = append(factors, float64(singles[j]))
	}
	e.SquaredNorms(s.Norms, e.shard, factors)
	return s, factors
}

func TestStepsWithSharesAreThoseOfThePlainLoop(t *testing.T) {
	eachSparseExample(t, func(t *testing.T, e example) {
		v, gradient := e.vector()
		shares, factors := e.shares()
		q := step.Quadratic{Gradient: make([]float32, e.Len), Shrink: 0.03, Gain: 0.9, InterceptSquare: 0.5, Shares: shares}
		simd.Convert(q.Gradient, v)
		visits, rates := e.visits(802)
		s, got := step.NewQuadratic(e.Matrix), make([]float64, e.Len)
		s.Start(q)
		s.Step(e.shard, visits, e.curvature, rates)
		s.AddTo(got)

		d, b := e.zeros()
		for n, i := range visits {
			length := q.InterceptSquare
			for j, x := range e.x[i] {
				length += factors[j] * x * x
				for k := range d {
					d[k][j] -= rates[n] * (q.Shrink*d[k][j] + float64(shares.Scales[j])*gradient[k][j])
				}
			}
			e.rowStep(d, b, int(i), rates[n]*q.Gain/length, factors, q.InterceptSquare)
		}
		for k := range d {
			for j, part := range shares.Parts {
				d[k][j] *= float64(part)
			}
		}
		e.compare(t, got, d, 1e-4)
	})
}

func TestSumsOfSquaresAreThoseOfThePlainLoop(t *testing.T) {
	eachSparseExample(t, func(t *testing.T, e example) {
		sums := make([]float64, testFeatures)
		e.SumSquares(sums, e.shard, e.curvature.Largest)
		for j, got := range sums {
			want := 0.0
			for i, x := range e.x {
				want += float64(e.curvature.Largest[i]) * x[j] * x[j]
			}
			if math.Abs(got-want) > 1e-5*want {
				t.Errorf("feature %d: %v, want %v", j, got, want)
			}
		}
	})
}

func TestPackedRowsAreRenumberedAndSquaredAsFloatsAre(t *testing.T) {
	const features, leading = 70_000, 35_000
	floating := rows.Layout{Features: features, Precision: rows.Float32, Sparse: true}
	for _, most := range []uint32{1, 255} {
		var results [][]float32
		for _, layout := range []rows.Layout{floating, floating.Packed(most)} {
			shard, random := rows.New(layout, testRows, testRows*12), rand.New(rand.NewPCG(3, 4))
			for i := range testRows {
				index, values := []uint32{}, []float64{}
				for k := range i % 12 {
					index, values = append(index, uint32(k*5000+random.IntN(9))), append(values, float64(1+random.Uint32N(most)))
				}
				shard.Set(i, 0, 1, index, values)
			}
			numbers := shard.Features(nil, 0, testRows)
			for k := range numbers {
				numbers[k] = features - 1 - numbers[k]
			}
			shard.BeginRenumbering(features, leading)
			shard.Renumber(numbers, 0, testRows)
			sums, norms := make([]float64, features), make([]float32, testRows)
			m := matrix.New(layout, 1, "")
			m.SumSquares(sums, shard, slices.Repeat([]float32{0.5}, testRows))
			m.SquaredNorms(norms, shard, slices.Repeat([]float64{1, 2}, features/2))
			for _, feature := range shard.Features(nil, 0, testRows) {
				norms = append(norms, float32(feature), float32(sums[feature]))
			}
			results = append(results, append(norms, float32(shard.Leading[11])))
			if _, packed := shard.Words(); packed != (layout != floating) {
				t.Fatalf("%v is not the form to be tested", layout)
			}
		}
		if !slices.Equal(results[0], results[1]) {
			t.Errorf("values up to %d: %v, want %v", most, results[1], results[0])
		}
	}
}
