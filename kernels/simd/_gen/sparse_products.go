package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// featureAt is a feature's 8 bytes: one float64, or two float32s.
func featureAt(vector, pairAt reg.Register) Mem { return Mem{Base: vector, Index: pairAt, Scale: 4} }

// fetchAhead prefetches the bytes of the later row, and the features of the row after this one.
func fetchAhead(p entryForm, vector reg.Register) {
	prefetchBytes(pointer("later"), pointer("laterBytes"))
	eachEntry("fetch", p, pointer("after"), pointer("afterN"), func(_ int, pairAt reg.Register, _ entryValue) {
		PREFETCHT0(featureAt(vector, pairAt))
	})
}

func zeroXMMs() (sums [unroll]reg.VecVirtual) {
	for k := range sums {
		sums[k] = XMM()
		VXORPD(sums[k], sums[k], sums[k])
	}
	return sums
}

func totalOf(sums [unroll]reg.VecVirtual) reg.Register {
	VADDSD(sums[1], sums[0], sums[0])
	VADDSD(sums[3], sums[2], sums[2])
	VADDSD(sums[2], sums[0], sums[0])
	return sums[0]
}

func sparseDots(p entryForm) {
	TEXT("sparseDot"+p.String(), NOSPLIT, "func(v *float64, x *byte, n int, after *byte, afterN int, later *byte, laterBytes int) float64")
	Pragma("noescape")
	v := pointer("v")
	fetchAhead(p, v)
	dots := zeroXMMs()
	eachEntry("dot", p, pointer("x"), pointer("n"), func(k int, pairAt reg.Register, value entryValue) {
		value.addProduct(featureAt(v, pairAt), dots[k], false)
	})
	Store(totalOf(dots), ReturnIndex(0))
	RET()
}

func sparseAddRows(p entryForm) {
	TEXT("sparseAdd"+p.String(), NOSPLIT, "func(v *float64, x *byte, n int, after *byte, afterN int, later *byte, laterBytes int, factor float64)")
	Pragma("noescape")
	v, factor := pointer("v"), Load(Param("factor"), XMM())
	fetchAhead(p, v)
	eachEntry("add", p, pointer("x"), pointer("n"), func(_ int, pairAt reg.Register, value entryValue) {
		value.addTo(featureAt(v, pairAt), factor, false)
	})
	RET()
}
