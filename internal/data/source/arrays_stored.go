package source

import (
	"bytes"
	"math"

	"localsgd/internal/data/npz"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// decodeStored prepares a block's rows to be handed over as the file stores them. It reports
// false unless they are all ordinary; see [raw.Stored]. Then [block.fill] says what is wrong, or mends it.
func (b *block) decodeStored() bool {
	m, array := b.from, b.from.values
	if m.dense != nil {
		array = m.dense
	}
	if m.byColumns || array.Fortran && m.dense != nil || array.BigEndian || m.dense == nil && !b.decodeIndices() {
		return false
	}
	b.stored.Singles, b.stored.Doubles, b.stored.Bytes, b.row = nil, nil, nil, raw.Stored{Dense: m.dense != nil}
	if array.Type == npz.Uint8 && m.dense != nil {
		b.stored.Bytes = b.rawValues
		return true
	}
	switch array.Type {
	case npz.Float32:
		b.stored.Singles = pages.View[float32](b.rawValues)
		least, most := simd.MagnitudeRange(b.stored.Singles)
		b.row.Ones = m.dense == nil && allOnes(b.stored.Singles)
		return most <= math.Float32bits(raw.LargestStored) && (least > 0 || m.dense != nil)
	case npz.Float64:
		b.stored.Doubles = pages.View[float64](b.rawValues)
	default:
		b.values = array.Numbers(b.values, b.rawValues)
		b.stored.Doubles = b.values
	}
	b.row.Ones = m.dense == nil && allOnes(b.stored.Doubles)
	return ordinary(pages.View[uint64](pages.Bytes(b.stored.Doubles)), math.Float64bits(raw.LargestStored), m.dense != nil)
}

// allOnes compares the values with themselves one place on, which is as quick as comparing memory.
func allOnes[T float32 | float64](values []T) bool {
	return len(values) > 0 && values[0] == 1 && bytes.Equal(pages.Bytes(values[1:]), pages.Bytes(values[:len(values)-1]))
}

// ordinary reports whether the bits of floats are within a magnitude, which NaN is not, and
// whether any zeros are allowed.
func ordinary(bits []uint64, largest uint64, zeros bool) bool {
	// Doubling drops the sign. A zero then wraps round if it is not allowed.
	var lowest uint64
	if !zeros {
		lowest = 1
	}
	limit := largest<<1 - lowest
	for ; len(bits) >= 4; bits = bits[4:] {
		if bits[0]<<1-lowest > limit || bits[1]<<1-lowest > limit || bits[2]<<1-lowest > limit || bits[3]<<1-lowest > limit {
			return false
		}
	}
	for _, x := range bits {
		if x<<1-lowest > limit {
			return false
		}
	}
	return true
}

// decodeIndices reports whether each row's indices rise, and lie within the matrix.
func (b *block) decodeIndices() bool {
	m := b.from
	switch m.indices.Type {
	case npz.Int32:
		b.stored.Index = pages.View[uint32](b.rawIndices)
	case npz.Int64:
		b.narrowed = b.narrowed[:0]
		for _, index := range pages.View[uint64](b.rawIndices) {
			b.narrowed = append(b.narrowed, uint32(min(index, math.MaxUint32)))
		}
		b.stored.Index = b.narrowed
	default:
		return false
	}
	for i := range b.rows {
		next := uint64(0)
		for _, index := range b.stored.Index[int(b.starts[i]-b.starts[0]):int(b.starts[i+1]-b.starts[0])] {
			if uint64(index) < next {
				return false
			}
			next = uint64(index) + 1
		}
		if next > uint64(m.features) {
			return false
		}
	}
	return true
}

// fillStored is fill after decodeStored.
func (b *block) fillStored(r *raw.Record, i int) error {
	m, row := b.from, &r.Row
	row.Reset()
	row.Lowest, row.End = m.firstIndex(), m.firstIndex()+uint32(m.features)
	from, to := i*int(m.features), (i+1)*int(m.features)
	if m.dense == nil {
		from, to = int(b.starts[i]-b.starts[0]), int(b.starts[i+1]-b.starts[0])
		b.row.Index = b.stored.Index[from:to]
	}
	switch {
	case b.stored.Bytes != nil:
		b.row.Bytes = b.stored.Bytes[from:to]
	case b.stored.Singles != nil:
		b.row.Singles = b.stored.Singles[from:to]
	default:
		b.row.Doubles = b.stored.Doubles[from:to]
	}
	r.Stored = &b.row
	return b.fillLabel(r, i)
}
