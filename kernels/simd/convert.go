package simd

import (
	"cmp"
	"unsafe"
)

// Fastest serves where every tier gives the same bits.
var Fastest = cmp.Or(AVX512, AVX2, Portable)

// Convert copies numbers to another precision.
func Convert[To, From Float](to []To, from []From) {
	to, whole := to[:len(from)], len(from)&^(Padding-1)
	switch {
	case whole == 0:
	case unsafe.Sizeof(To(0)) == unsafe.Sizeof(From(0)):
		whole = copy(to, unsafe.Slice((*To)(unsafe.Pointer(&from[0])), len(from)))
	case unsafe.Sizeof(To(0)) == 8:
		Fastest.Widen((*float64)(unsafe.Pointer(&to[0])), (*float32)(unsafe.Pointer(&from[0])), whole)
	default:
		Fastest.Narrow((*float32)(unsafe.Pointer(&to[0])), (*float64)(unsafe.Pointer(&from[0])), whole)
	}
	for i := whole; i < len(from); i++ {
		to[i] = To(from[i])
	}
}

// CountZeros counts the zeros of either sign, and those of them that are negative.
func CountZeros(x []float32) (zeros, negative int) {
	whole := len(x) &^ (Padding - 1)
	if whole > 0 {
		zeros, negative = Fastest.CountZeros(&x[0], whole)
	}
	lastZeros, lastNegative := countZeros(unsafe.SliceData(x[whole:]), len(x)-whole)
	return zeros + lastZeros, negative + lastNegative
}
