package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// sparseStep needs AVX2 and FMA only: a weight and its running sum fill one
// 128-bit register, and gathers are no faster than single loads.
func sparseStep(p entryForm) {
	TEXT("sparseStep"+p.String(), NOSPLIT,
		"func(pairs *float64, x *byte, n int, next *byte, nextN int, after *byte, afterN int, later *byte, laterBytes int, soon *byte, r, q float64) float64")
	Pragma("noescape")
	pairs := pointer("pairs")
	PREFETCHT0(Mem{Base: pointer("soon")})
	prefetchBytes(pointer("later"), pointer("laterBytes"))

	rq := XMM()
	VUNPCKLPD(Load(Param("q"), XMM()), Load(Param("r"), XMM()), rq)
	eachEntry("update", p, pointer("x"), pointer("n"), func(_ int, pairAt reg.Register, stored entryValue) {
		value := stored.doubles()
		pair := Mem{Base: pairs, Index: pairAt, Scale: 8}
		Comment("(v, u)[index] += value*(r, q)")
		VFMADD213PD(pair, rq, value)
		VMOVUPD(value, pair)
	})

	dots := zeroXMMs()
	eachEntry("dot", p, pointer("next"), pointer("nextN"), func(k int, pairAt reg.Register, value entryValue) {
		Comment("dot += value*v[index]")
		VFMADD231SD(Mem{Base: pairs, Index: pairAt, Scale: 8}, value.doubles(), dots[k])
	})
	VADDSD(dots[1], dots[0], dots[0])
	VADDSD(dots[3], dots[2], dots[2])
	VADDSD(dots[2], dots[0], dots[0])
	Store(dots[0], ReturnIndex(0))
	Comment("These arrive while the caller waits for the slope.")
	eachEntry("fetch", p, pointer("after"), pointer("afterN"), func(_ int, pairAt reg.Register, _ entryValue) {
		PREFETCHT0(Mem{Base: pairs, Index: pairAt, Scale: 8})
	})
	RET()
}
