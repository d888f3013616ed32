package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// singleSpan is the stretch of a float32 vector, and of a row, that one register covers.
type singleSpan struct {
	t     tier
	p     precision
	i     reg.Register
	ahead int
	// half is set for the last 8 values of a row, which fill half an AVX-512 register.
	half bool
}

func (s singleSpan) vector(base reg.Register) Mem {
	return Mem{Base: base, Index: s.i, Scale: 4, Disp: 4 * s.ahead}
}

// row loads a row's values as float32s. Lanes past a half span are zero.
func (s singleSpan) row(base reg.Register) reg.VecVirtual {
	at, x := offset{s.i, s.ahead, s.p}, s.t.vector()
	if s.p == 8 || s.half {
		VXORPS(x, x, x) // tells the allocator that the whole register is dead until here
	}
	switch {
	case s.p == 4 && s.half:
		VMOVUPS(at.row(base), x.AsY())
	case s.p == 4:
		VMOVUPS(at.row(base), x)
	case s.t.lanes == 4:
		high := XMM()
		VCVTPD2PSY(at.row(base), x.AsX())
		VCVTPD2PSY(at.row(base).Offset(32), high)
		VINSERTF128(U8(1), high, x, x)
	case s.half:
		VCVTPD2PS(at.row(base), x.AsY())
	default:
		high := YMM()
		VCVTPD2PS(at.row(base), x.AsY())
		VCVTPD2PS(at.row(base).Offset(64), high)
		VINSERTF32X8(U8(1), high, x, x)
	}
	return x
}

// singles loads a row's values, and scales them if they are whole numbers.
func (b blockPass) singles(at singleSpan, row reg.Register) reg.VecVirtual {
	if !b.p.whole() {
		return at.row(row)
	}
	return scaledSingles(offset{at.i, at.ahead, b.p}, row, b.centre, b.factor)
}

// sweepSingles is sweep for float32 arithmetic.
func sweepSingles(label string, t tier, p precision, prefetch func(at offset), body func(at singleSpan)) {
	i, end := GP64(), pointer("n")
	span := func(values int) {
		for ahead := 0; ahead < values; ahead += cacheLine / int(p) {
			prefetch(offset{i, ahead, p})
		}
		for ahead := 0; ahead < values; ahead += 2 * t.lanes {
			body(singleSpan{t, p, i, ahead, values < 2*t.lanes})
		}
		ADDQ(U8(values), i)
	}
	XORQ(i, i)
	SUBQ(U8(padding), end)
	JZ(LabelRef(label + "Last"))
	Label(label + "Pairs")
	span(2 * padding)
	CMPQ(i, end)
	JL(LabelRef(label + "Pairs"))
	JG(LabelRef(label + "Done"))
	Label(label + "Last")
	span(padding)
	Label(label + "Done")
	prefetch(offset{i, -1, p})
}

func quadraticStep(t tier, p precision) {
	scaling := ""
	if p.whole() {
		scaling = ", centre, factor *float32"
	}
	TEXT("quadraticStep"+t.name+p.String(), NOSPLIT, "func(v, gradient *float32, n int, block *Block"+scaling+")")
	Pragma("noescape")
	b := blockPass{t: t, p: p, v: pointer("v"), u: pointer("gradient"), block: pointer("block")}
	if p.whole() {
		b.centre, b.factor = pointer("centre"), pointer("factor")
	}
	b.prefetchSoon()
	update := b.updateSingles()
	var sums []reg.VecVirtual
	if t.lanes == 8 {
		sums = zeros(t, blockSums)
		multiply := b.multiplySingles(sums)
		sweepSingles("both", t, p, b.prefetch(0, blockRows), func(at singleSpan) { multiply(at, update(at)) })
	} else { // too few registers for one loop, as in denseStep
		sweepSingles("update", t, p, b.prefetch(0, blockRows/2), func(at singleSpan) { update(at) })
		sums = zeros(t, blockSums)
		multiply := b.multiplySingles(sums)
		sweepSingles("multiply", t, p, b.prefetch(blockRows/2, blockRows), func(at singleSpan) {
			model := t.vector()
			VMOVUPS(at.vector(b.v), model)
			multiply(at, model)
		})
	}
	for k := 0; k < blockSums; k += 2 {
		VMOVUPD(singleLaneSums(t, sums[k], sums[k+1]), b.field(blockDots, k))
	}
	VZEROUPPER()
	RET()
}

func (b blockPass) updateSingles() func(at singleSpan) (model reg.VecVirtual) {
	narrowed := func(from Mem) reg.Register {
		one, x := XMM(), b.t.vector()
		VMOVSD(from, one)
		VCVTSD2SS(one, one, one)
		VBROADCASTSS(one, x)
		return x
	}
	now, onG := b.pointers(blockNow), narrowed(b.field(blockOnU, 0))
	var onV [blockRows]reg.Register
	for k := range onV {
		onV[k] = narrowed(b.field(blockOnV, k))
	}
	return func(at singleSpan) reg.VecVirtual {
		change := b.t.vector()
		Comment("v[i] += OnU[0]*g[i] + OnV[k]*Now[k][i], with one rounding at the size of v")
		VMULPS(at.vector(b.u), onG, change)
		for k, row := range now {
			VFMADD231PS(onV[k], b.singles(at, row), change)
		}
		VADDPS(at.vector(b.v), change, change)
		VMOVUPS(change, at.vector(b.v))
		return change
	}
}

func (b blockPass) multiplySingles(sums []reg.VecVirtual) func(at singleSpan, model reg.VecVirtual) {
	next, dots, gram := b.pointers(blockNext), sums[:blockRows], sums[blockRows:]
	return func(at singleSpan, model reg.VecVirtual) {
		Comment("Dots[k] += v[i]*Next[k][i]; Gram[k, j] += Next[k][i]*Next[j][i]")
		var earlier []reg.VecVirtual
		for k, row := range next {
			x := b.singles(at, row)
			VFMADD231PS(model, x, dots[k])
			for j, other := range earlier {
				VFMADD231PS(other, x, gram[k*(k-1)/2+j])
			}
			earlier = append(earlier, x)
		}
	}
}

// singleLaneSums is laneSums for float32 lanes. The sums are float64s.
func singleLaneSums(t tier, a, b reg.VecVirtual) reg.Register {
	other := t.vector()
	VUNPCKHPS(b, a, other)
	VUNPCKLPS(b, a, a)
	VADDPS(other, a, a)
	if t.lanes == 8 {
		VEXTRACTF32X8(U8(1), a, other.AsY())
		VADDPS(other.AsY(), a.AsY(), a.AsY())
		VEXTRACTF32X4(U8(1), a.AsY(), other.AsX())
	} else {
		VEXTRACTF128(U8(1), a, other.AsX())
	}
	VADDPS(other.AsX(), a.AsX(), a.AsX())
	VMOVHLPS(a.AsX(), a.AsX(), other.AsX())
	VADDPS(other.AsX(), a.AsX(), a.AsX())
	VCVTPS2PD(a.AsX(), a.AsX())
	return a.AsX()
}
