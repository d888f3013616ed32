package matrix

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// denseWork is what a product with dense rows needs beside its arguments.
type denseWork struct {
	four   simd.Block
	reader rows.Reader
	vector []float64
}

var denseWorks = sync.Pool{New: func() any { return new(denseWork) }}

func (w *denseWork) release() {
	w.four = simd.Block{} // or it would keep a vector alive
	w.reader.Release()
	denseWorks.Put(w)
}

// scratch returns n numbers of no particular value.
func (w *denseWork) scratch(n int) []float64 {
	w.vector = slices.Grow(w.vector[:0], n)[:n]
	return w.vector
}

// Set is the tier's routines for every form of row.
func (m *Matrix) Set() *simd.Set { return m.set }

// scalesVectors reports whether a block's whole numbers are read as they are stored, with their scaling applied to the vector.
// For several outputs it costs less to turn each row into floats once.
func (m *Matrix) scalesVectors(b *Block) bool { return b.Layout().Scaling != nil && m.Outputs == 1 }

func (m *Matrix) multiplyDense(scores []float64, b *Block, v []float64) {
	w := denseWorks.Get().(*denseWork)
	defer w.release()
	width, n, dots, shift := b.Width(), m.Stride(), b.Layout().Routines(m.set).Dots, 0.0
	if s := b.Layout().Scaling; m.scalesVectors(b) {
		v, dots = floats.MulTo(w.scratch(n), v[:n], s.Factor), b.Layout().WholeRoutines(m.set).Dots
		shift = floats.Dot(v, s.Centre)
	}
	m.eachFour(w, b, v, func(i int) {
		for output := range m.Outputs {
			dots(&v[output*m.OutputStep], n, &w.four)
			*(*[simd.BlockRows]float64)(scores[output*width+i:]) = w.four.Dots
		}
	})
	if shift != 0 {
		floats.AddConst(-shift, scores[:b.Rows()])
	}
}

func (m *Matrix) addDense(v []float64, b *Block, factors []float64) {
	w := denseWorks.Get().(*denseWork)
	defer w.release()
	width, n, addRows, sums := b.Width(), m.Stride(), b.Layout().Routines(m.set).AddRows, v
	if m.scalesVectors(b) {
		sums, addRows = w.scratch(n), b.Layout().WholeRoutines(m.set).AddRows
		floats.ScaleTo(sums, -floats.Sum(factors), b.Layout().Scaling.Centre)
	}
	m.eachFour(w, b, sums, func(i int) {
		for output := range m.Outputs {
			w.four.OnV = [simd.BlockRows]float64(factors[output*width+i:])
			addRows(&sums[output*m.OutputStep], n, &w.four)
		}
	})
	if m.scalesVectors(b) {
		floats.Mul(sums, b.Layout().Scaling.Factor)
		floats.Add(v[:n], sums)
	}
}

// eachFour makes four of a block's rows at a time the Now and Next of w.four, and visits the first one's number.
func (m *Matrix) eachFour(w *denseWork, b *Block, v []float64, visit func(i int)) {
	four, ahead, rowBytes := &w.four, max(b.Lookahead(), simd.BlockRows), b.Layout().ValueBytes(1, 0)
	expands := b.Layout().Scaling != nil && !m.scalesVectors(b)
	address := func(i int) *byte { return &b.Data[b.Index(i)*rowBytes] }
	for i := 0; i < b.Rows(); i += simd.BlockRows {
		for k := range simd.BlockRows {
			four.Next[k] = address(i + k)
		}
		switch {
		case expands:
			for k := range simd.BlockRows {
				four.Later[k] = address(i + ahead + k)
			}
			w.reader.Expand(four, b.Shard)
		case b.Picks == nil:
			four.Later[0] = address(i + ahead)
		default: // the routines prefetch only rows that lie together, so they are pointed at what the cache holds
			four.Later[0] = &pages.Bytes(v)[0]
			for k := range simd.BlockRows {
				simd.Prefetch(address(i+ahead+k), rowBytes)
			}
		}
		for k := range simd.BlockRows {
			four.Now[k] = four.Next[k]
		}
		visit(i)
	}
}
