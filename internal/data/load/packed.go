package load

import (
	"fmt"
	"io"
	"slices"
	"unsafe"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
)

// packedRow is a staged row, in the form in which it also travels between ranks:
// a header, then the values, then their indices unless they form a run, then its offset
// if that is not 0.
type packedRow struct {
	*header
	body []byte
}

type header struct {
	label, weight float64
	// worker and position are the row's destination, once it is known. Until then, worker is the
	// row's line within its piece, and position its [loader.groupBucket].
	worker, position uint32
	// count values are stored, of which nonzeros are not the zeros that fill a run.
	count, nonzeros uint32
	// first is the feature at which a run starts, or scattered.
	first      uint32
	valueBytes uint8
	hasOffset  bool
	// name is 0, or stands for a text label whose class is not known yet; see [labelNames].
	// Once the classes are known, it is the row's fold.
	name uint16
}

const (
	headerBytes = int(unsafe.Sizeof(header{}))
	scattered   = ^uint32(0)
)

// shape fills in the header's account of a row with these rising indices. A run
// is chosen where it is no larger, so staging never costs more than storing.
func (h *header) shape(index []uint32, precision rows.Precision) {
	if len(index) == 0 {
		h.shapeRun(0, 0, 0, precision)
	} else {
		h.shapeRun(len(index), index[0], index[len(index)-1]-index[0]+1, precision)
	}
}

// shapeRun is shape for so many non-zeros, which span a run of features from first on.
func (h *header) shapeRun(nonzeros int, first, run uint32, precision rows.Precision) {
	h.count, h.nonzeros, h.first, h.valueBytes = uint32(nonzeros), uint32(nonzeros), scattered, uint8(precision/8)
	if nonzeros > 0 && int(run)*int(h.valueBytes) <= nonzeros*int(h.valueBytes+4) {
		h.count, h.first = run, first
	}
}

func (h *header) size() int {
	each := int(h.valueBytes)
	if h.first == scattered {
		each += 4
	}
	size := headerBytes + (int(h.count)*each+7)&^7
	if h.hasOffset {
		size += 8
	}
	return size
}

// offset may be called only if the row has one.
func (r packedRow) offset() *float64 { return &pages.View[float64](r.body[len(r.body)-8:])[0] }

// packedAt views the row that data starts with.
func packedAt(data []byte) packedRow {
	h := (*header)(unsafe.Pointer(&data[:headerBytes][0]))
	return packedRow{h, data[headerBytes:h.size()]}
}

// readPacked reads the next row of a file into *data, which holds at least a header.
func readPacked(from io.Reader, data *[]byte) (packedRow, error) {
	if _, err := io.ReadFull(from, (*data)[:headerBytes]); err != nil {
		return packedRow{}, err
	}
	size := (*header)(unsafe.Pointer(&(*data)[0])).size()
	*data = slices.Grow((*data)[:headerBytes], size-headerBytes)[:size]
	_, err := io.ReadFull(from, (*data)[headerBytes:])
	return packedAt(*data), err
}

// putPacked writes a row into zeroed memory.
func putPacked(data []byte, h *header, index []uint32, values []float64) {
	*(*header)(unsafe.Pointer(&data[:headerBytes][0])) = *h
	r := packedAt(data)
	copy(r.index(), index)
	if r.valueBytes == 4 {
		putValues(valuesOf[float32](r), r.first, index, values)
	} else {
		putValues(valuesOf[float64](r), r.first, index, values)
	}
}

func putValues[T float32 | float64](to []T, first uint32, index []uint32, values []float64) {
	if first == scattered {
		for k, value := range values {
			to[k] = T(value)
		}
		return
	}
	for k, feature := range index[:len(values)] {
		to[feature-first] = T(values[k])
	}
}

func (r packedRow) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(r.header)), headerBytes+len(r.body))
}

func valuesOf[T float32 | float64](r packedRow) []T { return pages.View[T](r.body)[:r.count] }

// index is nil for a run.
func (r packedRow) index() []uint32 {
	if r.first != scattered {
		return nil
	}
	return pages.View[uint32](r.body[int(r.count)*int(r.valueBytes):])[:r.count]
}

// renumber makes the features count from 0 in place of firstIndex.
func (r packedRow) renumber(firstIndex uint32) {
	if firstIndex == 0 {
		return
	}
	if r.first != scattered {
		r.first -= firstIndex
	}
	index := r.index()
	for k := range index {
		index[k] -= firstIndex
	}
}

// labelNames numbers text labels from 1, so that a header can hold one.
type labelNames struct {
	list    []string
	numbers map[string]uint16
}

func (n *labelNames) set(h *header, label schema.Label) error {
	h.label = label.Number
	if label.Text == "" {
		return nil
	}
	if n.numbers[label.Text] == 0 {
		if len(n.list) == schema.MaxClasses {
			return fmt.Errorf("there are more than %d different labels, the limit; are they identifiers?", schema.MaxClasses)
		}
		if n.numbers == nil {
			n.numbers = map[string]uint16{}
		}
		n.list = append(n.list, label.Text)
		n.numbers[label.Text] = uint16(len(n.list))
	}
	h.name = n.numbers[label.Text]
	return nil
}

func (n *labelNames) label(h *header) schema.Label {
	if h.name > 0 {
		return schema.Label{Text: n.list[h.name-1]}
	}
	return schema.Label{Number: h.label}
}

// eachPacked visits rows that lie one after another.
func eachPacked(data []byte, visit func(packedRow)) {
	for len(data) > 0 {
		r := packedAt(data)
		data = data[r.size():]
		visit(r)
	}
}
