package matrix

import (
	"runtime"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// SumSquares adds each value's square to its feature's sum, for a shard of sparse rows. Each row has a weight.
func (m *Matrix) SumSquares(sums []float64, shard *rows.Shard, weights []float32) {
	m.eachRun(shard, func(b *Block, numbers []float64) {
		simd.Convert(numbers, weights[b.First:b.End])
		b.overRun(m.Routines.SquareAdds, numbers, sums[:m.Features], nil, m.FetchesFeatures() > 0)
	})
}

// SquaredNorms sets those of a shard's sparse rows, with a factor on each feature's square.
func (m *Matrix) SquaredNorms(norms []float32, shard *rows.Shard, factors []float64) {
	m.eachRun(shard, func(b *Block, numbers []float64) {
		b.overRun(m.Routines.SquareDots, numbers, factors[:m.Features], nil, m.FetchesFeatures() > 0)
		simd.Convert(norms[b.First:b.End], numbers)
	})
}

// eachRun visits a shard in blocks, with room for a number a row.
func (m *Matrix) eachRun(shard *rows.Shard, visit func(b *Block, numbers []float64)) {
	if shard.Layout() != m.Layout {
		panic("matrix: the rows do not match")
	}
	numbers := make([]float64, min(Chunk, shard.Len()))
	for first := 0; first < shard.Len(); first += Chunk {
		b := Block{Shard: shard, First: first, End: min(first+Chunk, shard.Len())}
		b.reach()
		visit(&b, numbers[:b.Rows()])
	}
	runtime.KeepAlive(shard)
}
