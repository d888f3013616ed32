// Package matrix multiplies the rows of a data set with vectors, where the rows
// lie: X v, X'g, X'DX, and stochastic steps on a quadratic in X. It knows nothing
// of losses.
//
// A vector holds a weight for each feature and output, in the order that the rows
// touch them, with zeros for padding; see [Matrix.Index]. It has no intercepts.
//
// Scores are held a block of rows at a time, output by output, so that the work on
// them runs along the rows:
//
//	z[row 0, 0] .. z[row n-1, 0] padding   z[row 0, 1] .. z[row n-1, 1] padding   ...
package matrix

import (
	"unsafe"

	"localsgd/kernels"
	"localsgd/kernels/simd"
)

// Matrix is the shape of a problem, with the routines that suit it.
type Matrix struct {
	kernels.Layout
	Outputs int
	// Len is the length of a vector, a multiple of [Alignment].
	Len int
	simd.Elementwise

	routines                simd.Routines
	featureStep, outputStep int
	// itemBytes is the size of a dense value or a sparse entry.
	itemBytes int
}

// Alignment is the number of values at whose multiples a vector may be cut.
const Alignment = 16

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Padded is the room that the scores of n rows take for each output.
func Padded(n int) int { return roundUp(n, simd.Padding) }

// New describes rows of a layout. An empty tier means the fastest.
func New(layout kernels.Layout, outputs int, tier kernels.Tier) *Matrix {
	if tier == "" {
		tier = kernels.Fastest()
	}
	set := simd.ForTier(string(tier))
	m := &Matrix{Layout: layout, Outputs: outputs, Elementwise: set.Elementwise, routines: set.F32, itemBytes: int(layout.Precision) / 8}
	if layout.Precision == kernels.Float64 {
		m.routines = set.F64
	}
	features := max(1, layout.Features)
	if !layout.Sparse {
		m.featureStep, m.outputStep = 1, roundUp(features, Alignment)
		m.Len = outputs * m.outputStep
		return m
	}
	m.featureStep, m.outputStep, m.itemBytes = 1, 1, 2*m.itemBytes
	if outputs > 1 {
		m.featureStep = roundUp(outputs, simd.GroupLanes)
	}
	m.Len = roundUp(features*m.featureStep, Alignment)
	return m
}

// Index is the place in a vector of a feature's weight for an output.
func (m *Matrix) Index(feature, output int) int { return feature*m.featureStep + output*m.outputStep }

// FromModel copies the weights of a model, laid out as in package kernels, into a
// vector whose padding is zero.
func FromModel[V, M simd.Float](m *Matrix, vector []V, model []M) {
	for feature := range m.Features {
		for output, weight := range model[feature*m.Outputs:][:m.Outputs] {
			vector[m.Index(feature, output)] = V(weight)
		}
	}
}

// ToModel is the inverse of [FromModel].
func ToModel[M, V simd.Float](m *Matrix, model []M, vector []V) {
	for feature := range m.Features {
		weights := model[feature*m.Outputs:][:m.Outputs]
		for output := range weights {
			weights[output] = M(vector[m.Index(feature, output)])
		}
	}
}

// Shard is one worker's rows, opened for reading in place.
type Shard struct {
	*kernels.Rows
	simd.Table
}

// Open returns the rows as a shard, which keeps them alive.
func Open(rows *kernels.Rows) *Shard { return &Shard{rows, simd.TableOf(rows)} }

func (s *Shard) address(row *simd.RowInfo) *byte { return &s.Data[row.Offset] }

func items[T any](s *Shard, row *simd.RowInfo) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(s.address(row))), row.Items)
}

// clamped is row i, or the last row past the end, so that loops can look ahead.
func (s *Shard) clamped(i int) *simd.RowInfo { return &s.Info[min(i, len(s.Info)-1)] }

// lookahead is how many rows before its use a row is prefetched: some kilobytes'
// worth hide the memory's latency, and many more would crowd the cache.
func (s *Shard) lookahead() int {
	const prefetchBytes = 4096
	return min(mostLookahead, 1+prefetchBytes/(len(s.Data)/max(1, len(s.Info))+1))
}

const mostLookahead = 16

// fetchesFeatures is 1 if a sparse row's part of a vector should be prefetched, and
// 0 if the second-level cache holds the vector anyway.
func (m *Matrix) fetchesFeatures() int {
	const cacheBytes = 2 << 20
	return min(1, 8*m.Len/cacheBytes)
}

func (s *Shard) prefetch(row *simd.RowInfo, itemBytes int) {
	simd.Prefetch(s.address(row), int(row.Items)*itemBytes)
}
