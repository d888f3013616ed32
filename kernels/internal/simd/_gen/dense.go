package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func denseDot(t tier, p precision) {
	TEXT("dot"+t.name+p.String(), NOSPLIT, "func(v *float64, x, later *byte, n int) float64")
	Pragma("noescape")
	v, x := pointer("v"), pointer("x")
	sweep(t, p, func(at offset, dot reg.VecVirtual) {
		VFMADD231PD(at.model(v), widen(t, p, at.row(x)), dot)
	})
}

func denseStep(t tier, p precision) {
	TEXT("step"+t.name+p.String(), NOSPLIT, "func(v, u *float64, x, next, later *byte, n int, r, q float64) float64")
	Pragma("noescape")
	v, u, x, next := pointer("v"), pointer("u"), pointer("x"), pointer("next")
	r, q := broadcast(t, "r"), broadcast(t, "q")
	sweep(t, p, func(at offset, dot reg.VecVirtual) {
		row, model := widen(t, p, at.row(x)), t.vector()
		Comment("v[i] += r*x[i]")
		VMOVUPD(at.model(v), model)
		VFMADD231PD(r, row, model)
		VMOVUPD(model, at.model(v))
		Comment("dot += v[i]*next[i]")
		VFMADD231PD(widen(t, p, at.row(next)), model, dot)
		Comment("u[i] += q*x[i]")
		VFMADD213PD(at.model(u), q, row)
		VMOVUPD(row, at.model(u))
	})
}

// offset is the position i+ahead in the model and in a row.
type offset struct {
	i     reg.Register
	ahead int
	p     precision
}

func (o offset) model(base reg.Register) Mem {
	return Mem{Base: base, Index: o.i, Scale: 8, Disp: 8 * o.ahead}
}

func (o offset) row(base reg.Register) Mem {
	return Mem{Base: base, Index: o.i, Scale: uint8(o.p), Disp: int(o.p) * o.ahead}
}

// sweep runs body over n values, a vector at a time, prefetches the row `later`
// at the same pace, and returns the sum of the lanes that body added to.
func sweep(t tier, p precision, body func(at offset, dot reg.VecVirtual)) {
	later, n := pointer("later"), pointer("n")
	var dots [unroll]reg.VecVirtual
	for k := range dots {
		dots[k] = t.vector()
		if t.lanes == 8 {
			VPXORQ(dots[k], dots[k], dots[k])
		} else {
			VXORPD(dots[k], dots[k], dots[k])
		}
	}
	i, end := GP64(), GP64()
	XORQ(i, i)
	span := func(from, values int) {
		for ahead := from; ahead < from+values; ahead += t.lanes {
			at := offset{i, ahead, p}
			if ahead*int(p)%cacheLine == 0 {
				PREFETCHT0(at.row(later))
			}
			body(at, dots[ahead/t.lanes%unroll])
		}
	}

	block := unroll * t.lanes
	MOVQ(n, end)
	ANDQ(I8(-block), end)
	JZ(LabelRef("tail"))
	Label("blocks")
	span(0, block)
	ADDQ(U8(block), i)
	CMPQ(i, end)
	JL(LabelRef("blocks"))

	Label("tail")
	MOVQ(n, end)
	SUBQ(i, end)
	for from := 0; from < block-padding; from += padding {
		CMPQ(end, U8(from))
		JE(LabelRef("done"))
		span(from, padding)
	}

	Label("done")
	Comment("A row need not start on a cache line, so its end may lie in one more.")
	PREFETCHT0(Mem{Base: later, Index: n, Scale: uint8(p), Disp: -1})
	VADDPD(dots[1], dots[0], dots[0])
	VADDPD(dots[3], dots[2], dots[2])
	VADDPD(dots[2], dots[0], dots[0])
	returnLaneSum(t, dots[0])
}

func widen(t tier, p precision, from Mem) reg.VecVirtual {
	to := t.vector()
	if p == 4 {
		VCVTPS2PD(from, to)
	} else {
		VMOVUPD(from, to)
	}
	return to
}

func broadcast(t tier, name string) reg.VecVirtual {
	to := t.vector()
	VBROADCASTSD(argument(name), to)
	return to
}

func argument(name string) Mem {
	basic, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func returnLaneSum(t tier, sum reg.VecVirtual) {
	upper := t.vector()
	if t.lanes == 8 {
		VEXTRACTF64X4(U8(1), sum, upper.AsY())
		VADDPD(upper.AsY(), sum.AsY(), sum.AsY())
	}
	VEXTRACTF128(U8(1), sum.AsY(), upper.AsX())
	VADDPD(upper.AsX(), sum.AsX(), sum.AsX())
	VUNPCKHPD(sum.AsX(), sum.AsX(), upper.AsX())
	VADDSD(upper.AsX(), sum.AsX(), sum.AsX())
	VZEROUPPER()
	Store(sum.AsX(), ReturnIndex(0))
	RET()
}
