package matrix_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
	"localsgd/kernels/step"
)

const testRows, testFeatures = 37, 21

// example is some rows, both as a shard and as plain numbers, with a curvature for each.
type example struct {
	*matrix.Matrix
	shard     *rows.Shard
	x         [][]float64
	curvature matrix.Curvature
	random    *rand.Rand
}

func eachExample(t *testing.T, test func(t *testing.T, e example)) {
	for _, tier := range kernels.Tiers()[1:] {
		for _, precision := range []rows.Precision{rows.Float32, rows.Float64} {
			for _, sparse := range []bool{false, true} {
				for _, outputs := range []int{1, 3, 50} {
					if outputs == 50 && (!sparse || precision == rows.Float64 || tier != kernels.Fastest()) {
						continue // so many matter only to sparse rows, whose outputs then outgrow the registers
					}
					layout := rows.Layout{Features: testFeatures, Precision: precision, Sparse: sparse}
					t.Run(fmt.Sprint(tier, layout, outputs), func(t *testing.T) { test(t, newExample(layout, outputs, tier)) })
				}
			}
		}
	}
}

func newExample(layout rows.Layout, outputs int, tier kernels.Tier) example {
	e := example{Matrix: matrix.New(layout, outputs, tier), random: rand.New(rand.NewPCG(1, 2))}
	e.shard = rows.New(layout, testRows, testRows*testFeatures)
	for i := range testRows {
		x, index, values := make([]float64, testFeatures), []uint32{}, []float64{}
		for _, feature := range e.random.Perm(testFeatures)[:i%12] { // unsorted, and some rows are empty
			x[feature] = float64(float32(e.random.NormFloat64()))
			index, values = append(index, uint32(feature)), append(values, x[feature])
		}
		weight := 0.5 + e.random.Float64()
		e.shard.Set(i, 0, weight, index, values)
		e.x, e.curvature.Largest = append(e.x, x), append(e.curvature.Largest, float32(weight/2))
		p := make([]float64, outputs)
		for k := range p {
			p[k] = e.random.Float64()
		}
		for _, share := range p {
			e.curvature.Probabilities = append(e.curvature.Probabilities, float32(share/floats.Sum(p)))
		}
	}
	return e
}

// vector returns random weights, as a vector and by output and feature.
func (e example) vector() (v []float64, w [][]float64) {
	v = make([]float64, e.Len)
	for k := range e.Outputs {
		w = append(w, make([]float64, testFeatures))
		for j := range testFeatures {
			w[k][j] = float64(float32(e.random.NormFloat64()))
			v[e.Index(j, k)] = w[k][j]
		}
	}
	return v, w
}

func (e example) compare(t *testing.T, v []float64, want [][]float64, tolerance float64) {
	t.Helper()
	expected := make([]float64, e.Len)
	for k := range want {
		for j, weight := range want[k] {
			expected[e.Index(j, k)] = weight
		}
	}
	if distance, size := floats.Distance(v, expected, 2), floats.Norm(expected, 2); !(distance <= tolerance*size) || size == 0 {
		t.Errorf("a vector of length %v is off by %v", size, distance)
	}
}

// second is row i's second derivative in outputs k and l, over its Largest.
func (e example) second(i, k, l int) float64 {
	if e.Outputs == 1 {
		return 1
	}
	p := e.curvature.Probabilities[i*e.Outputs:]
	h := -float64(p[k]) * float64(p[l])
	if k == l {
		h += float64(p[k])
	}
	return h * e.shard.Weight(i) / float64(e.curvature.Largest[i])
}

func TestProductsAreThoseOfThePlainLoops(t *testing.T) {
	eachExample(t, func(t *testing.T, e example) {
		for _, b := range []matrix.Block{
			{Shard: e.shard, End: 16}, {Shard: e.shard, First: 16, End: testRows},
			{Shard: e.shard, Picks: []uint32{1, 2, 9, 20, 36}},
		} {
			v, w := e.vector()
			scores, squares := make([]float64, e.Outputs*b.Width()), make([]float64, e.Len)
			e.Multiply(scores, b, v)
			e.AddTransposed(v, b, scores)
			e.AddSquares(squares, b, scores)
			var wantSquares [][]float64
			for k := range w {
				before := append([]float64(nil), w[k]...)
				wantSquares = append(wantSquares, make([]float64, testFeatures))
				for i := range b.Rows() {
					x := e.x[b.Index(i)]
					want := floats.Dot(x, before)
					if math.Abs(scores[k*b.Width()+i]-want) > 1e-13 {
						t.Fatalf("row %d, output %d: score %v, want %v", i, k, scores[k*b.Width()+i], want)
					}
					floats.AddScaled(w[k], want, x)
					floats.AddScaled(wantSquares[k], want, floats.MulTo(make([]float64, len(x)), x, x))
				}
			}
			e.compare(t, v, w, 1e-14)
			e.compare(t, squares, wantSquares, 1e-14)
		}
	})
}

