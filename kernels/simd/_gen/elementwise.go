package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// constants holds each constant once, repeated to fill the widest register.
var constants = map[uint64]Mem{}

func constant(value float64) Mem {
	bits := math.Float64bits(value)
	if _, known := constants[bits]; !known {
		constants[bits] = GLOBL(fmt.Sprintf("x%016x", bits), RODATA|NOPTR)
		for lane := range 8 {
			DATA(8*lane, U64(bits))
		}
	}
	return constants[bits]
}

// eachVector runs body on n numbers, two registers at a time on AVX2 so that n is
// a multiple of 8 on both tiers.
func eachVector(t tier, body func(at offset)) { eachVectorAs("loop", t, body) }

func eachVectorAs(label string, t tier, body func(at offset)) {
	i, n := GP64(), pointer("n")
	XORQ(i, i)
	Label(label)
	for ahead := 0; ahead < padding; ahead += t.lanes {
		body(offset{i, ahead, 4})
	}
	ADDQ(U8(padding), i)
	CMPQ(i, n)
	JL(LabelRef(label))
}

// polynomial evaluates the even and the odd powers side by side, which halves the latency.
func polynomial(t tier, x reg.VecVirtual, terms int, coefficient func(power int) float64) reg.VecVirtual {
	square, halves := t.vector(), [2]reg.VecVirtual{t.vector(), t.vector()}
	VMULPD(x, x, square)
	for power := terms - 1; power >= 0; power-- {
		if power >= terms-2 {
			VMOVUPD(constant(coefficient(power)), halves[power%2])
		} else {
			VFMADD213PD(constant(coefficient(power)), square, halves[power%2])
		}
	}
	VFMADD231PD(x, halves[1], halves[0])
	return halves[0]
}

// expOfNegative returns exp(max(x, -700)) for x <= 0. It destroys x.
func expOfNegative(t tier, x reg.VecVirtual) reg.VecVirtual {
	// Adding the rounder leaves the nearest integer, plus the exponent's bias, in the low bits.
	const rounder, ln2High = 3<<51 + 1023, 0.693147180369123816490
	rounded, k := t.vector(), t.vector()
	VMOVUPD(constant(-700), k)
	VMAXPD(x, k, x) // in this order a NaN stays one
	VMOVUPD(constant(rounder), rounded)
	VFMADD231PD(constant(math.Log2E), x, rounded)
	VSUBPD(constant(rounder), rounded, k)
	VFNMADD231PD(constant(ln2High), k, x)
	VFNMADD231PD(constant(math.Ln2-ln2High), k, x)
	result := polynomial(t, x, 14, func(power int) float64 { return 1 / math.Gamma(float64(power+1)) })
	VPSLLQ(U8(52), rounded, rounded)
	VMULPD(rounded, result, result)
	return result
}

func exponentials(t tier) {
	TEXT("exponentials"+t.name, NOSPLIT, "func(dst, x, top, sum *float64, n int)")
	Pragma("noescape")
	dst, from, top, sum := pointer("dst"), pointer("x"), pointer("top"), pointer("sum")
	eachVector(t, func(at offset) {
		x := t.vector()
		VMOVUPD(at.model(from), x)
		VSUBPD(at.model(top), x, x)
		e := expOfNegative(t, x)
		VMOVUPD(e, at.model(dst))
		VADDPD(at.model(sum), e, e)
		VMOVUPD(e, at.model(sum))
	})
	VZEROUPPER()
	RET()
}

