package packed

import (
	"math"
	"slices"
	"sync/atomic"

	"localsgd/collective"
	"localsgd/kernels/simd"
)

// A narrow row is a run of bytes, or indices alone where every value is 1. Either is only a shorter way
// to stage the row that [Header.Shape] describes, which [Row.Widened] gives back.

// Narrow follows [Header.Shape], and makes the row narrow if its values allow and that takes less room.
func (h *Header) Narrow(index []uint32, values []float64) {
	held := Holding(values)
	if held > Bytes || len(index) == 0 || slices.Contains(values, 0) {
		return
	}
	if run := index[len(index)-1] - index[0] + 1; int(run) < 4*len(index) {
		h.ShapeBytes(len(index), index[0], run)
	} else if held == Ones {
		h.Count, h.First, h.ValueBytes = h.Nonzeros, Scattered, 0
	}
}

// ShapeBytes is [Header.ShapeRun] for a run of bytes.
func (h *Header) ShapeBytes(nonzeros int, first, run uint32) {
	h.Count, h.Nonzeros, h.First, h.ValueBytes = run, uint32(nonzeros), first, 1
}

// Widened returns the row with values of so many bits. If it was narrow, that is a copy in scratch.
func (r Row) Widened(bits int, scratch *[]byte) Row {
	if r.ValueBytes > 1 {
		return r
	}
	h := *r.Header
	if r.ValueBytes == 0 {
		h.Shape(r.Index(), bits)
	} else {
		h.ShapeRun(int(r.Nonzeros), r.First, r.Count, bits)
	}
	*scratch = slices.Grow((*scratch)[:0], h.Size())[:h.Size()]
	clear(*scratch)
	wide := Start(*scratch, &h)
	if bits == 32 {
		widen(wide, Values[float32](wide), r)
	} else {
		widen(wide, Values[float64](wide), r)
	}
	if r.HasOffset {
		*wide.Offset() = *r.Offset()
	}
	return wide
}

func widen[T float32 | float64](wide Row, to []T, r Row) {
	switch index := wide.Index(); {
	case r.ValueBytes == 0 && index == nil:
		for _, feature := range r.Index() {
			to[feature-wide.First] = 1
		}
	case r.ValueBytes == 0:
		for k := range to[:copy(index, r.Index())] {
			to[k] = 1
		}
	case index == nil:
		simd.WidenBytes(to, Values[uint8](r))
	default: // the last value is not zero, so every store has room
		n, first := 0, r.First
		for k, value := range Values[uint8](r) {
			to[n], index[n] = T(byteValues[value]), first+uint32(k)
			n += (int(value) + 255) >> 8
		}
	}
}

// byteValues are looked up faster than they are converted.
var byteValues = func() (values [256]float32) {
	for i := range values {
		values[i] = float32(i)
	}
	return values
}()

// Numbers is a set of values. Each holds those before it.
type Numbers int

// The sets. All hold zero.
const (
	Ones Numbers = iota
	Bytes
	Int16s
	AnyNumbers
)

// Holding returns the least set that holds the values.
func Holding[T uint8 | float32 | float64](values []T) Numbers {
	var bits int32
	for _, value := range values {
		whole := int32(int16(value))
		if T(whole) != value {
			return AnyNumbers
		}
		bits |= whole
	}
	switch {
	case bits < 0 || bits > math.MaxUint8:
		return Int16s
	case bits > 1:
		return Bytes
	}
	return Ones
}

// Holding returns the least set that holds the values of all ranks, or AnyNumbers if that is beyond the widest one
// of use. All ranks call it together.
func (s *Stage) Holding(widest Numbers) Numbers {
	found := make([]float64, len(s.Pieces)+1)
	var beyond atomic.Bool
	s.ForEach(len(s.Pieces), func(i int) {
		if beyond.Load() {
			return
		}
		held := Ones
		s.Pieces[i].Each(func(_ int64, r Row) {
			switch {
			case held > widest || r.ValueBytes == 0:
			case r.ValueBytes == 1 && held < Bytes:
				held = Holding(Values[uint8](r))
			case r.ValueBytes == 4:
				held = max(held, Holding(Values[float32](r)))
			case r.ValueBytes == 8:
				held = max(held, Holding(Values[float64](r)))
			}
		})
		if found[i] = float64(held); held > widest {
			beyond.Store(true)
		}
	})
	all := []float64{slices.Max(found)}
	s.Comm.Allreduce(all, collective.Max)
	if Numbers(all[0]) > widest {
		return AnyNumbers
	}
	return Numbers(all[0])
}
