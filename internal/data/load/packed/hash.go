package packed

import (
	"hash/crc32"
	"math"

	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/random"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Hasher hashes rows as they are once widened to values of so many Bits. It belongs to one thread.
type Hasher struct {
	Bits    int
	scratch []byte
	// ones has the checksums of no ones, of one, and so on.
	ones []uint32
}

// Hash is that of the row with this number. Checkpoints store the sum, so it must never change.
// It also returns the widened row, unless that would be scattered ones, which are left as they are.
func (h *Hasher) Hash(r Row, number int64) (uint64, Row) {
	var sum uint32
	var wide Header
	if r.ValueBytes == 0 && !r.HasOffset {
		wide.Shape(r.Index(), h.Bits)
	}
	if wide.First == Scattered {
		// The indices follow the values, and are padded to a length that depends on those.
		sum = crc32.Update(h.sumOfOnes(int(r.Count)), castagnoli, r.Body[:wide.Size()-HeaderBytes-int(r.Count)*h.Bits/8])
	} else {
		r = h.Widen(r)
		sum = crc32.Checksum(r.Body, castagnoli)
	}
	return uint64(random.Keyed(uint64(number)^uint64(r.Position)<<48, math.Float64bits(r.Label), math.Float64bits(r.Weight),
		uint64(r.First)<<32|uint64(sum))), r
}

// Widen is [Row.Widened], into memory that the next row takes.
func (h *Hasher) Widen(r Row) Row { return r.Widened(h.Bits, &h.scratch) }

func (h *Hasher) sumOfOnes(n int) uint32 {
	if h.ones == nil {
		h.ones = []uint32{0}
	}
	for len(h.ones) <= n {
		one := pages.Bytes([]float64{1})
		if h.Bits == 32 {
			one = pages.Bytes([]float32{1})
		}
		h.ones = append(h.ones, crc32.Update(h.ones[len(h.ones)-1], castagnoli, one))
	}
	return h.ones[n]
}
