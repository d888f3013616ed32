package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The sizes of whole numbers.
const (
	uint8s precision = 1
	int16s precision = 2
)

func (p precision) whole() bool { return p < 4 }

// wholeRoutines writes simd.WholeRoutines. They use AVX2 on both tiers.
func wholeRoutines(t tier, p precision) {
	denseStep(t, p)
	quadraticStep(t, p)
	blockDotProducts("dots", t, p, blockPass.prefetchInOrder)
	blockAddRows("addRows", t, p, blockPass.prefetchInOrder)
	expansion("inSingles", "float32", "float32", p, func(to, x, centre, factor reg.Register, i reg.Register) {
		VMOVUPS(scaledSingles(offset{i, 0, p}, x, centre, factor), offset{i, 0, 4}.row(to))
	})
	inDoubles := func(name, result string, store func(values reg.VecVirtual, at offset, to reg.Register)) {
		expansion(name, result, "float64", p, func(to, x, centre, factor reg.Register, i reg.Register) {
			for ahead := 0; ahead < padding; ahead += t.lanes {
				at := offset{i, ahead, 4}
				values := widen(t, p, offset{i, ahead, p}.row(x))
				VSUBPD(at.model(centre), values, values)
				VMULPD(at.model(factor), values, values)
				store(values, at, to)
			}
		})
	}
	inDoubles("toSingles", "float32", func(values reg.VecVirtual, at offset, to reg.Register) {
		VCVTPD2PSY(values, values.AsX())
		VMOVUPS(values.AsX(), at.row(to))
	})
	inDoubles("throughSingles", "float64", func(values reg.VecVirtual, at offset, to reg.Register) {
		VCVTPD2PSY(values, values.AsX())
		VCVTPS2PD(values.AsX(), values)
		VMOVUPD(values, at.model(to))
	})
	inDoubles("toDoubles", "float64", func(values reg.VecVirtual, at offset, to reg.Register) { VMOVUPD(values, at.model(to)) })
	contract(t, p)
}

// scaledSingles loads 8 whole numbers, and scales them in float32 arithmetic.
func scaledSingles(at offset, row, centre, factor reg.Register) reg.VecVirtual {
	singles, values := offset{at.i, at.ahead, 4}, YMM()
	loadIntegers(at.p, at.row(row), values)
	VCVTDQ2PS(values, values)
	VSUBPS(singles.row(centre), values, values)
	VMULPS(singles.row(factor), values, values)
	return values
}

// loadIntegers fills a register with 32-bit integers.
func loadIntegers(p precision, from Mem, to reg.Register) {
	if p == uint8s {
		VPMOVZXBD(from, to)
	} else {
		VPMOVSXWD(from, to)
	}
}

// expansion runs body on 8 numbers at a time. It asks for the later row at the pace at which it reads this one.
func expansion(name, result, arithmetic string, p precision, body func(to, x, centre, factor, i reg.Register)) {
	TEXT(name+p.String(), NOSPLIT, "func(to *"+result+", x *byte, n int, centre, factor *"+arithmetic+", later *byte)")
	Pragma("noescape")
	to, x, centre, factor, later := pointer("to"), pointer("x"), pointer("centre"), pointer("factor"), pointer("later")
	i, n, lines := GP64(), pointer("n"), GP64()
	perLine := cacheLine / int(p)
	XORQ(i, i)
	MOVQ(n, lines)
	ANDQ(I8(-perLine), lines)
	JZ(LabelRef("rest"))
	Label("line")
	PREFETCHT1(offset{i, 0, p}.row(later))
	for range perLine / padding {
		body(to, x, centre, factor, i)
		ADDQ(U8(padding), i)
	}
	CMPQ(i, lines)
	JL(LabelRef("line"))
	Label("rest")
	PREFETCHT1(offset{i, 0, p}.row(later))
	PREFETCHT1(offset{n, -1, p}.row(later))
	CMPQ(i, n)
	JGE(LabelRef("done"))
	Label("vector")
	body(to, x, centre, factor, i)
	ADDQ(U8(padding), i)
	CMPQ(i, n)
	JL(LabelRef("vector"))
	Label("done")
	VZEROUPPER()
	RET()
}

func contract(t tier, p precision) {
	TEXT("contract"+p.String(), NOSPLIT, "func(to *byte, values *float64, n int, centre, inverse *float64) (worst float64)")
	Pragma("noescape")
	to, from, centre, inverse, worst := pointer("to"), pointer("values"), pointer("centre"), pointer("inverse"), zeros(t, 2)
	sign := YMM()
	VMOVUPD(constant(math.Copysign(0, -1)), sign)
	eachVector(t, func(at offset) {
		unscaled, numbers, stored := YMM(), XMM(), YMM()
		place := offset{at.i, at.ahead, p}.row(to)
		VMOVUPD(at.model(from), unscaled)
		VMULPD(at.model(inverse), unscaled, unscaled)
		VADDPD(at.model(centre), unscaled, unscaled)
		VCVTPD2DQY(unscaled, numbers)
		VPACKSSDW(numbers, numbers, numbers)
		if p == uint8s {
			VPACKUSWB(numbers, numbers, numbers)
			VMOVD(numbers, place)
			VPMOVZXBD(numbers, numbers)
		} else {
			VMOVQ(numbers, place)
			VPMOVSXWD(numbers, numbers)
		}
		VCVTDQ2PD(numbers, stored)
		VSUBPD(stored, unscaled, unscaled)
		VANDNPD(unscaled, sign, unscaled)
		VMAXPD(unscaled, worst[at.ahead/t.lanes], worst[at.ahead/t.lanes])
	})
	all, other := worst[0].AsX(), XMM()
	VMAXPD(worst[1], worst[0], worst[0])
	VEXTRACTF128(U8(1), worst[0], other)
	VMAXPD(other, all, all)
	VUNPCKHPD(all, all, other)
	VMAXSD(other, all, all)
	VZEROUPPER()
	Store(all, ReturnIndex(0))
	RET()
}
