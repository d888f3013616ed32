package matrix

import (
	"runtime"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Block is the rows [First, End) of a shard.
type Block struct {
	*rows.Shard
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
				m.Routines.Dots(&v[output*m.OutputStep], n, four)
				*(*[simd.BlockRows]float64)(scores[output*width+i:]) = four.Dots
			}
		})
	case m.Outputs == 1:
		ahead, fetch := b.Lookahead()+FeatureLead, m.FetchesFeatures()
		for i := range rows {
			row, after, later := &b.Info[b.First+i], b.Clamped(b.First+i+FeatureLead), b.Clamped(b.First+i+ahead)
			scores[i] = m.Routines.SparseDot(&v[0], b.Address(row), int(row.Items),
				b.Address(after), fetch*int(after.Items), b.Address(later), int(later.Items)*m.ItemBytes())
		}
	default:
		group := make([]float64, m.FeatureStep)
		for i := range rows {
			m.OverGroups(m.Routines.GatherGroup, b.Shard, &b.Info[b.First+i], v, m.FeatureStep, group)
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
				m.Routines.AddRows(&v[output*m.OutputStep], n, four)
			}
		})
	case m.Outputs == 1:
		ahead, fetch := b.Lookahead()+FeatureLead, m.FetchesFeatures()
		for i := range rows {
			row, after, later := &b.Info[b.First+i], b.Clamped(b.First+i+FeatureLead), b.Clamped(b.First+i+ahead)
			m.Routines.SparseAdd(&v[0], b.Address(row), int(row.Items),
				b.Address(after), fetch*int(after.Items), b.Address(later), int(later.Items)*m.ItemBytes(), factors[i])
		}
	default:
		group := make([]float64, m.FeatureStep)
		for i := range rows {
			for output := range m.Outputs {
				group[output] = factors[output*width+i]
			}
			m.OverGroups(m.Routines.ScatterGroup, b.Shard, &b.Info[b.First+i], v, m.FeatureStep, group)
		}
	}
}

// FeatureLead is how many rows before their use a row's features are prefetched.
const FeatureLead = 6

// eachFour visits a block's dense rows four at a time, with their number of values.
// Where the shard ends its last row repeats.
func (m *Matrix) eachFour(b Block, visit func(i, n int, four *simd.Block)) {
	var four simd.Block
	ahead := max(b.Lookahead(), simd.BlockRows)
	n := int(b.Info[0].Items)
	address := func(row int) *byte { return &b.Data[min(row, len(b.Info)-1)*n*m.ItemBytes()] }
	for i := b.First; i < b.End; i += simd.BlockRows {
		for k := range simd.BlockRows {
			x := address(i + k)
			four.Now[k], four.Next[k] = x, x
		}
		four.Later[0] = address(i + ahead)
		visit(i-b.First, n, &four)
	}
}

// OverGroups applies a routine to the first len(group) numbers of each of a row's
// features, which lie featureStep apart, as many at a time as fit in registers.
func (m *Matrix) OverGroups(routine simd.GroupRoutine, s *rows.Shard, row *rows.Info, v []float64, featureStep int, group []float64) {
	const most = simd.MaxGroupVectors * simd.GroupLanes
	for first := 0; first < len(group); first += most {
		routine(&v[first], 4*featureStep, s.Address(row), int(row.Items), &group[first], min(most, len(group)-first)/simd.GroupLanes)
	}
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
			factor, own := factors[output*b.Width()+i], v[output*m.OutputStep:]
			for n, feature := range index {
				own[int(feature)*m.FeatureStep] += factor * values[n] * values[n]
			}
		}
	}
}
