package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// addMoments holds a column's four sums in one register. The columns follow one another,
// or if scattered an index names them.
func addMoments(name string, scattered bool) {
	const notEqual, momentsBytes = 4, 32
	TEXT(name+"AVX2", NOSPLIT, "func(columns *Moments, x *float32, index *uint32, n int)")
	Pragma("noescape")
	columns, from, index, n := pointer("columns"), pointer("x"), pointer("index"), pointer("n")
	i, zero, one, sign := GP64(), YMM(), YMM(), YMM()
	XORQ(i, i)
	VXORPD(zero, zero, zero)
	VMOVUPD(constant(1), one)
	VMOVUPD(constant(math.Copysign(0, -1)), sign)
	Label("loop")
	column := Mem{Base: columns}
	if scattered {
		place := GP64()
		MOVL(Mem{Base: index, Index: i, Scale: 4}, place.As32())
		SHLQ(U8(5), place)
		column = column.Idx(place, 1)
	}
	x, terms, square, sums, larger := YMM(), YMM(), YMM(), YMM(), YMM()
	VBROADCASTSS(Mem{Base: from, Index: i, Scale: 4}, x.AsX())
	VCVTPS2PD(x.AsX(), x)
	VCMPPD(U8(notEqual), zero, x, terms)
	VANDPD(one, terms, terms)
	VMULPD(x, x, square)
	VBLENDPD(U8(0b0010), x, terms, terms)
	VBLENDPD(U8(0b0100), square, terms, terms)
	VMOVUPD(column, sums)
	VADDPD(sums, terms, terms)
	VANDNPD(x, sign, x)
	VPCMPGTQ(sums, x, larger)
	VBLENDVPD(larger, x, sums, sums)
	VBLENDPD(U8(0b1000), sums, terms, terms)
	VMOVUPD(terms, column)
	if !scattered {
		ADDQ(U8(momentsBytes), columns)
	}
	INCQ(i)
	CMPQ(i, n)
	JL(LabelRef("loop"))
	VZEROUPPER()
	RET()
}

func magnitudeRange() {
	TEXT("magnitudeRangeAVX2", NOSPLIT, "func(x *float32, n int) (least, most uint32)")
	Pragma("noescape")
	from, least, most, unsigned := pointer("x"), YMM(), YMM(), YMM()
	VPCMPEQD(least, least, least)
	VPSRLD(U8(1), least, unsigned)
	VPXOR(most, most, most)
	eachVector(tier{lanes: padding}, func(at offset) {
		x := YMM()
		VPAND(at.row(from), unsigned, x)
		VPMINUD(x, least, least)
		VPMAXUD(x, most, most)
	})
	for k, fold := range []func(...Op){VPMINUD, VPMAXUD} {
		all, other, result := []Op{least.AsX(), most.AsX()}[k], XMM(), GP32()
		VEXTRACTI128(U8(1), []Op{least, most}[k], other)
		fold(other, all, all)
		for _, swap := range []U8{0b01001110, 0b10110001} {
			VPSHUFD(swap, all, other)
			fold(other, all, all)
		}
		VMOVD(all, result)
		Store(result, ReturnIndex(k))
	}
	VZEROUPPER()
	RET()
}
