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

// Form is a way to store values. All but Floats take fewer bytes than the precision, and lose nothing.
type Form uint8

// The forms.
const (
	Floats Form = iota
	// Int16 and Uint8 are for dense rows of whole numbers.
	Int16
	Uint8
	// Counts, Ones and ShortOnes are for sparse rows; see [simd.Packing] and [Layout.Packed].
	Counts
	Ones
	ShortOnes
)

// Layout says how rows are stored.
type Layout struct {
	Features  int
	Precision Precision
	// Sparse rows store an index with each non-zero; dense rows store every value.
	Sparse bool
	Form   Form
	// Scaling is set for the dense forms of whole numbers, and for no other; see [Layout.Scaled].
	Scaling *Scaling
}

// Plain is the layout that holds any rows of the same shape and precision.
func (l Layout) Plain() Layout {
	return Layout{Features: l.Features, Precision: l.Precision, Sparse: l.Sparse}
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
	switch {
	case l.packing() != nil:
		return l.packing().Bytes
	case l.Sparse:
		return int(l.Precision) / 4
	case l.Form == Uint8:
		return 1
	case l.Form == Int16:
		return 2
	}
	return int(l.Precision) / 8
}

// Stride is a dense row's length, padded with zeros to whole vectors.
func (l Layout) Stride() int {
	return max(1, (l.Features+simd.Padding-1)/simd.Padding) * simd.Padding
}

// Room is the size of a shard's Data: whole cache lines, with spare bytes.
// They give an empty last row an address and let a short entry be read as a word.
func (l Layout) Room(rows, nonzeros int) int {
	return (l.ValueBytes(rows, nonzeros) + cacheLine) &^ (cacheLine - 1)
}

const cacheLine = 64

// Routines picks those of a set that read rows of this layout. Dense ones must come through a [Reader].
func (l Layout) Routines(set *simd.Set) simd.Routines {
	switch {
	case l.Form == Counts:
		return set.Counts
	case l.Form == Ones:
		return set.Ones
	case l.Form == ShortOnes:
		return set.ShortOnes
	case l.Precision == Float32:
		return set.F32
	}
	return set.F64
}
