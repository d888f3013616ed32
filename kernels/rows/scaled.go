package rows

import (
	"slices"
	"unsafe"

	"localsgd/kernels/simd"
)

// ScaledRow is a copy of a sparse row with a factor on each feature, as the one Row of a shard of 32-bit values.
type ScaledRow struct {
	Shard   Shard
	Row     Info
	entries []simd.Entry[float32]
}

// Set copies a row.
func (s *ScaledRow) Set(from *Shard, row *Info, factors []float32) {
	s.entries, s.Row.Items = slices.Grow(s.entries[:0], int(row.Items)+1)[:row.Items], row.Items
	s.Shard.Data = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s.entries))), 1)
	if from.layout.Precision == Float32 || from.packing != nil {
		scaleEntries(s.entries, Entries(from, row, &s.entries), factors)
	} else {
		scaleEntries(s.entries, Items[simd.Entry[float64]](from, row), factors)
	}
}

func scaleEntries[T simd.Float](to []simd.Entry[float32], from []simd.Entry[T], factors []float32) {
	for i, e := range from {
		to[i] = simd.Entry[float32]{Pair: e.Pair, Value: float32(e.Value) * factors[e.Pair/2]}
	}
}
