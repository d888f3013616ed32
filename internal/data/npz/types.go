package npz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Type is the type of an array's elements.
type Type struct {
	// Kind is NumPy's letter: f, i, u or b for numbers, and U or S for text.
	Kind byte
	// Size is in bytes.
	Size      int
	BigEndian bool
}

// The types that are written.
var (
	Float32 = Type{Kind: 'f', Size: 4}
	Float64 = Type{Kind: 'f', Size: 8}
	Uint8   = Type{Kind: 'u', Size: 1}
	Int32   = Type{Kind: 'i', Size: 4}
	Int64   = Type{Kind: 'i', Size: 8}
)

const runeBytes = 4

// Unicode is the type of text of up to some characters.
func Unicode(characters int) Type { return Type{Kind: 'U', Size: runeBytes * characters} }

func parseType(descr string) (Type, error) {
	bare := strings.TrimLeft(descr, "<>|=")
	if strings.HasPrefix(bare, "O") {
		return Type{}, errors.New("it holds pickled Python objects; save it with .astype(float) or .astype(str), " +
			"or a sparse matrix as its data, indices, indptr and shape")
	}
	if len(bare) > 1 {
		size, err := strconv.ParseUint(bare[1:], 10, 20)
		t := Type{Kind: bare[0], Size: int(size), BigEndian: descr[0] == '>'}
		sizes := map[byte][]int{'f': {2, 4, 8}, 'i': {1, 2, 4, 8}, 'u': {1, 2, 4, 8}, 'b': {1}}
		if t.Kind == 'U' {
			t.Size *= runeBytes
		}
		if err == nil && (t.IsText() && size > 0 || slices.Contains(sizes[t.Kind], t.Size)) {
			return t, nil
		}
	}
	return Type{}, fmt.Errorf("its type %q is not supported; save it with .astype(float)", descr)
}

func (t Type) String() string {
	order, size := "<", t.Size
	if t.Kind == 'U' {
		size /= runeBytes
	}
	if t.Kind == 'S' || t.Size == 1 {
		order = "|"
	} else if t.BigEndian {
		order = ">"
	}
	return fmt.Sprintf("%s%c%d", order, t.Kind, size)
}

// IsText reports whether the elements are strings.
func (t Type) IsText() bool { return t.Kind == 'U' || t.Kind == 'S' }

// Numbers decodes elements into to, whose memory it reuses. It may reorder raw's bytes.
func (t Type) Numbers(to []float64, raw []byte) []float64 {
	n := len(raw) / t.Size
	to = slices.Grow(to[:0], n)[:n]
	if t.BigEndian {
		for element := range slices.Chunk(raw, t.Size) {
			slices.Reverse(element)
		}
	}
	switch t.String()[1:] {
	case "f8":
		widen[float64](to, raw)
	case "f4":
		widen[float32](to, raw)
	case "f2":
		for i := range to {
			to[i] = FromHalf(binary.LittleEndian.Uint16(raw[2*i:]))
		}
	case "i8":
		widen[int64](to, raw)
	case "i4":
		widen[int32](to, raw)
	case "i2":
		widen[int16](to, raw)
	case "i1":
		widen[int8](to, raw)
	case "u8":
		widen[uint64](to, raw)
	case "u4":
		widen[uint32](to, raw)
	case "u2":
		widen[uint16](to, raw)
	default:
		widen[uint8](to, raw)
	}
	return to
}

// widen relies on a little-endian machine, as the kernels do.
func widen[T float64 | float32 | int64 | int32 | int16 | int8 | uint64 | uint32 | uint16 | uint8](to []float64, raw []byte) {
	for i, value := range unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(raw))), len(to)) {
		to[i] = float64(value)
	}
}

// FromHalf widens a float of 16 bits.
func FromHalf(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// Text decodes one element of a text type.
func (t Type) Text(element []byte) string {
	if t.Kind == 'S' {
		return string(bytes.TrimRight(element, "\x00"))
	}
	var order binary.ByteOrder = binary.LittleEndian
	if t.BigEndian {
		order = binary.BigEndian
	}
	var text strings.Builder
	for character := range slices.Chunk(element, runeBytes) {
		text.WriteRune(rune(order.Uint32(character)))
	}
	return strings.TrimRight(text.String(), "\x00")
}

// AppendNumber encodes a value as Float32, Float64, Uint8, Int32 or Int64.
func (t Type) AppendNumber(raw []byte, value float64) []byte {
	switch t {
	case Float32:
		return binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(value)))
	case Uint8:
		return append(raw, uint8(value))
	case Int32:
		return binary.LittleEndian.AppendUint32(raw, uint32(int32(value)))
	case Int64:
		return binary.LittleEndian.AppendUint64(raw, uint64(int64(value)))
	default:
		return binary.LittleEndian.AppendUint64(raw, math.Float64bits(value))
	}
}

// AppendText encodes text that fits a [Unicode] type.
func (t Type) AppendText(raw []byte, text string) []byte {
	end := len(raw) + t.Size
	for _, character := range text {
		raw = binary.LittleEndian.AppendUint32(raw, uint32(character))
	}
	return append(raw, make([]byte, end-len(raw))...)
}
