package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/source/raw"
)

// The library decodes whatever number of values a page's data claims. So each function here
// first holds those claims to the number in the page's header, and to the bytes that there are.

var errShort = errors.New("a page holds fewer values than it claims")

// readHybrid decodes n numbers from runs and bit-packed groups, into the memory of to.
func readHybrid(to []uint32, data []byte, width, n int) ([]uint32, error) {
	const spare = 1 << 16 // writers round the last groups up
	end, total := 0, 0
	for total < n {
		header, used := binary.Uvarint(data[min(end, len(data)):])
		count, size := int(min(header>>1, maxPageValues)), (width+7)/8
		if header&1 != 0 {
			count, size = 8*count, count*width
		}
		end, total = end+used+size, total+count
		missingBits := 8 * (end - len(data))
		if used <= 0 || count == 0 || total > n+spare || header>>1 > maxPageValues || missingBits > max(0, total-n)*width {
			return to, errShort
		}
	}
	if end > len(data) { // some writers leave the rounding out
		data = append(slices.Clip(data), make([]byte, end-len(data))...)
	}
	numbers, err := (&rle.Encoding{BitWidth: width}).DecodeInt32(as[int32](slices.Grow(to[:0], total)), data[:end])
	if err != nil {
		return to, err
	}
	return as[uint32](numbers)[:n], nil
}

// as views whole numbers as those of the other sign, and keeps their spare room.
func as[To, From int32 | uint32](from []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), cap(from))[:len(from)]
}

// withLength cuts off data that starts with its length in four bytes.
func withLength(data []byte) (part, rest []byte, err error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// readDeltas reads n numbers in DELTA_BINARY_PACKED.
func readDeltas(data []byte, n int) (numbers []int64, rest []byte, err error) {
	rest = data
	next := func() uint64 {
		value, used := binary.Uvarint(rest)
		rest = rest[max(0, used):]
		return value
	}
	const largestBlock = 1 << 16
	block, parts, total, _ := next(), next(), next(), next()
	if total != uint64(n) || block > largestBlock || parts == 0 || parts > block {
		return nil, nil, errShort
	}
	for left, each := n-1, int(block/parts); left > 0; {
		if next(); len(rest) < int(parts) {
			return nil, nil, errShort
		}
		widths := rest[:parts]
		for rest = rest[parts:]; len(widths) > 0 && left > 0; widths, left = widths[1:], left-each {
			if width := int(widths[0]); width > 64 || (min(each, left)*width+7)/8 > len(rest) {
				return nil, nil, errShort
			}
			rest = rest[min(len(rest), each*int(widths[0])/8):]
		}
	}
	numbers, err = new(delta.BinaryPackedEncoding).DecodeInt64(nil, data)
	return numbers, rest, err
}

// readValues decodes n values that do not come from a dictionary.
func (t *valueType) readValues(v *raw.Values, data []byte, encoding format.Encoding, n int) (err error) {
	switch {
	case n == 0:
		v.Reset(0)
		return nil
	case encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray:
		return t.readDeltaStrings(v, data, encoding == format.DeltaByteArray, n)
	case encoding == format.Plain && t.size == 0:
		return t.readStrings(v, data, n)
	case encoding == format.DeltaBinaryPacked && (t.physical == format.Int32 || t.physical == format.Int64):
		var numbers []int64
		numbers, _, err = readDeltas(data, n)
		data = nil
		for i, number := range numbers {
			data = binary.LittleEndian.AppendUint64(data, uint64(number))[:(i+1)*t.size]
		}
	case encoding == format.ByteStreamSplit && t.size > 0 && len(data) == n*t.size:
		data, err = new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(nil, data, t.size)
	case encoding != format.Plain:
		err = fmt.Errorf("the encoding %d does not suit its type and size, or is not known", encoding)
	}
	if err != nil {
		return err
	}
	if len(data)/t.size < n {
		return errShort
	}
	v.Reset(n)
	t.readFixed(v, data[:n*t.size])
	return nil
}

// readBooleans gives the places of n values in [columnar.Booleans].
func readBooleans(to []uint32, data []byte, encoding format.Encoding, n int) (_ []uint32, err error) {
	if encoding == format.Plain {
		data = append(binary.AppendUvarint(nil, uint64((n+7)/8)<<1|1), data...) // which makes it one packed group
	} else if data, _, err = withLength(data); err != nil {
		return to, err
	}
	return readHybrid(to, data, 1, n)
}

func (t *valueType) readStrings(v *raw.Values, data []byte, n int) error {
	if len(data)/4 < n {
		return errShort
	}
	v.Reset(n)
	v.Text = slices.Grow(v.Text, len(data)-4*n)
	for i := range n {
		text, rest, err := withLength(data)
		if err != nil || len(v.Text) > maxPageBytes {
			return errShort
		}
		t.SetBytes(v, i, text)
		data = rest
	}
	return nil
}

// readDeltaStrings reads lengths and then bytes. Before those may come how much each shares with the last.
func (t *valueType) readDeltaStrings(v *raw.Values, data []byte, prefixed bool, n int) (err error) {
	var shared []int64
	if prefixed {
		if shared, data, err = readDeltas(data, n); err != nil {
			return err
		}
	}
	lengths, data, err := readDeltas(data, n)
	if err != nil {
		return err
	}
	v.Reset(n)
	var text []byte
	for i, length := range lengths {
		own, kept := int(int32(length)), 0
		if prefixed {
			kept = int(int32(shared[i]))
		}
		if own < 0 || own > len(data) || kept < 0 || kept > len(text) || len(v.Text) > maxPageBytes {
			return errShort
		}
		text, data = append(text[:kept], data[:own]...), data[own:]
		t.SetBytes(v, i, text)
	}
	return nil
}

// isOneRun reports whether hybrid data starts with n repeats of a one-byte value.
func isOneRun(data []byte, n int, value uint32) bool {
	header, used := binary.Uvarint(data)
	return used > 0 && used < len(data) && header == uint64(n)<<1 && uint32(data[used]) == value
}
