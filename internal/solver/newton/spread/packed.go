package spread

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// A packed vector leaves out its zeros, which on wide sparse data are most of it: the
// features that no row has, or no row of one rank. It is the other values, and then a
// mask of 16 bits for each 16 places.

// packedBytes is the most that n values can take, with room to write one past them.
func packedBytes[T simd.Float](n int) int { return (n+1)*int(unsafe.Sizeof(T(0))) + n/8 + 8 }

// pack returns the packed values, in memory that it takes from *buffer. Their number is a multiple of 16.
func pack[T simd.Float](buffer *[]byte, values []T) []byte {
	if len(*buffer) < packedBytes[T](len(values)) {
		*buffer = pages.Make[byte](packedBytes[T](len(values)))
	}
	kept, masks, n := pages.View[T](*buffer), (*buffer)[len(*buffer)-len(values)/8:], 0
	for first := 0; first < len(values); first += matrix.Alignment {
		mask := uint16(0)
		for i, value := range (*[matrix.Alignment]T)(values[first:]) { // no branch, since zeros cannot be predicted
			present := 0
			if value != 0 {
				present = 1
			}
			kept[n], n, mask = value, n+present, mask|uint16(present)<<i
		}
		binary.LittleEndian.PutUint16(masks[first/8:], mask)
	}
	end := len(pages.Bytes(kept[:n]))
	return (*buffer)[:end+copy((*buffer)[end:], masks)]
}

// addPacked adds packed values of type T to a vector of their length.
func addPacked[T, Sum simd.Float](sums []Sum, packed []byte) {
	values, masks, n := pages.View[T](packed), packed[len(packed)-len(sums)/8:], 0
	for first := 0; first < len(sums); first += matrix.Alignment {
		for mask := binary.LittleEndian.Uint16(masks[first/8:]); mask != 0; mask &= mask - 1 {
			sums[first+bits.TrailingZeros16(mask)] += Sum(values[n])
			n++
		}
	}
}

// addPackedParts is addParts between hosts.
func addPackedParts[T simd.Float](l *Layout, own []float64, whole []T) {
	send := make([][]byte, l.comm.Size())
	for rank := range send {
		if first, end := l.bounds(rank); rank != l.comm.Rank() {
			send[rank] = pack(&l.packed[rank], whole[first:end])
		}
	}
	l.comm.Alltoall(send, l.received)
	for rank, data := range l.received {
		if rank != l.comm.Rank() {
			addPacked[T](own, data)
		}
	}
}

// gatherPacked is Gather between hosts.
func gatherPacked[T simd.Float](l *Layout, whole []T) {
	l.comm.Alltoall(l.toOthers(pack(&l.packed[l.comm.Rank()], Own(l, whole))), l.received)
	for rank, data := range l.received {
		if first, end := l.bounds(rank); rank != l.comm.Rank() {
			clear(whole[first:end])
			addPacked[T](whole[first:end], data)
		}
	}
}
