package matrix

import (
	"runtime"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Leading is the columns of a sparse matrix that its shards' rows have at their front; see [rows.Shard.Leading].
// Its vectors are the start of the matrix's own.
type Leading struct{ narrow *Matrix }

// Leading takes so many features.
func (m *Matrix) Leading(features int) Leading {
	narrow := *m
	narrow.Features, narrow.Len, narrow.leading = features, roundUp(features*m.FeatureStep, Alignment), true
	return Leading{&narrow}
}

// Shape describes its vectors, and makes its Hessians.
func (l Leading) Shape() *Matrix { return l.narrow }

// each visits a block's rows, cut short after their leading entries.
func (l Leading) each(b *Block, visit func(i int, row *rows.Info)) {
	var row rows.Info
	for i := range b.Rows() {
		index := b.Index(i)
		b.Reach(index)
		row.Offset, row.Items = b.Info[index].Offset, uint32(b.Leading[index])
		visit(i, &row)
	}
	runtime.KeepAlive(b.Shard)
}

func (l Leading) overRun(routine simd.RunRoutine, b *Block, numbers, v []float64) {
	b.reach()
	b.overRun(routine, numbers, v, &b.Leading[b.First], false)
	runtime.KeepAlive(b.Shard)
}

// Multiply is as [Matrix.Multiply], for a block without picks.
func (l Leading) Multiply(scores []float64, b Block, v []float64) {
	m, width := l.narrow, b.Width()
	v = v[:m.Len]
	clear(scores)
	if m.Outputs == 1 {
		l.overRun(m.Routines.SparseDots, &b, scores, v)
		return
	}
	group := make([]float64, m.FeatureStep)
	l.each(&b, func(i int, row *rows.Info) {
		m.OverGroups(m.Routines.GatherGroup, b.Shard, row, v, m.FeatureStep, group)
		for output, score := range group[:m.Outputs] {
			scores[output*width+i] = score
		}
	})
}

// AddTransposed is as [Matrix.AddTransposed].
func (l Leading) AddTransposed(v []float64, b Block, factors []float64) {
	m, width := l.narrow, b.Width()
	v = v[:m.Len]
	if m.Outputs == 1 {
		l.overRun(m.Routines.SparseAdds, &b, factors, v)
		return
	}
	group := make([]float64, m.FeatureStep)
	l.each(&b, func(i int, row *rows.Info) {
		for output := range m.Outputs {
			group[output] = factors[output*width+i]
		}
		m.OverGroups(m.Routines.ScatterGroup, b.Shard, row, v, m.FeatureStep, group)
	})
}
