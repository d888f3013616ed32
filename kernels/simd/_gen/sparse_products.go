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

func sparseDots(p entryForm) {
	TEXT("sparseDot"+p.String(), NOSPLIT, "func(v *float64, x *byte, n int, after *byte, afterN int, later *byte, laterBytes int) float64")
	Pragma("noescape")
	v := pointer("v")
	fetchAhead(p, v)
	dots := zeroXMMs()
	eachEntry("dot", p, pointer("x"), pointer("n"), func(k int, pairAt reg.Register, value entryValue) {
		VFMADD231SD(featureAt(v, pairAt), value.doubles(), dots[k])
	})
	VADDSD(dots[1], dots[0], dots[0])
	VADDSD(dots[3], dots[2], dots[2])
	VADDSD(dots[2], dots[0], dots[0])
	Store(dots[0], ReturnIndex(0))
	RET()
}

func sparseAddRows(p entryForm) {
	TEXT("sparseAdd"+p.String(), NOSPLIT, "func(v *float64, x *byte, n int, after *byte, afterN int, later *byte, laterBytes int, factor float64)")
	Pragma("noescape")
	v, factor := pointer("v"), Load(Param("factor"), XMM())
	fetchAhead(p, v)
	eachEntry("add", p, pointer("x"), pointer("n"), func(_ int, pairAt reg.Register, value entryValue) {
		sum := value.doubles()
		VFMADD213SD(featureAt(v, pairAt), factor, sum)
		VMOVSD(sum, featureAt(v, pairAt))
	})
	RET()
}

func sparseQuadraticStep(p entryForm) {
	TEXT("sparseQuadraticStep"+p.String(), NOSPLIT, "func(cells *[4]float32, x *byte, n int, next *byte, nextN int, after *byte, afterN int, "+
		"later *byte, laterBytes int, soon *byte, factor float32) (onV, onG float32)")
	Pragma("noescape")
	cells := pointer("cells")
	cellAt := func(pairAt reg.Register) Mem { return Mem{Base: cells, Index: pairAt, Scale: 8} }
	PREFETCHT1(Mem{Base: pointer("soon")})
	prefetchBytes(pointer("later"), pointer("laterBytes"))
	eachEntry("fetch", p, pointer("after"), pointer("afterN"), func(_ int, pairAt reg.Register, _ entryValue) { PREFETCHT0(cellAt(pairAt)) })
	factor := Load(Param("factor"), XMM()) // the other lanes are zero
	eachEntry("update", p, pointer("x"), pointer("n"), func(_ int, pairAt reg.Register, value entryValue) {
		Comment("V and G are stored together, since a load that is wider than the store before it stalls.")
		pair, change := XMM(), XMM()
		VMOVSD(cellAt(pairAt), pair)
		VMULSS(cellAt(pairAt).Offset(8), factor, change)
		VFMADD231PS(value.singles(), change, pair)
		VMOVSD(pair, cellAt(pairAt))
	})
	dots := zeroXMMs()
	eachEntry("dot", p, pointer("next"), pointer("nextN"), func(k int, pairAt reg.Register, value entryValue) {
		pair := XMM()
		VMOVSD(cellAt(pairAt), pair)
		VFMADD231PS(value.singles(), pair, dots[k])
	})
	VADDPS(dots[1], dots[0], dots[0])
	VADDPS(dots[3], dots[2], dots[2])
	VADDPS(dots[2], dots[0], dots[0])
	VMOVSHDUP(dots[0], dots[1])
	Store(dots[0], ReturnIndex(0))
	Store(dots[1], ReturnIndex(1))
	RET()
}
