package matrix

import (
	"runtime"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Block is the rows [First, End) of a shard, or those of them that Picks lists if it is not nil.
type Block struct {
	*rows.Shard
	First, End int
	Picks      []uint32
}

// Rows counts the block's rows.
func (b *Block) Rows() int {
	if b.Picks != nil {
		return len(b.Picks)
	}
	return b.End - b.First
}

// Index is the shard's number for the block's row i. Loops may look ahead: past the last row it repeats.
func (b *Block) Index(i int) int {
	if b.Picks != nil {
		return int(b.Picks[min(i, len(b.Picks)-1)])
	}
	return min(b.First+i, len(b.Info)-1)
}

func (b *Block) row(i int) *rows.Info { return &b.Info[b.Index(i)] }

// Width is the room that the block's scores take for each output.
func (b *Block) Width() int { return Padded(b.Rows()) }

// overRun applies a routine to a block of consecutive sparse rows.
func (b *Block) overRun(routine simd.RunRoutine, numbers, v []float64, leading *uint16, fetch bool) {
	if rows := b.Info[b.First:b.End]; len(rows) > 0 {
		routine(&numbers[:len(rows)][0], &v[0], &b.Data[0], len(b.Data), &rows[0], leading, len(rows), fetch)
	}
}

// check also announces the reads of a spilled block.
func (m *Matrix) check(b *Block, scores, v []float64) {
	fits := len(v) == m.Len || m.ReadsModels() && len(v) > m.Features
	if b.Layout().Plain() != m.Plain() || len(scores) != m.Outputs*b.Width() || !fits {
		panic("matrix: the rows, the scores and the vector do not match")
	}
	b.reach()
}

func (b *Block) reach() {
	for i := 0; b.Spilled != nil && i < b.Rows(); i++ {
		b.Reach(b.Index(i))
	}
}

// ReadsModels reports whether a model can stand for a vector in a product, with no copy.
func (m *Matrix) ReadsModels() bool { return m.Sparse && m.Outputs == 1 }

// Multiply sets a block's scores to X v, and their padding to zero. Equal rows get equal scores.
func (m *Matrix) Multiply(scores []float64, b Block, v []float64) {
	m.check(&b, scores, v)
	defer runtime.KeepAlive(b.Shard)
	width, count, routines := b.Width(), b.Rows(), b.Layout().Routines(m.set)
	switch {
	case !m.Sparse:
		m.multiplyDense(scores, &b, v)
	case m.Outputs == 1 && b.Picks == nil:
		b.overRun(routines.SparseDots, scores, v, nil, m.FetchesFeatures() > 0)
	case m.Outputs == 1:
		ahead, fetch, itemBytes := b.Lookahead()+FeatureLead, m.FetchesFeatures(), b.Layout().ItemBytes()
		for i := range count {
			row, after, later := b.row(i), b.row(i+FeatureLead), b.row(i+ahead)
			scores[i] = routines.SparseDot(&v[0], b.Address(row), int(row.Items),
				b.Address(after), fetch*int(after.Items), b.Address(later), int(later.Items)*itemBytes)
		}
	default:
		group := make([]float64, m.FeatureStep)
		for i := range count {
			m.OverGroups(routines.GatherGroup, b.Shard, b.row(i), v, m.FeatureStep, group)
			for output, score := range group[:m.Outputs] {
				scores[output*width+i] = score
			}
		}
	}
	for output := range m.Outputs {
		clear(scores[output*width:][count:width])
	}
}

// AddTransposed adds X' factors to v. The factors are laid out as scores, and their
// padding must be zero.
func (m *Matrix) AddTransposed(v []float64, b Block, factors []float64) {
	m.check(&b, factors, v)
	defer runtime.KeepAlive(b.Shard)
	width, count, routines := b.Width(), b.Rows(), b.Layout().Routines(m.set)
	switch {
	case !m.Sparse:
		m.addDense(v, &b, factors)
	case m.Outputs == 1 && b.Picks == nil:
		b.overRun(routines.SparseAdds, factors, v, nil, m.FetchesFeatures() > 0)
	case m.Outputs == 1:
		ahead, fetch, itemBytes := b.Lookahead()+FeatureLead, m.FetchesFeatures(), b.Layout().ItemBytes()
		for i := range count {
			row, after, later := b.row(i), b.row(i+FeatureLead), b.row(i+ahead)
			routines.SparseAdd(&v[0], b.Address(row), int(row.Items),
				b.Address(after), fetch*int(after.Items), b.Address(later), int(later.Items)*itemBytes, factors[i])
		}
	default:
		group := make([]float64, m.FeatureStep)
		for i := range count {
			for output := range m.Outputs {
				group[output] = factors[output*width+i]
			}
			m.OverGroups(routines.ScatterGroup, b.Shard, b.row(i), v, m.FeatureStep, group)
		}
	}
}

// FeatureLead is how many rows before their use a row's features are prefetched.
const FeatureLead = 6

// OverGroups applies a routine to the first len(group) numbers of each of a row's
// features, which lie featureStep apart, as many at a time as fit in registers.
func (m *Matrix) OverGroups(routine simd.GroupRoutine, s *rows.Shard, row *rows.Info, v []float64, featureStep int, group []float64) {
	const most = simd.MaxGroupVectors * simd.GroupLanes
	for first := 0; first < len(group); first += most {
		routine(&v[first], 4*featureStep, s.Address(row), int(row.Items), &group[first], min(most, len(group)-first)/simd.GroupLanes)
	}
}

// AddSquares is [Matrix.AddTransposed] with the squares of the rows' values.
func (m *Matrix) AddSquares(v []float64, b Block, factors []float64) {
	m.check(&b, factors, v)
	if m.ReadsModels() && b.Picks == nil {
		b.overRun(b.Layout().Routines(m.set).SquareAdds, factors, v, nil, m.FetchesFeatures() > 0)
		runtime.KeepAlive(b.Shard)
		return
	}
	var index []uint32
	var values []float64
	for i := range b.Rows() {
		index, values = b.Row(b.Index(i), index[:0], values[:0])
		for output := range m.Outputs {
			factor, own := factors[output*b.Width()+i], v[output*m.OutputStep:]
			for n, feature := range index {
				own[int(feature)*m.FeatureStep] += factor * values[n] * values[n]
			}
		}
	}
}
