// Package pages allocates large arrays on huge pages.
//
// Rows are visited in random order, so with 4 KiB pages nearly every step would
// miss the TLB.
package pages

import "unsafe"

// HugeSize is the size of a huge page on x86-64, in bytes.
const HugeSize = 2 << 20

const cacheLine = 64

type number interface {
	byte | uint32 | float32 | float64
}

// Make returns n zeros that start on a cache line, and on a huge page if they
// fill one. They are ordinary garbage-collected memory.
func Make[T number](n int) []T {
	size := int(unsafe.Sizeof(T(0)))
	alignment := cacheLine
	if n*size >= HugeSize {
		alignment = HugeSize
	}
	block := make([]T, n+alignment/size)
	skip := int(-uintptr(unsafe.Pointer(&block[0]))&uintptr(alignment-1)) / size
	block = block[skip : skip+n : skip+n]
	if alignment == HugeSize {
		adviseHuge(Bytes(block))
	}
	return block
}

// Bytes views numbers as their bytes in the machine's order.
func Bytes[T number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// View is the inverse of [Bytes]. The bytes must be aligned for T.
func View[T number](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}
