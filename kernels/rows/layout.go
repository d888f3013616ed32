package rows

import "localsgd/kernels/simd"

// Precision is the number of bits that a row's values are stored in. Models are
// always float64.
type Precision int

// The precisions.
const (
	Float32 Precision = 32
	Float64 Precision = 64
)

// Layout says how rows are stored.
type Layout struct {
	Features  int
	Precision Precision
	// Sparse rows store an index with each non-zero; dense rows store every value.
	Sparse bool
}

// Bytes is the memory that [New] needs. Only sparse layouts use nonzeros.
func (l Layout) Bytes(rows, nonzeros int) int {
	return l.ValueBytes(rows, nonzeros) + rows*InfoBytes
}

// ValueBytes is the part of [Layout.Bytes] that can be spilled.
func (l Layout) ValueBytes(rows, nonzeros int) int {
	if l.Sparse {
		return nonzeros * l.ItemBytes()
	}
	return rows * l.Stride() * l.ItemBytes()
}

// ItemBytes is the size of a dense value, or of a sparse index and value.
func (l Layout) ItemBytes() int {
	if l.Sparse {
		return int(l.Precision) / 4
	}
	return int(l.Precision) / 8
}

// Stride is a dense row's length, padded with zeros to whole vectors.
func (l Layout) Stride() int {
	return max(1, (l.Features+simd.Padding-1)/simd.Padding) * simd.Padding
}

// Room is the size of a shard's Data: whole cache lines, with a spare byte that gives an empty last row an address.
func (l Layout) Room(rows, nonzeros int) int {
	return (l.ValueBytes(rows, nonzeros) + cacheLine) &^ (cacheLine - 1)
}

const cacheLine = 64

// Routines picks those of a set that read rows of this layout.
func (l Layout) Routines(set *simd.Set) simd.Routines {
	if l.Precision == Float32 {
		return set.F32
	}
	return set.F64
}
