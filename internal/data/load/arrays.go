package load

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/source/raw"
	"localsgd/kernels/simd"
)

// An array's rows are packed straight from the file's bytes, to rows that, once widened,
// have the very bytes that [packed.Header.Shape] and [packed.Put] would give them.

// takesStored reports whether the rows need nothing done to them before they are packed.
func (s *stager) takesStored() bool {
	return s.in.matrix && s.in.PassesRows() && s.conformer == nil && s.how.transform == nil
}

// packStored stages a row whose column 0 has the index first.
func (s *stager) packStored(h *packed.Header, row *raw.Stored, first uint32) error {
	if row.Bytes != nil {
		return s.packBytes(h, row.Bytes, first)
	}
	if row.Singles != nil {
		return packStored(s, h, row, row.Singles, first)
	}
	return packStored(s, h, row, row.Doubles, first)
}

// packBytes stages a dense row of bytes as a run, unless that is mostly zeros.
func (s *stager) packBytes(h *packed.Header, values []byte, first uint32) error {
	run := bytes.TrimRight(values, "\x00")
	end := len(run)
	run = bytes.TrimLeft(run, "\x00")
	nonzeros, first := len(run)-bytes.Count(run, []byte{0}), first+uint32(end-len(run))
	if len(run) >= 8*nonzeros {
		s.spare.Values = slices.Grow(s.spare.Values[:0], len(run))[:len(run)]
		simd.WidenBytes(s.spare.Values, run)
		return packStored(s, h, &raw.Stored{Dense: true}, s.spare.Values, first)
	}
	h.ShapeBytes(nonzeros, first, uint32(len(run)))
	s.seen.Nonzeros += int64(nonzeros)
	room, err := s.room(h.Size())
	if err == nil {
		copy(packed.Start(room, h).Body, run)
	}
	return err
}

func packStored[From float32 | float64](s *stager, h *packed.Header, row *raw.Stored, values []From, first uint32) error {
	nonzeros, negativeZeros := len(values), false
	if row.Dense {
		for len(values) > 0 && values[len(values)-1] == 0 {
			values = values[:len(values)-1]
		}
		for len(values) > 0 && values[0] == 0 {
			values, first = values[1:], first+1
		}
		nonzeros, negativeZeros = countNonzeros(values)
		h.ShapeRun(nonzeros, first, uint32(len(values)), int(s.Precision))
	} else if h.Shape(row.Index, int(s.Precision)); h.First != packed.Scattered {
		h.First += first
	} else if nonzeros > 0 && (row.Ones || !slices.ContainsFunc(values, func(value From) bool { return value != 1 })) {
		h.ValueBytes = 0
	}
	s.seen.Nonzeros += int64(nonzeros)
	room, err := s.room(h.Size())
	if err != nil {
		return err
	}
	switch r := packed.Start(room, h); r.ValueBytes {
	case 0:
		index := r.Index()
		copy(index, row.Index)
		for k := 0; first > 0 && k < len(index); k++ {
			index[k] += first
		}
	case 4:
		putStored(r, packed.Values[float32](r), row, values, first, negativeZeros)
	default:
		putStored(r, packed.Values[float64](r), row, values, first, negativeZeros)
	}
	return nil
}

func putStored[To, From float32 | float64](r packed.Row, to []To, row *raw.Stored, values []From, first uint32, negativeZeros bool) {
	index, positiveZero := r.Index(), From(0) // adding it turns -0 into 0
	switch {
	case row.Dense && r.First != packed.Scattered && !negativeZeros:
		simd.Convert(to, values)
	case row.Dense && r.First != packed.Scattered:
		for k, value := range values[:len(to)] {
			to[k] = To(value + positiveZero)
		}
	case row.Dense: // the last value is not zero, so every store has room
		n := 0
		for k, value := range values {
			to[n], index[n] = To(value), first+uint32(k)
			n += isNonzero(value)
		}
	case r.First != packed.Scattered:
		for k, value := range values {
			to[first+row.Index[k]-r.First] = To(value)
		}
	default:
		index, to = index[:len(values)], to[:len(values)]
		for k, feature := range row.Index[:len(values)] {
			to[k], index[k] = To(values[k]), first+feature
		}
	}
}

// countNonzeros also says whether a zero may be negative.
func countNonzeros[T float32 | float64](values []T) (n int, negativeZeros bool) {
	if singles, ok := any(values).([]float32); ok {
		zeros, negative := simd.CountZeros(singles)
		return len(values) - zeros, negative > 0
	}
	for _, value := range values {
		n += isNonzero(value)
	}
	return n, true
}

// isNonzero is 0 or 1, by an integer test that needs no branch.
func isNonzero[T float32 | float64](value T) int {
	var magnitude uint64
	if unsafe.Sizeof(value) == 4 {
		magnitude = uint64(math.Float32bits(float32(value)) << 1)
	} else {
		magnitude = math.Float64bits(float64(value)) << 1
	}
	if magnitude != 0 {
		return 1
	}
	return 0
}
