package objective

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/blas"
)

// Expansion is a function's value and first two derivatives at a point of a subspace.
// Its coordinates are the factors of some columns, then the intercepts.
type Expansion []float64

// ManyClasses is the most whose intercepts have their whole block in an expansion. Tests lower it.
var ManyClasses = 128

// HasManyClasses reports whether an expansion's Hessian has, after the columns' rows, only the intercepts' diagonal.
func (s *Scores) HasManyClasses() bool { return s.Outputs > ManyClasses }

// Parts returns the value, the gradient and the Hessian's upper triangle, row by row.
func (e Expansion) Parts(coordinates int) (value *float64, gradient, hessian []float64) {
	return &e[0], e[1:][:coordinates], e[1+coordinates:]
}

// Order is how far an expansion goes in the columns' factors. It leaves their other derivatives at zero.
type Order int

// The orders. Each costs about twice the one before.
const (
	InterceptsOnly Order = iota
	FirstOrder
	SecondOrder
)

// Expand sums the losses at the kept scores plus a combination of columns, and reads no row.
func (s *Scores) Expand(columns []Column, point []float64, order Order) Expansion {
	m, size := len(columns), len(point)
	entries, moved := size*size, floats.Norm(point[:m], 1) != 0
	if s.HasManyClasses() {
		entries = m*size + s.Outputs
	}
	return s.sum(1+size+entries, func(t *scoreThread, b *scoreBlock, sums []float64) {
		value, gradient, hessian := Expansion(sums).Parts(size)
		s.load(t, b, point[m:])
		t.Exact = t.Exact || s.Multipliers != nil // so that the intercept's slope falls to rounding
		if moved {
			s.AddColumns(t.Scores, columns, b.at, point[:m])
		}
		*value += s.loss.Derivatives(&t.Batch)
		addByOutput(gradient[m:], t.Slope)
		if s.HasManyClasses() {
			t.addInterceptDiagonal(hessian[m*size:])
		} else {
			t.addInterceptHessian(hessian[m*(size+1):], size)
		}
		if order >= FirstOrder {
			s.ColumnDots(gradient, columns, b.at, t.Slope)
		}
		for j := 0; order == SecondOrder && j < m; j++ {
			t.curve(t.work, columns[j][b.at:b.end])
			s.ColumnDots(hessian[j*(size+1):], columns[j:], b.at, t.work)
			addByOutput(hessian[j*size+m:][:s.Outputs], t.work)
		}
	})
}

// addInterceptHessian adds to a block of a matrix whose rows are stride apart.
func (b *batch) addInterceptHessian(hessian []float64, stride int) {
	for k := range b.Outputs {
		addByOutput(hessian[k*(stride+1):][:1], b.Curvature[k*b.Width:][:b.Width])
	}
	if b.Outputs > 1 {
		blas.Dgemm(blas.NoTrans, blas.Trans, b.Outputs, b.Outputs, b.Width, -1, b.Curvature, b.Width, b.Probability, b.Width, 1, hessian, stride)
	}
}

func (b *batch) addInterceptDiagonal(diagonal []float64) {
	for k := range b.Outputs {
		curvature := b.Curvature[k*b.Width:][:b.Width]
		diagonal[k] += max(0, floats.Sum(curvature)-floats.Dot(curvature, b.Probability[k*b.Width:][:b.Width]))
	}
}

// InterceptProduct sums the second derivatives in several classes' intercepts times a change of them,
// at a point as [Scores.Expand] takes it.
func (s *Scores) InterceptProduct(columns []Column, point, change []float64) []float64 {
	return s.sum(s.Outputs, func(t *scoreThread, b *scoreBlock, sums []float64) {
		s.load(t, b, point[len(columns):])
		s.AddColumns(t.Scores, columns, b.at, point[:len(columns)])
		s.loss.Derivatives(&t.Batch)
		mean := t.Sum[:t.Width]
		clear(mean)
		for k, by := range change {
			floats.AddScaled(mean, by, t.Probability[k*t.Width:][:t.Width])
		}
		for k, by := range change {
			curvature := t.Curvature[k*t.Width:][:t.Width]
			sums[k] += by*floats.Sum(curvature) - floats.Dot(curvature, mean)
		}
	})
}

// curve sets dst to the rows' second derivatives times a change of their scores.
func (b *batch) curve(dst []float64, change []float32) {
	mean := b.Sum[:b.Width]
	clear(mean)
	for at := 0; b.Outputs > 1 && at < len(dst); at += b.Width {
		b.AddProducts(&mean[0], &b.Probability[at], &change[at], b.Width)
	}
	for at := 0; at < len(dst); at += b.Width {
		b.ScaleDifferences(&dst[at], &b.Curvature[at], &change[at], &mean[0], b.Width)
	}
}
