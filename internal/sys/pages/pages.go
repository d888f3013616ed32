// Package pages allocates large arrays on huge pages, and lends them to MPI.
//
// Rows are visited in random order, so with 4 KiB pages nearly every step would
// miss the TLB.
package pages

import "unsafe"

// HugeSize is the size of a huge page on x86-64, in bytes.
const HugeSize = 2 << 20

const cacheLine = 64

type number interface {
	byte | uint32 | uint64 | float32 | float64
}

// Make returns n zeros that start on a cache line, and on a huge page if they
// fill one. They are garbage-collected. Large ones share no page with anything
// else, so that [Lend] can offer them to MPI.
func Make[T number](n int) []T {
	size := int(unsafe.Sizeof(T(0)))
	bytes, alignment := n*size, cacheLine
	if bytes >= smallestLoan {
		bytes, alignment = (bytes+pageSize-1)&^(pageSize-1), pageSize
	}
	if n*size >= HugeSize {
		alignment = HugeSize
	}
	whole := make([]T, (bytes+alignment)/size)
	skip := int(-uintptr(unsafe.Pointer(&whole[0])) & uintptr(alignment-1))
	if alignment > cacheLine {
		register(&Bytes(whole)[0], skip, bytes)
	}
	values := whole[skip/size:][:n:n]
	if alignment == HugeSize {
		adviseHuge(Bytes(values))
		dropPages(Bytes(values)[:n*size&^(HugeSize-1)])
	}
	return values
}

// Bytes views numbers as their bytes in the machine's order.
func Bytes[T number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// View is the inverse of [Bytes]. The bytes must be aligned for T.
func View[T number](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}
