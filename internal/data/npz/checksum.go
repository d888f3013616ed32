package npz

import (
	"archive/zip"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"strings"
)

// Sum is what a stretch of a member adds to its CRC-32. That is linear, so the sums of all the
// stretches make the whole one by exclusive or, in any order.
type Sum struct {
	Member      string
	Part, Whole uint32
}

// Sums reads the stretch from the share first/of to end/of of each member that is not compressed.
// The others are verified as they are inflated.
func (a *Archive) Sums(first, end, of int64) (sums []Sum, err error) {
	buffer := make([]byte, 256<<10)
	for _, member := range a.zip.File {
		if member.Method != zip.Store {
			continue
		}
		offset, err := member.DataOffset()
		size := member.CompressedSize64
		if err != nil || offset > a.size || size > uint64(a.size-offset) {
			return nil, damaged(fmt.Errorf("%s claims %d bytes", member.Name, size))
		}
		place := func(share int64) int64 {
			high, low := bits.Mul64(size, uint64(share))
			at, _ := bits.Div64(high, low, uint64(of))
			return int64(at)
		}
		crc := crc32.NewIEEE()
		if _, err := io.CopyBuffer(crc, io.NewSectionReader(a.file, offset+place(first), place(end)-place(first)), buffer); err != nil {
			return nil, err
		}
		sums = append(sums, Sum{member.Name, followedBy(crc.Sum32(), int64(size)-place(end)), member.CRC32})
	}
	return sums, nil
}

// Verify checks the sums of all the stretches of an archive.
func Verify(sums []Sum) error {
	found := map[Sum]uint32{}
	for _, s := range sums {
		found[Sum{Member: s.Member, Whole: s.Whole}] ^= s.Part
	}
	for _, s := range sums {
		if found[Sum{Member: s.Member, Whole: s.Whole}] != s.Whole {
			return damaged(fmt.Errorf("the array %s fails its checksum; fetch or save it again", strings.TrimSuffix(s.Member, ".npy")))
		}
	}
	return nil
}

// followedBy multiplies a sum by x to the power of the bits in so many bytes.
func followedBy(sum uint32, bytes int64) uint32 {
	const xToThe8 = 1 << (31 - 8) // the highest bit stands for 1
	for power := uint32(xToThe8); bytes > 0; bytes, power = bytes>>1, multiply(power, power) {
		if bytes&1 != 0 {
			sum = multiply(sum, power)
		}
	}
	return sum
}

// multiply multiplies two polynomials, modulo that of the CRC.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^crc32.IEEE*(b&1) {
		product ^= b * (a >> 31)
	}
	return product
}
