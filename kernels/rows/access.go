package rows

import (
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/simd"
)

// What follows is for kernels, which read rows in place.

// Address is where a row's items start.
func (r *Shard) Address(row *Info) *byte { return &r.Data[row.Offset] }

// Items returns a row's values or entries, which must be of type T.
func Items[T any](r *Shard, row *Info) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(r.Address(row))), row.Items)
}

// Clamped is row i, or the last row past the end, so that loops can look ahead.
func (r *Shard) Clamped(i int) *Info { return &r.Info[min(i, len(r.Info)-1)] }

// Reach announces that a row is about to be read. Only spilled shards need it.
func (r *Shard) Reach(row int) {
	if r.Spilled != nil {
		info := &r.Info[row]
		r.Spilled.Reach(r.Spilled.Start+info.Offset, int(info.Items)*r.Spilled.ItemBytes)
	}
}

const (
	// PrefetchBytes on their way from memory hide its latency; many more would push the model out of the first-level cache.
	PrefetchBytes = 4096
	// MaxLookahead bounds [Shard.Lookahead].
	MaxLookahead = 16
)

// Lookahead is how many rows before its use a row is prefetched.
func (r *Shard) Lookahead() int {
	return min(MaxLookahead, 1+PrefetchBytes/(len(r.Data)/max(1, len(r.Info))+1))
}

// Prefetch starts to load a row into the cache.
func (r *Shard) Prefetch(row *Info) {
	simd.Prefetch(r.Address(row), int(row.Items)*r.layout.ItemBytes())
}

// Widen copies the first len(to) values of a dense row, which may include its padding.
func (r *Shard) Widen(to []float64, row *Info) {
	if r.layout.Precision == Float32 {
		simd.Convert(to, Items[float32](r, row)[:len(to)])
	} else {
		copy(to, Items[float64](r, row))
	}
}

// Gather adds a sparse row's product with the weights to scores. A
// feature's weights start at featureStep times its index.
func (r *Shard) Gather(scores []float64, row *Info, weights []float64, featureStep int) {
	if r.layout.Precision == Float32 {
		gather(scores, Items[simd.Entry[float32]](r, row), weights, featureStep)
	} else {
		gather(scores, Items[simd.Entry[float64]](r, row), weights, featureStep)
	}
}

func gather[T simd.Float](scores []float64, entries []simd.Entry[T], weights []float64, featureStep int) {
	if len(scores) == 1 {
		sum := scores[0]
		for _, e := range entries {
			sum += float64(e.Value) * weights[e.Feature()*featureStep]
		}
		scores[0] = sum
		return
	}
	for _, e := range entries {
		simd.Prefetch((*byte)(unsafe.Pointer(&weights[e.Feature()*featureStep])), 8*featureStep)
	}
	for _, e := range entries {
		floats.AddScaled(scores, float64(e.Value), weights[e.Feature()*featureStep:][:len(scores)])
	}
}
