package matrix

import (
	"runtime"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels"
	"localsgd/kernels/simd"
)

// Block is the rows [First, End) of a shard.
type Block struct {
	*Shard
	First, End int
}

// Width is the room that the block's scores take for each output.
func (b Block) Width() int { return Padded(b.End - b.First) }

// check also announces the reads of a spilled block.
func (m *Matrix) check(b Block, scores, v []float64) {
	if b.Layout() != m.Layout || len(scores) != m.Outputs*b.Width() || len(v) != m.Len {
		panic("matrix: the rows, the scores and the vector do not match")
	}
	for row := b.First; b.Spilled != nil && row < b.End; row++ {
		b.Reach(row)
	}
}

// Multiply sets a block's scores to X v, and their padding to zero.
func (m *Matrix) Multiply(scores []float64, b Block, v []float64) {
	m.check(b, scores, v)
	defer runtime.KeepAlive(b.Shard)
	width, rows := b.Width(), b.End-b.First
	switch {
	case !m.Sparse:
		m.eachFour(b, func(i, n int, four *simd.Block) {
			for output := range m.Outputs {
				m.routines.Dots(&v[output*m.outputStep], n, four)
				*(*[simd.BlockRows]float64)(scores[output*width+i:]) = four.Dots
			}
		})
	case m.Outputs == 1:
		ahead, fetch := b.lookahead()+featureLead, m.fetchesFeatures()
		for i := range rows {
			row, after, later := &b.Info[b.First+i], b.clamped(b.First+i+featureLead), b.clamped(b.First+i+ahead)
			scores[i] = m.routines.SparseDot(&v[0], b.address(row), int(row.Items),
				b.address(after), fetch*int(after.Items), b.address(later), int(later.Items)*m.itemBytes)
		}
	default:
		group := make([]float64, m.featureStep)
		for i := range rows {
			m.overGroups(m.routines.GatherGroup, b.Shard, &b.Info[b.First+i], v, m.featureStep, group)
			for output, score := range group[:m.Outputs] {
				scores[output*width+i] = score
			}
		}
	}
	for output := range m.Outputs {
		clear(scores[output*width:][rows:width])
	}
}

// AddTransposed adds X' factors to v. The factors are laid out as scores, and their
// padding must be zero.
func (m *Matrix) AddTransposed(v []float64, b Block, factors []float64) {
	m.check(b, factors, v)
	defer runtime.KeepAlive(b.Shard)
	width, rows := b.Width(), b.End-b.First
	switch {
	case !m.Sparse:
		m.eachFour(b, func(i, n int, four *simd.Block) {
			for output := range m.Outputs {
				four.OnV = [simd.BlockRows]float64(factors[output*width+i:])
				m.routines.AddRows(&v[output*m.outputStep], n, four)
			}
		})
	case m.Outputs == 1:
		ahead, fetch := b.lookahead()+featureLead, m.fetchesFeatures()
		for i := range rows {
			row, after, later := &b.Info[b.First+i], b.clamped(b.First+i+featureLead), b.clamped(b.First+i+ahead)
			m.routines.SparseAdd(&v[0], b.address(row), int(row.Items),
				b.address(after), fetch*int(after.Items), b.address(later), int(later.Items)*m.itemBytes, factors[i])
		}
	default:
		group := make([]float64, m.featureStep)
		for i := range rows {
			for output := range m.Outputs {
				group[output] = factors[output*width+i]
			}
			m.overGroups(m.routines.ScatterGroup, b.Shard, &b.Info[b.First+i], v, m.featureStep, group)
		}
	}
}

// featureLead is how many rows before their use a row's features are prefetched.
const featureLead = 6

// eachFour visits a block's dense rows four at a time, with their number of values.
// Where the shard ends its last row repeats.
func (m *Matrix) eachFour(b Block, visit func(i, n int, four *simd.Block)) {
	var four simd.Block
	ahead := max(b.lookahead(), simd.BlockRows)
	n := int(b.Info[0].Items)
	address := func(row int) *byte { return &b.Data[min(row, len(b.Info)-1)*n*m.itemBytes] }
	for i := b.First; i < b.End; i += simd.BlockRows {
		for k := range simd.BlockRows {
			x := address(i + k)
			four.Now[k], four.Next[k] = x, x
		}
		four.Later[0] = address(i + ahead)
		visit(i-b.First, n, &four)
	}
}

// overGroups applies a routine to the first len(group) numbers of each of a row's
// features, which lie featureStep apart, as many at a time as fit in registers.
func (m *Matrix) overGroups(routine simd.GroupRoutine, s *Shard, row *simd.RowInfo, v []float64, featureStep int, group []float64) {
	const most = simd.MaxGroupVectors * simd.GroupLanes
	for first := 0; first < len(group); first += most {
		routine(&v[first], 4*featureStep, s.address(row), int(row.Items), &group[first], min(most, len(group)-first)/simd.GroupLanes)
	}
}

// scaleRow sets dst to factor times a dense row.
func (m *Matrix) scaleRow(dst []float64, s *Shard, row int, factor float64) {
	if m.Precision == kernels.Float64 {
		floats.ScaleTo(dst, factor, items[float64](s, &s.Info[row])[:len(dst)])
		return
	}
	simd.Convert(dst, items[float32](s, &s.Info[row])[:len(dst)])
	floats.Scale(factor, dst)
}

// AddSquares is [Matrix.AddTransposed] with the squares of the rows' values. It is seldom
// needed, and has no fast routine.
func (m *Matrix) AddSquares(v []float64, b Block, factors []float64) {
	m.check(b, factors, v)
	var index []uint32
	var values []float64
	for i := range b.End - b.First {
		index, values = b.Row(b.First+i, index[:0], values[:0])
		for output := range m.Outputs {
			factor, own := factors[output*b.Width()+i], v[output*m.outputStep:]
			for n, feature := range index {
				own[int(feature)*m.featureStep] += factor * values[n] * values[n]
			}
		}
	}
}
