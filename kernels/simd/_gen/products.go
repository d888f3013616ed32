package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// blockDotProducts writes the routine that multiplies four rows with one vector.
func blockDotProducts(name string, t tier, p precision, prefetch func(blockPass) func(offset)) {
	TEXT(name+t.name+p.String(), NOSPLIT, "func(v *float64, n int, block *Block)")
	Pragma("noescape")
	b := blockPass{t: t, p: p, v: pointer("v"), block: pointer("block")}
	rows, sums := b.pointers(blockNext), zeros(t, 2*blockRows)
	sweep("dots", t, p, prefetch(b), func(at offset) {
		model := t.vector()
		Comment("Dots[k] += v[i]*Next[k][i]")
		VMOVUPD(at.model(b.v), model)
		for k, row := range rows {
			VFMADD231PD(model, widen(t, p, at.row(row)), sums[k+at.ahead/t.lanes%2*blockRows])
		}
	})
	for k := range blockRows {
		VADDPD(sums[k+blockRows], sums[k], sums[k])
	}
	for k := 0; k < blockRows; k += 2 {
		VMOVUPD(laneSums(t, sums[k], sums[k+1]), b.field(blockDots, k))
	}
	VZEROUPPER()
	RET()
}

// blockAddRows writes the routine that adds multiples of four rows to one vector.
func blockAddRows(name string, t tier, p precision, prefetch func(blockPass) func(offset)) {
	TEXT(name+t.name+p.String(), NOSPLIT, "func(v *float64, n int, block *Block)")
	Pragma("noescape")
	b := blockPass{t: t, p: p, v: pointer("v"), block: pointer("block")}
	rows := b.pointers(blockNow)
	var factors [blockRows]reg.Register
	for k := range factors {
		factors[k] = broadcast(t, b.field(blockOnV, k))
	}
	sweep("add", t, p, prefetch(b), func(at offset) {
		model := t.vector()
		Comment("v[i] += OnV[k]*Now[k][i]")
		VMOVUPD(at.model(b.v), model)
		for k, row := range rows {
			VFMADD231PD(factors[k], widen(t, p, at.row(row)), model)
		}
		VMOVUPD(model, at.model(b.v))
	})
	VZEROUPPER()
	RET()
}

func (b blockPass) pointers(field int) (rows [blockRows]reg.Register) {
	for k := range rows {
		rows[k] = load(b.field(field, k))
	}
	return rows
}

func (b blockPass) prefetchEach() func(offset) { return b.prefetch(0, blockRows) }

// prefetchInOrder is for later rows that lie one after another, which memory delivers
// faster as one stream than as four.
func (b blockPass) prefetchInOrder() func(offset) {
	next := load(b.field(blockLater, 0))
	return func(at offset) {
		if at.ahead < 0 {
			return // the next call goes on from here
		}
		lines := min(blockRows, blockRows*2*padding*int(b.p)/cacheLine) // a turn of the loop reads less than a line of whole numbers
		for k := range lines {
			PREFETCHT1(Mem{Base: next, Disp: k * cacheLine})
		}
		ADDQ(U32(lines*cacheLine), next)
	}
}
