package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

var errShort = errors.New("a page holds fewer values than it claims")

// bitsAt reads a field of up to 64 bits, whose lowest comes first. Past the end there are zeros.
func bitsAt(data []byte, bit, width int) uint64 {
	var window [9]byte
	copy(window[:], data[min(bit/8, len(data)):])
	return (binary.LittleEndian.Uint64(window[:])>>(bit%8) | uint64(window[8])<<(64-bit%8)) & (1<<width - 1)
}

// readHybrid appends n numbers from runs and bit-packed groups.
func readHybrid(to []uint32, data []byte, width, n int) ([]uint32, error) {
	if width > 32 {
		return to, fmt.Errorf("a page claims numbers of %d bits", width)
	}
	for n > 0 {
		header, used := binary.Uvarint(data)
		if used <= 0 || header>>1 > 1<<40 {
			return to, errShort
		}
		data = data[used:]
		count, size := int(header>>1), (width+7)/8
		packed := header&1 != 0
		if packed {
			count, size = 8*count, count*width
		}
		count = min(count, n)
		if packed && (count*width+7)/8 > len(data) || !packed && size > len(data) {
			return to, errShort
		}
		to = slices.Grow(to, count)[:len(to)+count]
		if run := to[len(to)-count:]; packed {
			unpack(run, data, width)
		} else {
			value := uint32(bitsAt(data, 0, width))
			for i := range run {
				run[i] = value
			}
		}
		data, n = data[min(size, len(data)):], n-count
	}
	return to, nil
}

func unpack(to []uint32, data []byte, width int) {
	mask := uint64(1)<<width - 1
	for i, bit := 0, 0; i < len(to); i, bit = i+1, bit+width {
		if at := bit >> 3; at+8 <= len(data) {
			to[i] = uint32(binary.LittleEndian.Uint64(data[at:]) >> (bit & 7) & mask)
		} else {
			to[i] = uint32(bitsAt(data, bit, width))
		}
	}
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
	next := func() uint64 {
		value, used := binary.Uvarint(data)
		if used <= 0 {
			err = errShort
		}
		data = data[max(0, used):]
		return value
	}
	signed := func() int64 {
		zigzag := next()
		return int64(zigzag>>1) ^ -int64(zigzag&1)
	}
	const largestBlock = 1 << 20
	block, parts, total, last := next(), next(), next(), signed()
	if err != nil || total != uint64(n) || block > largestBlock || parts == 0 || block/parts == 0 || block/parts%8 != 0 {
		return nil, nil, errShort
	}
	each := int(block / parts)
	for numbers = append(numbers, last); len(numbers) < n; {
		least := signed()
		if err != nil || len(data) < int(parts) {
			return nil, nil, errShort
		}
		widths := data[:parts]
		for data = data[parts:]; len(widths) > 0 && len(numbers) < n; widths = widths[1:] {
			width, count := int(widths[0]), min(each, n-len(numbers))
			if width > 64 || (count*width+7)/8 > len(data) {
				return nil, nil, errShort
			}
			for i := range count {
				last += least + int64(bitsAt(data, i*width, width))
				numbers = append(numbers, last)
			}
			data = data[min(len(data), each*width/8):]
		}
	}
	return numbers[:n], data, nil
}

// readValues decodes n values that do not come from a dictionary.
func (t *valueType) readValues(v *values, data []byte, encoding format.Encoding, n int) (err error) {
	switch {
	case n == 0:
		v.reset(0)
		return nil
	case encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray:
		return t.readDeltaStrings(v, data, encoding == format.DeltaByteArray, n)
	case encoding == format.Plain && t.size == 0:
		return t.readStrings(v, data, n)
	}
	if data, err = t.toPlain(data, encoding, n); err != nil {
		return err
	}
	if len(data)/t.size < n {
		return errShort
	}
	v.reset(n)
	t.readFixed(v, data)
	v.finish()
	return nil
}

// toPlain lays values of a fixed size side by side.
func (t *valueType) toPlain(data []byte, encoding format.Encoding, n int) (plain []byte, err error) {
	switch {
	case t.physical == format.Boolean && (encoding == format.Plain || encoding == format.RLE):
		var bits []uint32
		if encoding == format.Plain {
			data = append(binary.AppendUvarint(nil, uint64((n+7)/8)<<1|1), data...) // which makes it one packed group
		} else if data, _, err = withLength(data); err != nil {
			return nil, err
		}
		bits, err = readHybrid(nil, data, 1, n)
		for _, bit := range bits {
			plain = append(plain, byte(bit))
		}
		return plain, err
	case encoding == format.Plain:
		return data, nil
	case encoding == format.DeltaBinaryPacked && (t.physical == format.Int32 || t.physical == format.Int64):
		numbers, _, err := readDeltas(data, n)
		for i, number := range numbers {
			plain = binary.LittleEndian.AppendUint64(plain, uint64(number))[:(i+1)*t.size]
		}
		return plain, err
	case encoding == format.ByteStreamSplit && t.size > 0:
		if len(data) != n*t.size {
			return nil, errShort
		}
		plain = make([]byte, len(data))
		for k := range t.size {
			for i, b := range data[k*n:][:n] {
				plain[i*t.size+k] = b
			}
		}
		return plain, nil
	}
	return nil, fmt.Errorf("the encoding %d does not suit its type, or is not known", encoding)
}

func (t *valueType) readStrings(v *values, data []byte, n int) error {
	if len(data)/4 < n {
		return errShort
	}
	v.reset(n)
	for i := range n {
		text, rest, err := withLength(data)
		if err != nil {
			return err
		}
		t.setBytes(v, i, text)
		data = rest
	}
	v.finish()
	return nil
}

// readDeltaStrings reads lengths and then bytes. Before those may come how much each shares with the last.
func (t *valueType) readDeltaStrings(v *values, data []byte, prefixed bool, n int) (err error) {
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
	v.reset(n)
	var text []byte
	for i, length := range lengths {
		own, kept := int(int32(length)), 0
		if prefixed {
			kept = int(int32(shared[i]))
		}
		if own < 0 || own > len(data) || kept < 0 || kept > len(text) || len(v.text) > maxPageBytes {
			return errShort
		}
		text, data = append(text[:kept], data[:own]...), data[own:]
		t.setBytes(v, i, text)
	}
	v.finish()
	return nil
}

// isOneRun reports whether hybrid data starts with n repeats of a one-byte value.
func isOneRun(data []byte, n int, value uint32) bool {
	header, used := binary.Uvarint(data)
	return used > 0 && used < len(data) && header == uint64(n)<<1 && uint32(data[used]) == value
}