func TestTheHessianIsTheSumOverItsRows(t *testing.T) {
	eachExample(t, func(t *testing.T, e example) {
		if e.Outputs > 3 {
			return
		}
		var picks []matrix.Pick
		for n := range 300 { // more than one batch
			picks = append(picks, matrix.Pick{Row: n * 7 % testRows, Factor: e.random.Float64()})
		}
		h := e.NewHessian()
		h.Add(e.shard, picks, e.curvature)
		const width = testFeatures + 1
		for at, got := range h.Sums() {
			a, b, want := at/h.Size, at%h.Size, 0.0
			for _, pick := range picks {
				x := slices.Concat(e.x[pick.Row][:testFeatures], []float64{1})
				want += pick.Factor * float64(e.curvature.Largest[pick.Row]) * e.second(pick.Row, a/width, b/width) * x[a%width] * x[b%width]
			}
			if a <= b && math.Abs(got-want) > 1e-5 {
				t.Fatalf("entry %d, %d is %v, want %v", a, b, got, want)
			}
		}
	})
}

func (e example) visits(n int) (visits []uint32, rates []float64) {
	for range n {
		visits, rates = append(visits, uint32(e.random.IntN(testRows))), append(rates, e.random.Float64())
	}
	return visits, rates
}

// rowStep is the part of a step that depends on the row. steps has a size for each feature.
func (e example) rowStep(d [][]float64, b []float64, i int, factor float64, steps []float64, interceptStep float64) {
	c := make([]float64, e.Outputs)
	for l := range d {
		score := floats.Dot(e.x[i], d[l]) + b[l]
		for k := range c {
			c[k] += factor * e.second(i, k, l) * score
		}
	}
	for k := range d {
		floats.AddScaled(d[k], -c[k], floats.MulTo(make([]float64, testFeatures), steps, e.x[i]))
		b[k] -= c[k] * interceptStep
	}
}

func (e example) zeros() (d [][]float64, b []float64) {
	for range e.Outputs {
		d = append(d, make([]float64, testFeatures))
	}
	return d, make([]float64, e.Outputs)
}

func TestTheStepperTakesTheStepsOfItsComment(t *testing.T) {
	eachExample(t, func(t *testing.T, e example) {
		v, gradient := e.vector()
		q := step.Quadratic{Gradient: make([]float32, e.Len), Shrink: 0.03, Gain: 0.9, InterceptSquare: 0.5} // which needs folds
		simd.Convert(q.Gradient, v)
		visits, rates := e.visits(802)
		s, got := step.NewQuadratic(e.Matrix), make([]float64, e.Len)
		for range 2 { // the second start forgets the first
			s.Start(q)
			s.Step(e.shard, visits, e.curvature, rates[:400])
			s.Step(e.shard, visits[400:], e.curvature, rates[400:])
		}
		s.AddTo(got)

		d, b := e.zeros()
		ones := make([]float64, testFeatures)
		floats.AddConst(1, ones)
		for j, i := range visits {
			rate := rates[j]
			if !e.Sparse {
				rate = floats.Sum(rates[j:min(j+4, len(rates))])
			}
			for k := 0; k < len(d) && (e.Sparse || j%4 == 0); k++ {
				floats.Scale(1-rate*q.Shrink, d[k])
				floats.AddScaled(d[k], -rate, gradient[k])
			}
			e.rowStep(d, b, int(i), rates[j]*q.Gain/(floats.Dot(e.x[i], e.x[i])+q.InterceptSquare), ones, q.InterceptSquare)
		}
		e.compare(t, got, d, 1e-4)
	})
}

// Lazy steps differ from these only while a weight passes through zero, so the sizes are small.
func TestTheProximalStepperThresholdsAfterEveryStep(t *testing.T) {
	eachExample(t, func(t *testing.T, e example) {
		const l1, l2, interceptStep = 1.5, 0.01, 0.004
		v, gradient := e.vector()
		weights, w := e.vector()
		for k := range w {
			for j := 0; j < testFeatures; j += 2 {
				w[k][j], weights[e.Index(j, k)] = 0, 0
			}
		}
		lasso := func(int, float64) (at, below, above float64) { return 0, -l1, l1 }
		set, steps := step.NewWorkingSet(e.Matrix, weights, v, lasso), make([]float64, testFeatures)
		set.L2, set.InterceptStep = l2, interceptStep
		for member, feature := range set.Features() {
			steps[feature] = 0.002 * (1 + e.random.Float64())
			set.SetStep(member, steps[feature])
		}
		q := step.Quadratic{Gain: 2, InterceptSquare: 0.5}
		visits, rates := e.visits(900)
		s, got := step.NewProximal(e.Matrix), make([]float64, e.Len)
		s.Start(set, q)
		s.Step(e.shard, visits, e.curvature, rates)
		s.AddTo(got)

		d, b := e.zeros()
		for n, i := range visits {
			for k := range d {
				for j, step := range steps {
					u := w[k][j] + d[k][j] - rates[n]*step*(gradient[k][j]+l2*d[k][j])
					d[k][j] = math.Copysign(max(0, math.Abs(u)-rates[n]*step*l1), u) - w[k][j]
				}
			}
			e.rowStep(d, b, int(i), rates[n]*q.Gain/(floats.Dot(e.x[i], e.x[i])+q.InterceptSquare), steps, interceptStep)
		}
		e.compare(t, got, d, 0.01)
		zeros := 0
		for j := 1; j < testFeatures; j += 2 {
			if got[e.Index(j, 0)] == -w[0][j] {
				zeros++
			}
		}
		if zeros == 0 {
			t.Error("no weight became exactly zero")
		}
	})
}