func logistic(t tier) {
	TEXT("logistic"+t.name, NOSPLIT, "func(slope, curvature, score, label, weight *float64, n int) float64")
	Pragma("noescape")
	slope, curvature, score, label, weight := pointer("slope"), pointer("curvature"), pointer("score"), pointer("label"), pointer("weight")
	total := zeros(t, 1)[0]
	eachVector(t, func(at offset) {
		margin, x, w := t.vector(), t.vector(), t.vector()
		VMOVUPD(at.model(score), margin)
		VMULPD(at.model(label), margin, margin)
		VORPD(constant(math.Copysign(0, -1)), margin, x)
		e := expOfNegative(t, x)

		Comment("One division gives both p = 1/(1+e) and s = e/(2+e).")
		onePlus, twoPlus, p, s := t.vector(), t.vector(), t.vector(), t.vector()
		VADDPD(constant(1), e, onePlus)
		VADDPD(constant(2), e, twoPlus)
		VMULPD(onePlus, twoPlus, s)
		VMOVUPD(constant(1), p)
		VDIVPD(s, p, p)
		VMULPD(onePlus, p, s)
		VMULPD(e, s, s)
		VMULPD(twoPlus, p, p)

		Comment("curvature = weight*e*p*p; slope = -weight*label*p, times e if the margin is positive")
		VMOVUPD(at.model(weight), w)
		VMULPD(w, p, onePlus)
		VMULPD(e, onePlus, twoPlus)
		VMULPD(twoPlus, p, p)
		VMOVUPD(p, at.model(curvature))
		blendBySign(t, margin, onePlus, twoPlus, p)
		VMULPD(at.model(label), p, p)
		VXORPD(constant(math.Copysign(0, -1)), p, p)
		VMOVUPD(p, at.model(slope))

		Comment("loss = log(1+e) - min(margin, 0), and log(1+e) = 2 atanh(s) with s at most 1/3")
		VMAXPD(constant(1e-50), s, x) // keeps the powers of s from becoming denormal, which is slow
		VMULPD(x, x, x)
		series := polynomial(t, x, 16, func(power int) float64 { return 2 / float64(2*power+1) })
		VMINPD(constant(0), margin, margin)
		VFMSUB231PD(s, series, margin)
		VFMADD231PD(w, margin, total)
	})
	sum := laneSums(t, total, total)
	VZEROUPPER()
	Store(sum, ReturnIndex(0))
	RET()
}

// unitLogistic has two loops, whose shorter chains of instructions overlap more than one's would.
func unitLogistic(t tier) {
	TEXT("unitLogistic"+t.name, NOSPLIT, "func(slope, curvature, score, label, weight *float64, n int) (linear, excess float64)")
	Pragma("noescape")
	slope, curvature, score, label, weight := pointer("slope"), pointer("curvature"), pointer("score"), pointer("label"), pointer("weight")
	sums, sign := zeros(t, 3), constant(math.Copysign(0, -1))
	linear, excess := sums[0], sums[1:]
	eachVectorAs("exponentials", t, func(at offset) {
		margin, x := t.vector(), t.vector()
		VMOVUPD(at.model(score), margin)
		VMULPD(at.model(label), margin, margin)
		VMOVUPD(margin, at.model(slope))
		VORPD(sign, margin, x)
		VMINPD(constant(0), margin, margin)
		VFNMADD231PD(at.model(weight), margin, linear)
		VMOVUPD(expOfNegative(t, x), at.model(curvature))
	})
	eachVectorAs("derivatives", t, func(at offset) {
		e, p, w, margin, sum := t.vector(), t.vector(), t.vector(), t.vector(), excess[at.ahead/t.lanes]
		VMOVUPD(at.model(curvature), e)
		VADDPD(constant(1), e, w)
		VMOVUPD(constant(1), p)
		VDIVPD(w, p, p)
		VMULPD(at.model(weight), e, e)
		VADDPD(constant(1), sum, w)
		VFMADD231PD(w, e, sum)
		Comment("curvature = weight*e*p*p; slope = -weight*label*p, times e if the margin is positive")
		VMULPD(at.model(weight), p, w)
		VMULPD(e, p, e)
		VMULPD(e, p, p)
		VMOVUPD(p, at.model(curvature))
		VMOVUPD(at.model(slope), margin)
		blendBySign(t, margin, w, e, p)
		VMULPD(at.model(label), p, p)
		VXORPD(sign, p, p)
		VMOVUPD(p, at.model(slope))
	})
	Comment("(1+a)(1+b) - 1 = a + b + ab, over the lanes")
	join := func(a, b reg.Register) {
		VFMADD213PD(a, b, a)
		VADDPD(b, a, a)
	}
	all, other := excess[0], excess[1]
	join(all, other)
	if t.lanes == 8 {
		VEXTRACTF64X4(U8(1), all, other.AsY())
		join(all.AsY(), other.AsY())
	}
	VEXTRACTF128(U8(1), all.AsY(), other.AsX())
	join(all.AsX(), other.AsX())
	VUNPCKHPD(all.AsX(), all.AsX(), other.AsX())
	join(all.AsX(), other.AsX())
	total := laneSums(t, linear, linear)
	VZEROUPPER()
	Store(total, ReturnIndex(0))
	Store(all.AsX(), ReturnIndex(1))
	RET()
}

