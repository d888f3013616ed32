package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Byte offsets of the fields of simd.Block.
const (
	blockRows  = 4
	blockNow   = 0
	blockNext  = blockNow + 8*blockRows
	blockLater = blockNext + 8*blockRows
	blockSoon  = blockLater + 8*blockRows
	blockOnV   = blockSoon + 8*blockRows
	blockOnU   = blockOnV + 8*blockRows
	blockDots  = blockOnU + 8*blockRows // Gram follows
	blockSums  = blockRows + blockRows*(blockRows-1)/2
)

func denseStep(t tier, p precision) {
	TEXT("step"+t.name+p.String(), NOSPLIT, "func(v, u *float64, n int, block *Block)")
	Pragma("noescape")
	b := blockPass{t: t, p: p, v: pointer("v"), u: pointer("u"), block: pointer("block")}
	b.prefetchSoon()
	update := b.update()
	var sums []reg.VecVirtual
	if t.lanes == 8 {
		sums = zeros(t, blockSums)
		multiply := b.multiply(sums)
		sweep("both", t, p, b.prefetch(0, blockRows), func(at offset) { multiply(at, update(at)) })
	} else {
		// AVX2's registers hold the eight factors or the ten sums, but not both.
		// Two loops are faster than one that reads the factors from memory.
		sweep("update", t, p, b.prefetch(0, blockRows/2), func(at offset) { update(at) })
		sums = zeros(t, blockSums)
		multiply := b.multiply(sums)
		sweep("multiply", t, p, b.prefetch(blockRows/2, blockRows), func(at offset) {
			model := t.vector()
			VMOVUPD(at.model(b.v), model)
			multiply(at, model)
		})
	}
	for k := 0; k < blockSums; k += 2 {
		VMOVUPD(laneSums(t, sums[k], sums[k+1]), b.field(blockDots, k))
	}
	VZEROUPPER()
	RET()
}

// Rows are prefetched into the second-level cache, which can wait for several times as many
// lines at once as the first.

// blockPass writes the parts of a step. Each method loads the registers that its
// part needs, and returns what to do in the loop.
type blockPass struct {
	t           tier
	p           precision
	v, u, block reg.Register
	// centre and factor are set where whole numbers are scaled as they are read.
	centre, factor reg.Register
}

func (b blockPass) field(start, k int) Mem { return Mem{Base: b.block, Disp: start + 8*k} }

func (b blockPass) prefetch(from, to int) func(at offset) {
	return func(at offset) {
		for k := from; k < to; k++ {
			PREFETCHT1(at.row(load(b.field(blockLater, k)))) // no register is left to keep it in
		}
	}
}

func (b blockPass) prefetchSoon() {
	for k := range blockRows {
		PREFETCHT0(Mem{Base: load(b.field(blockSoon, k))})
	}
}

func (b blockPass) update() func(at offset) (model reg.VecVirtual) {
	var now, onV, onU [blockRows]reg.Register
	for k := range blockRows {
		now[k], onV[k], onU[k] = load(b.field(blockNow, k)), broadcast(b.t, b.field(blockOnV, k)), broadcast(b.t, b.field(blockOnU, k))
	}
	return func(at offset) reg.VecVirtual {
		model, total := b.t.vector(), b.t.vector()
		Comment("v[i] += OnV[k]*Now[k][i]; u[i] += OnU[k]*Now[k][i]")
		VMOVUPD(at.model(b.v), model)
		VMOVUPD(at.model(b.u), total)
		for k := range blockRows {
			x := widen(b.t, b.p, at.row(now[k]))
			VFMADD231PD(onV[k], x, model)
			VFMADD231PD(onU[k], x, total)
		}
		VMOVUPD(model, at.model(b.v))
		VMOVUPD(total, at.model(b.u))
		return model
	}
}

func (b blockPass) multiply(sums []reg.VecVirtual) func(at offset, model reg.VecVirtual) {
	var next [blockRows]reg.Register
	for k := range blockRows {
		next[k] = load(b.field(blockNext, k))
	}
	dots, gram := sums[:blockRows], sums[blockRows:]
	return func(at offset, model reg.VecVirtual) {
		Comment("Dots[k] += v[i]*Next[k][i]; Gram[k, j] += Next[k][i]*Next[j][i]")
		var earlier []reg.VecVirtual
		for k := range blockRows {
			x := widen(b.t, b.p, at.row(next[k]))
			VFMADD231PD(model, x, dots[k])
			for j, other := range earlier {
				VFMADD231PD(other, x, gram[k*(k-1)/2+j])
			}
			earlier = append(earlier, x)
		}
	}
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

// sweep runs body over n values, a vector at a time, and prefetch once for each
// cache line of a row.
func sweep(label string, t tier, p precision, prefetch, body func(at offset)) {
	i, end := GP64(), pointer("n")
	span := func(values int) {
		for ahead := 0; ahead < values; ahead += t.lanes {
			if ahead*int(p)%cacheLine == 0 {
				prefetch(offset{i, ahead, p})
			}
			body(offset{i, ahead, p})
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
	Comment("A row need not start on a cache line, so its end may lie in one more.")
	prefetch(offset{i, -1, p})
}

func zeros(t tier, n int) []reg.VecVirtual {
	vectors := make([]reg.VecVirtual, n)
	for k := range vectors {
		vectors[k] = t.vector()
		VXORPD(vectors[k], vectors[k], vectors[k])
	}
	return vectors
}

func load(from Mem) reg.Register {
	to := GP64()
	MOVQ(from, to)
	return to
}

func widen(t tier, p precision, from Mem) reg.VecVirtual {
	to := t.vector()
	switch p {
	case uint8s, int16s:
		integers := XMM()
		loadIntegers(p, from, integers)
		VCVTDQ2PD(integers, to)
	case 4:
		VCVTPS2PD(from, to)
	default:
		VMOVUPD(from, to)
	}
	return to
}

func broadcast(t tier, from Mem) reg.Register {
	to := t.vector()
	VBROADCASTSD(from, to)
	return to
}

// laneSums returns the sums of a's lanes and of b's, side by side. It destroys a.
func laneSums(t tier, a, b reg.VecVirtual) reg.Register {
	other := t.vector()
	VUNPCKHPD(b, a, other)
	VUNPCKLPD(b, a, a)
	VADDPD(other, a, a)
	if t.lanes == 8 {
		VEXTRACTF64X4(U8(1), a, other.AsY())
		VADDPD(other.AsY(), a.AsY(), a.AsY())
		VEXTRACTF64X2(U8(1), a.AsY(), other.AsX())
	} else {
		VEXTRACTF128(U8(1), a, other.AsX())
	}
	VADDPD(other.AsX(), a.AsX(), a.AsX())
	return a.AsX()
}
