package packed

import (
	"io"
	"slices"
	"unsafe"

	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// Row is a staged row, in the form in which it also travels between ranks: a header, then the
// values, then their indices unless they form a run, then its offset if that is not 0.
type Row struct {
	*Header
	Body []byte
}

// Header starts a row.
type Header struct {
	Label, Weight float64
	// Worker and Position are the row's destination, once it is known. Until then, Worker is the
	// row's line within its piece, and Position stands for its group.
	Worker, Position uint32
	// Count values are stored, of which Nonzeros are not the zeros that fill a run.
	Count, Nonzeros uint32
	// First is the feature at which a run starts, or Scattered.
	First uint32
	// ValueBytes is 4 or 8, or for a narrow row 1 or 0; see [Header.Narrow].
	ValueBytes uint8
	HasOffset  bool
	// Name is 0, or stands for a text label whose class is not known yet; see [LabelNames].
	// Once the classes are known, it is the row's fold.
	Name uint16
}

const (
	// HeaderBytes is the size of a [Header].
	HeaderBytes = int(unsafe.Sizeof(Header{}))
	// Scattered is the First of a row that is no run, and so stores its indices.
	Scattered = ^uint32(0)
)

// Shape fills in the header's account of a row with these rising indices, and values of so many
// bits. A run is chosen where it is no larger, so staging never costs more than storing.
func (h *Header) Shape(index []uint32, bits int) {
	if len(index) == 0 {
		h.ShapeRun(0, 0, 0, bits)
	} else {
		h.ShapeRun(len(index), index[0], index[len(index)-1]-index[0]+1, bits)
	}
}

// ShapeRun is Shape for so many non-zeros, which span a run of features from first on.
func (h *Header) ShapeRun(nonzeros int, first, run uint32, bits int) {
	h.Count, h.Nonzeros, h.First, h.ValueBytes = uint32(nonzeros), uint32(nonzeros), Scattered, uint8(bits/8)
	if nonzeros > 0 && int(run)*int(h.ValueBytes) <= nonzeros*int(h.ValueBytes+4) {
		h.Count, h.First = run, first
	}
}

// Size is that of the whole row, in bytes.
func (h *Header) Size() int {
	each := int(h.ValueBytes)
	if h.First == Scattered {
		each += 4
	}
	size := HeaderBytes + (int(h.Count)*each+7)&^7
	if h.HasOffset {
		size += 8
	}
	return size
}

// Offset may be called only if the row has one.
func (r Row) Offset() *float64 { return &pages.View[float64](r.Body[len(r.Body)-8:])[0] }

// At views the row that data starts with.
func At(data []byte) Row {
	h := (*Header)(unsafe.Pointer(&data[:HeaderBytes][0]))
	return Row{h, data[HeaderBytes:h.Size()]}
}

// Each visits rows that lie one after another.
func Each(data []byte, visit func(Row)) {
	for len(data) > 0 {
		r := At(data)
		data = data[r.Size():]
		visit(r)
	}
}

// Read reads the next row of a file into *data, which holds at least a header.
func Read(from io.Reader, data *[]byte) (Row, error) {
	if _, err := io.ReadFull(from, (*data)[:HeaderBytes]); err != nil {
		return Row{}, err
	}
	size := (*Header)(unsafe.Pointer(&(*data)[0])).Size()
	*data = slices.Grow((*data)[:HeaderBytes], size-HeaderBytes)[:size]
	_, err := io.ReadFull(from, (*data)[HeaderBytes:])
	return At(*data), err
}

// Start writes a header into zeroed memory, and returns the row whose values are to follow.
func Start(data []byte, h *Header) Row {
	*(*Header)(unsafe.Pointer(&data[:HeaderBytes][0])) = *h
	return At(data)
}

// Put writes a row into zeroed memory.
func Put(data []byte, h *Header, index []uint32, values []float64) Row {
	r := Start(data, h)
	copy(r.Index(), index)
	switch r.ValueBytes {
	case 1:
		putValues(Values[uint8](r), r.First, index, values)
	case 4:
		putValues(Values[float32](r), r.First, index, values)
	case 8:
		putValues(Values[float64](r), r.First, index, values)
	}
	return r
}

func putValues[T uint8 | float32 | float64](to []T, first uint32, index []uint32, values []float64) {
	if first == Scattered {
		for k, value := range values {
			to[k] = T(value)
		}
		return
	}
	for k, feature := range index[:len(values)] {
		to[feature-first] = T(values[k])
	}
}

// Bytes is the whole row.
func (r Row) Bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(r.Header)), HeaderBytes+len(r.Body))
}

// Values views a row's values, whose type must be of ValueBytes.
func Values[T uint8 | float32 | float64](r Row) []T { return pages.View[T](r.Body)[:r.Count] }

// Index is nil for a run.
func (r Row) Index() []uint32 {
	if r.First != Scattered {
		return nil
	}
	return pages.View[uint32](r.Body[int(r.Count)*int(r.ValueBytes):])[:r.Count]
}

// Value is that of one feature.
func (r Row) Value(feature int) float64 {
	k, found := feature-int(r.First), false
	if r.First == Scattered {
		k, found = slices.BinarySearch(r.Index(), uint32(feature))
	} else {
		found = k >= 0 && k < int(r.Count)
	}
	switch {
	case !found:
		return 0
	case r.ValueBytes == 0:
		return 1
	case r.ValueBytes == 1:
		return float64(Values[uint8](r)[k])
	case r.ValueBytes == 4:
		return float64(Values[float32](r)[k])
	}
	return Values[float64](r)[k]
}

// Renumber makes the features count from 0 in place of firstIndex.
func (r Row) Renumber(firstIndex uint32) {
	if firstIndex == 0 {
		return
	}
	if r.First != Scattered {
		r.First -= firstIndex
	}
	index := r.Index()
	for k := range index {
		index[k] -= firstIndex
	}
}

// Unpack gives the row's non-zeros if sparse is set, and otherwise the value of every feature.
func (r Row) Unpack(row *raw.Row, features int, sparse bool) {
	switch r.ValueBytes {
	case 0:
		unpack(row, r, nil, features, sparse, func(to []float64, _ []uint8) {
			for k := range to[:r.Count] {
				to[k] = 1
			}
		})
	case 1:
		unpack(row, r, Values[uint8](r), features, sparse, simd.WidenBytes[float64])
	case 4:
		unpack(row, r, Values[float32](r), features, sparse, simd.Convert[float64, float32])
	default:
		unpack(row, r, Values[float64](r), features, sparse, simd.Convert[float64, float64])
	}
}

func unpack[T uint8 | float32 | float64](row *raw.Row, r Row, stored []T, features int, sparse bool, widen func([]float64, []T)) {
	if sparse {
		row.Index, row.Values = append(row.Index[:0], r.Index()...), slices.Grow(row.Values[:0], int(r.Count))
		if r.First == Scattered {
			row.Values = row.Values[:r.Count]
			widen(row.Values, stored)
			return
		}
		for k, value := range stored {
			if value != 0 {
				row.Index, row.Values = append(row.Index, r.First+uint32(k)), append(row.Values, float64(value))
			}
		}
		return
	}
	if row.Values == nil {
		row.Values = make([]float64, features)
	}
	values := row.Values
	clear(values)
	if r.First == Scattered {
		for k, feature := range r.Index() {
			values[feature] = 1
			if stored != nil {
				values[feature] = float64(stored[k])
			}
		}
		return
	}
	widen(values[r.First:], stored)
}