// blendBySign sets each lane of to from one of two vectors, by the sign of x.
func blendBySign(t tier, x, ifNegative, otherwise, to reg.Register) {
	if t.lanes == 8 {
		negative := K()
		VPMOVQ2M(x, negative)
		VBLENDMPD(ifNegative, otherwise, negative, to)
	} else {
		VBLENDVPD(x, ifNegative, otherwise, to)
	}
}

func addProducts(t tier) {
	TEXT("addProducts"+t.name, NOSPLIT, "func(dst, a *float64, b *float32, n int)")
	Pragma("noescape")
	dst, a, b := pointer("dst"), pointer("a"), pointer("b")
	eachVector(t, func(at offset) {
		sum := t.vector()
		VMOVUPD(at.model(dst), sum)
		VFMADD231PD(at.model(a), widen(t, 4, at.row(b)), sum)
		VMOVUPD(sum, at.model(dst))
	})
	VZEROUPPER()
	RET()
}

func scaleDifferences(t tier) {
	TEXT("scaleDifferences"+t.name, NOSPLIT, "func(dst, a *float64, b *float32, c *float64, n int)")
	Pragma("noescape")
	dst, a, b, c := pointer("dst"), pointer("a"), pointer("b"), pointer("c")
	eachVector(t, func(at offset) {
		x := widen(t, 4, at.row(b))
		VSUBPD(at.model(c), x, x)
		VMULPD(at.model(a), x, x)
		VMOVUPD(x, at.model(dst))
	})
	VZEROUPPER()
	RET()
}

func maxima(t tier) {
	TEXT("maxima"+t.name, NOSPLIT, "func(top, x *float64, n int)")
	Pragma("noescape")
	top, from := pointer("top"), pointer("x")
	eachVector(t, func(at offset) {
		x := t.vector()
		VMOVUPD(at.model(top), x)
		VMAXPD(at.model(from), x, x)
		VMOVUPD(x, at.model(top))
	})
	VZEROUPPER()
	RET()
}

func conversions(t tier) {
	TEXT("widen"+t.name, NOSPLIT, "func(dst *float64, x *float32, n int)")
	Pragma("noescape")
	dst, from := pointer("dst"), pointer("x")
	eachVector(t, func(at offset) { VMOVUPD(widen(t, 4, at.row(from)), at.model(dst)) })
	VZEROUPPER()
	RET()

	TEXT("narrow"+t.name, NOSPLIT, "func(dst *float32, x *float64, n int)")
	Pragma("noescape")
	dst, from = pointer("dst"), pointer("x")
	eachVector(t, func(at offset) {
		if t.lanes == 8 {
			x := YMM()
			VCVTPD2PS(at.model(from), x)
			VMOVUPS(x, at.row(dst))
		} else {
			x := XMM()
			VCVTPD2PSY(at.model(from), x)
			VMOVUPS(x, at.row(dst))
		}
	})
	VZEROUPPER()
	RET()
}

func countZeros() {
	TEXT("countZerosAVX2", NOSPLIT, "func(x *float32, n int) (zeros, negative int)")
	Pragma("noescape")
	from, counts := pointer("x"), [2]reg.GPVirtual{GP64(), GP64()}
	XORQ(counts[0], counts[0])
	XORQ(counts[1], counts[1])
	eachVector(tier{lanes: padding}, func(at offset) {
		found := YMM()
		VXORPS(found, found, found)
		VCMPPS(U8(0), at.row(from), found, found)
		for _, count := range counts { // first the signs of the comparison, and then of the zeros themselves
			signs := GP64()
			VMOVMSKPS(found, signs.As32())
			POPCNTL(signs.As32(), signs.As32())
			ADDQ(signs, count)
			VANDPS(at.row(from), found, found)
		}
	})
	VZEROUPPER()
	Store(counts[0], ReturnIndex(0))
	Store(counts[1], ReturnIndex(1))
	RET()
}
