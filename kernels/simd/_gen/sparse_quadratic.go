package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Descent stands for simd.Descent in signatures.
type Descent struct{}

// The layout of a simd.Descent.
const (
	descentCells = 8 * iota
	descentData
	descentRows
	descentNorms
	descentNormBytes
	descentNear
	descentFar
	descentShrink
	descentGain
	descentInterceptSquare
	descentScale
	descentDrift
	descentIntercept
)

// visitsAhead is simd.VisitsAhead.
const visitsAhead = 40

func sparseQuadraticSteps(p entryForm) {
	TEXT("sparseQuadraticSteps"+p.String(), NOSPLIT, "func(d *Descent, visits *uint32, rates *float64, n int)")
	Pragma("noescape")
	d, visits, rates, n := pointer("d"), pointer("visits"), pointer("rates"), pointer("n")
	field := func(at int) Mem { return Mem{Base: d, Disp: at} }
	number := func(at Mem) reg.VecVirtual {
		x := XMM()
		VMOVSD(at, x)
		return x
	}
	cells, rows := load(field(descentCells)), load(field(descentRows))
	cellAt := func(pairAt reg.Register) Mem { return Mem{Base: cells, Index: pairAt, Scale: 8} }
	visitAt := func(at Mem) reg.GPVirtual {
		visit := GP64()
		MOVL(at, visit.As32())
		return visit
	}
	normOf := func(visit reg.Register) Mem {
		at := GP64()
		MOVQ(visit, at)
		IMULQ(field(descentNormBytes), at)
		ADDQ(field(descentNorms), at)
		return Mem{Base: at}
	}
	rowOf := func(visit reg.Register) (entries, items reg.GPVirtual) {
		entries, items = GP64(), GP64()
		SHLQ(U8(5), visit)
		MOVQ(Mem{Base: rows, Index: visit, Scale: 1, Disp: rowOffset}, entries)
		MOVL(Mem{Base: rows, Index: visit, Scale: 1, Disp: rowItems}, items.As32())
		ADDQ(field(descentData), entries)
		return entries, items
	}
	later := func(distance int) reg.GPVirtual {
		return visitAt(Mem{Base: visits, Index: load(field(distance)), Scale: 4})
	}
	scale, drift, intercept := number(field(descentScale)), number(field(descentDrift)), number(field(descentIntercept))
	one := number(doubleOne)

	Label("visit")
	Comment("Prefetch in three stages: a row's description, its entries, and their cells.")
	soon := visitAt(Mem{Base: visits, Disp: 4 * visitsAhead})
	PREFETCHT0(normOf(soon))
	SHLQ(U8(5), soon)
	PREFETCHT0(Mem{Base: rows, Index: soon, Scale: 1})
	entries, items := rowOf(later(descentFar))
	IMUL3Q(U8(p.size), items, items)
	prefetchBytes(entries, items)
	CMPQ(field(descentNear), U8(0))
	JE(LabelRef("fetchTailEnd"))
	entries, items = rowOf(later(descentNear))
	eachEntry("fetch", p, entries, items, func(_ int, pairAt reg.Register, _ entryValue) { PREFETCHT0(cellAt(pairAt)) })

	Comment("What does not depend on the cells.")
	visit := visitAt(Mem{Base: visits})
	rate, keep, gain, norm, inverse := number(Mem{Base: rates}), XMM(), XMM(), XMM(), XMM()
	VMOVAPD(one, keep)
	VFNMADD231SD(field(descentShrink), rate, keep)
	VMULSD(keep, scale, scale)
	VFMSUB213SD(rate, keep, drift)
	VCVTSS2SD(normOf(visit), one, norm)
	VADDSD(field(descentInterceptSquare), norm, norm)
	VADDSD(constant(1e-100), norm, norm)
	VMULSD(field(descentGain), rate, gain)
	VDIVSD(norm, gain, gain)
	VMOVSD(constant(-1), inverse)
	VDIVSD(scale, inverse, inverse)

	entries, items = rowOf(visit)
	again, againItems := GP64(), GP64()
	MOVQ(entries, again)
	MOVQ(items, againItems)
	dots := zeroXMMs()
	eachEntry("dot", p, entries, items, func(k int, pairAt reg.Register, value entryValue) {
		pair := XMM()
		VMOVSD(cellAt(pairAt), pair)
		if p.isOnes() {
			VADDPS(pair, dots[k], dots[k])
		} else {
			VFMADD231PS(value.singles(), pair, dots[k])
		}
	})
	VADDPS(dots[1], dots[0], dots[0])
	VADDPS(dots[3], dots[2], dots[2])
	VADDPS(dots[2], dots[0], dots[0])
	change, onG, factor := dots[0], dots[1], XMM()
	VCVTPS2PD(change, change)
	VUNPCKHPD(change, change, onG)
	VFMADD213SD(intercept, scale, change)
	VFMADD231SD(onG, drift, change)
	VMULSD(gain, change, change)
	VFNMADD231SD(field(descentInterceptSquare), change, intercept)
	VMULSD(inverse, change, factor)
	VCVTSD2SS(factor, factor, factor)

	eachEntry("update", p, again, againItems, func(_ int, pairAt reg.Register, value entryValue) {
		Comment("V and G are stored together, since a load that is wider than the store before it stalls.")
		pair, by := XMM(), factor
		if !p.isOnes() {
			by = value.singles()
			VMULSS(factor, by, by)
		}
		VMOVSD(cellAt(pairAt), pair)
		VFMADD231SS(cellAt(pairAt).Offset(8), by, pair)
		VMOVSD(pair, cellAt(pairAt))
	})
	ADDQ(U8(4), visits)
	ADDQ(U8(8), rates)
	DECQ(n)
	JNZ(LabelRef("visit"))
	VMOVSD(scale, field(descentScale))
	VMOVSD(drift, field(descentDrift))
	VMOVSD(intercept, field(descentIntercept))
	RET()
}
