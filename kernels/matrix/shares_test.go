package matrix_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/matrix"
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
	matrix.SquaredNorms(s.Norms, e.shard, singles)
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
		sums := make([]float32, testFeatures)
		matrix.SumSquares(sums, e.shard, e.curvature.Largest)
		for j, got := range sums {
			want := 0.0
			for i, x := range e.x {
				want += float64(e.curvature.Largest[i]) * x[j] * x[j]
			}
			if math.Abs(float64(got)-want) > 1e-5*want {
				t.Errorf("feature %d: %v, want %v", j, got, want)
			}
		}
	})
}
