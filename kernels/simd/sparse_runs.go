package simd

import "unsafe"

// Row describes one. It is half a cache line, so a visit fetches it with one miss. The generator knows its layout.
type Row struct {
	// Offset is in bytes, and Items counts the row's values or entries.
	Offset        int
	Label, Weight float64
	Items         uint32
	SquaredNorm   float32
}

// Runs are the routines of Newton rounds on sparse rows. Their portable twins are the methods of [entryReader].
type Runs struct {
	// SparseDots and SparseAdds give the bits of [Routines.SparseDot] and [Routines.SparseAdd].
	SparseDots, SparseAdds RunRoutine
	// SquareDots and SquareAdds take the squares of the values.
	SquareDots, SquareAdds RunRoutine
	SparseQuadraticSteps   func(d *Descent, visits *uint32, rates *float64, n int)
	// GatherSingles and ScatterSingles are each a [GroupRoutine] on vectors of [SingleLanes] float32s.
	GatherSingles  func(model *float32, pairBytes int, x *byte, n int, scores *float32, vectors int)
	ScatterSingles func(model *float32, pairBytes int, x *byte, n int, factors *float32, vectors int, own *float32)
}

// SingleLanes is the number of float32s in a group's vector.
const SingleLanes = 8

// A RunRoutine works on n > 0 consecutive sparse rows, each with one of the numbers. Short rows would otherwise spend
// half of their time on calls. If leading is not nil, it counts the entries to take from the front of each row.
// With fetch, v is prefetched for the entries that follow in the data.
type RunRoutine func(numbers, v *float64, data *byte, dataBytes int, rows *Row, leading *uint16, n int, fetch bool)

// A Cell holds a feature's numbers in one cache line: v, g, and a factor on the changes of v.
type Cell = [4]float32

// Descent is the state of stochastic steps on a quadratic of sparse rows; see [entryReader.quadraticSteps].
// The generator knows its layout.
type Descent struct {
	Cells *Cell
	Data  *byte
	Rows  *Row
	// Norms are the rows' squared lengths, which lie NormBytes apart.
	Norms     *float32
	NormBytes int
	// A row is prefetched Far visits before its use, and its cells Near visits, unless that is 0.
	Near, Far int

	Shrink, Gain, InterceptSquare float64
	// The weights are Scale*v + Drift*g.
	Scale, Drift, Intercept float64
}

// VisitsAhead is how many visits must follow the last that is taken. It bounds [Descent.Far].
const VisitsAhead = 40

// An entryReader returns entry k of a row, as the fields of an [Entry]. Its methods are the portable routines for runs of rows.
type entryReader func(x *byte, k int) (pair uint32, value float64)

func entryAt[T Float](x *byte, k int) (pair uint32, value float64) {
	entry := view[Entry[T]](x, k+1)[k]
	return entry.Pair, float64(entry.Value)
}

func (at entryReader) runs() Runs {
	squares := entryReader(func(x *byte, k int) (uint32, float64) {
		pair, value := at(x, k)
		return pair, value * value
	})
	return Runs{at.dots, at.adds, squares.dots, squares.adds, at.quadraticSteps, at.gatherSingles, at.scatterSingles}
}

func entriesOf(data *byte, rows *Row, leading *uint16, i int) (x *byte, n int) {
	row := &unsafe.Slice(rows, i+1)[i]
	if n = int(row.Items); leading != nil {
		n = int(unsafe.Slice(leading, i+1)[i])
	}
	return (*byte)(unsafe.Add(unsafe.Pointer(data), row.Offset)), n
}

// dots sets each row's score to its product with v.
func (at entryReader) dots(scores, v *float64, data *byte, _ int, rows *Row, leading *uint16, n int, _ bool) {
	for i := range n {
		x, items := entriesOf(data, rows, leading, i)
		sum := 0.0
		for k := range items {
			pair, value := at(x, k)
			sum += *featureOf(v, pair) * value
		}
		unsafe.Slice(scores, n)[i] = sum
	}
}

// adds adds each row times its factor to v.
func (at entryReader) adds(factors, v *float64, data *byte, _ int, rows *Row, leading *uint16, n int, _ bool) {
	for i, factor := range unsafe.Slice(factors, n) {
		x, items := entriesOf(data, rows, leading, i)
		for k := range items {
			pair, value := at(x, k)
			*featureOf(v, pair) += factor * value
		}
	}
}

// quadraticSteps takes n > 0 of the steps that package step describes for one output. Each cell has its own factor on them.
func (at entryReader) quadraticSteps(d *Descent, visits *uint32, rates *float64, n int) {
	const tiny = 1e-100 // a row that is all zeros is visited only with no gain
	for j, visit := range unsafe.Slice(visits, n) {
		x, items := entriesOf(d.Data, d.Rows, nil, int(visit))
		cellOf := func(k int) (*Cell, float32) {
			pair, value := at(x, k)
			return (*Cell)(unsafe.Add(unsafe.Pointer(d.Cells), 8*uintptr(pair))), float32(value)
		}
		var onV, onG float32
		for k := range items {
			cell, value := cellOf(k)
			onV, onG = onV+cell[0]*value, onG+cell[1]*value
		}
		rate, norm := unsafe.Slice(rates, n)[j], *(*float32)(unsafe.Add(unsafe.Pointer(d.Norms), int(visit)*d.NormBytes))
		keep := 1 - rate*d.Shrink
		d.Scale, d.Drift = keep*d.Scale, keep*d.Drift-rate
		change := rate * d.Gain / (float64(norm) + d.InterceptSquare + tiny) * (d.Scale*float64(onV) + d.Drift*float64(onG) + d.Intercept)
		d.Intercept -= change * d.InterceptSquare
		factor := float32(-change / d.Scale)
		for k := range items {
			cell, value := cellOf(k)
			cell[0] += factor * value * cell[2]
		}
	}
}

func singlesOf(model *float32, pairBytes int, pair uint32, n int) []float32 {
	return unsafe.Slice((*float32)(unsafe.Add(unsafe.Pointer(model), pairBytes*int(pair))), n)
}

func (at entryReader) gatherSingles(model *float32, pairBytes int, x *byte, n int, scores *float32, vectors int) {
	sums := unsafe.Slice(scores, SingleLanes*vectors)
	clear(sums)
	for k := range n {
		pair, value := at(x, k)
		for i, weight := range singlesOf(model, pairBytes, pair, len(sums)) {
			sums[i] += float32(value) * weight
		}
	}
}

// scatterSingles multiplies each value by its feature's own factor.
func (at entryReader) scatterSingles(model *float32, pairBytes int, x *byte, n int, factors *float32, vectors int, own *float32) {
	for k := range n {
		pair, value := at(x, k)
		weights, scaled := singlesOf(model, pairBytes, pair, SingleLanes*vectors), float32(value)*singlesOf(own, 2, pair, 1)[0]
		for i, factor := range unsafe.Slice(factors, len(weights)) {
			weights[i] += scaled * factor
		}
	}
}
