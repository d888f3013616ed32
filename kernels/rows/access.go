package rows

import (
	"unsafe"

	"localsgd/kernels/simd"
)

// What follows is for kernels, which read rows in place.

// Address is where a row's items start.
func (r *Shard) Address(row *Info) *byte { return &r.Data[row.Offset] }

// Items returns a row's values or entries, which must be of type T.
func Items[T any](r *Shard, row *Info) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(r.Address(row))), row.Items)
}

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
	simd.Prefetch(r.Address(row), int(row.Items)*r.itemBytes)
}

// Widen copies the first len(to) values of a dense row, which may include its padding.
func (r *Shard) Widen(to []float64, row *Info) {
	switch {
	case r.layout.Scaling != nil:
		r.layout.widenWhole(to, r.Address(row))
	case r.layout.Precision == Float32:
		simd.Convert(to, Items[float32](r, row)[:len(to)])
	default:
		copy(to, Items[float64](r, row))
	}
}

// Dot is a sparse row's product with weights that lie step apart, summed in order.
func (r *Shard) Dot(row *Info, weights []float64, step int) (sum float64) {
	if r.packing != nil {
		for k := range int(row.Items) {
			pair, value := r.packing.At(r.Address(row), k)
			sum += value * weights[int(pair/2)*step]
		}
		return sum
	}
	if r.layout.Precision == Float32 {
		return dot(Items[simd.Entry[float32]](r, row), weights, step)
	}
	return dot(Items[simd.Entry[float64]](r, row), weights, step)
}

func dot[T simd.Float](entries []simd.Entry[T], weights []float64, step int) (sum float64) {
	for _, e := range entries {
		sum += float64(e.Value) * weights[e.Feature()*step]
	}
	return sum
}
