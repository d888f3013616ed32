package rows

import (
	"slices"
	"unsafe"

	"localsgd/kernels/simd"
)

// packing is nil unless the layout's sparse entries are packed.
func (l Layout) packing() *simd.Packing {
	switch l.Form {
	case Counts:
		return simd.Counts
	case Ones:
		return simd.Ones
	case ShortOnes:
		return simd.ShortOnes
	case Floats, Int16, Uint8:
	}
	return nil
}

// Packed returns a sparse layout in the smallest form that holds whole numbers from 1 to most.
func (l Layout) Packed(most uint32) Layout {
	const padding = 64 // what renumbering may add to the features
	for _, l.Form = range []Form{ShortOnes, Ones, Counts} {
		if p := l.packing(); most <= p.MostValue && l.Features+padding <= p.MostFeatures {
			return l
		}
	}
	return l.Plain()
}

func storePacked(p *simd.Packing, to *byte, index []uint32, values []float64) {
	for k, value := range values {
		feature := uint32(k)
		if index != nil {
			feature = index[k]
		}
		if !p.Put(to, k, feature, value) {
			panic("rows: a value is not one that the layout's entries hold")
		}
	}
}

// Entries returns those of a sparse row, whose precision must be T's. Packed ones are unpacked into the buffer.
func Entries[T simd.Float](r *Shard, row *Info, buffer *[]simd.Entry[T]) []simd.Entry[T] {
	if r.packing == nil {
		return Items[simd.Entry[T]](r, row)
	}
	*buffer = slices.Grow((*buffer)[:0], int(row.Items))[:row.Items]
	p, x, entries := *r.packing, r.Address(row), *buffer
	for k := range entries {
		pair, value := p.At(x, k)
		entries[k] = simd.Entry[T]{Pair: pair, Value: T(value)}
	}
	return entries
}

// Words reports whether the shard's entries are packed in 4 bytes each.
func (r *Shard) Words() (simd.Words, bool) { return r.packing.Words() }

// RowWords returns the entries of such a shard's row, in place.
func (r *Shard) RowWords(i int) []uint32 {
	r.Reach(i)
	return unsafe.Slice((*uint32)(unsafe.Pointer(r.Address(&r.Info[i]))), r.Info[i].Items)
}
