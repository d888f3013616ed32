package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Row stands for simd.Row in signatures.
type Row struct{}

// The layout of a simd.Row.
const (
	rowBytes  = 32
	rowOffset = 0
	rowItems  = 24
)

const (
	// entriesAhead of its use an entry's feature is prefetched.
	entriesAhead = 128
	// The rows and their descriptions are prefetched so many bytes ahead, since a processor's own prefetching is slow to start.
	dataAhead, rowsAhead = 2048, 1024
)

const runParameters = "v *float64, data *byte, dataBytes int, rows *Row, leading *uint16, n int, fetch bool"

// An entryLoop runs a body on the entries of one row.
type entryLoop func(body func(k int, feature Mem, value entryValue))

// eachRow writes three loops over a run of rows: for their leading entries, for all, and for all with their features prefetched.
// The number is the row's own in the array of that name.
func eachRow(p entryForm, numbers string, body func(number Mem, entries entryLoop)) {
	v, data, rows, leading, n, number := pointer("v"), pointer("data"), pointer("rows"), pointer("leading"), pointer("n"), pointer(numbers)
	loop := func(name string, count func(to reg.GPVirtual), lead func(entries, count reg.Register) reg.Register) {
		Label(name)
		entries, items := GP64(), GP64()
		MOVQ(Mem{Base: rows, Disp: rowOffset}, entries)
		ADDQ(data, entries)
		count(items)
		PREFETCHT0(Mem{Base: rows, Disp: rowsAhead})
		PREFETCHT0(Mem{Base: entries, Disp: dataAhead})
		PREFETCHT0(Mem{Base: entries, Disp: dataAhead + cacheLine})
		var ahead reg.Register
		if lead != nil {
			ahead = lead(entries, items)
		}
		body(Mem{Base: number}, func(use func(k int, feature Mem, value entryValue)) {
			eachEntry(name, p, entries, items, func(k int, pairAt reg.Register, value entryValue) {
				if ahead != nil {
					PREFETCHT0(featureAt(v, p.pair(value.entry.Idx(ahead, 1))))
				}
				use(k, featureAt(v, pairAt), value)
			})
		})
		ADDQ(U8(rowBytes), rows)
		ADDQ(U8(8), number)
		DECQ(n)
		JNZ(LabelRef(name))
		RET()
	}
	all := func(to reg.GPVirtual) { MOVL(Mem{Base: rows, Disp: rowItems}, to.As32()) }

	TESTQ(leading, leading)
	JNZ(LabelRef("front"))
	fetch := Load(Param("fetch"), GP8())
	TESTB(fetch, fetch)
	JZ(LabelRef("cached"))
	limit := pointer("dataBytes")
	LEAQ(Mem{Base: data, Index: limit, Scale: 1, Disp: -entriesAhead * p.size}, limit)
	loop("fetching", all, func(entries, count reg.Register) reg.Register {
		Comment("Near the end of the data there is nothing ahead to read.")
		end, ahead, usual := GP64(), GP64(), GP64()
		IMUL3Q(U8(p.size), count, end)
		ADDQ(entries, end)
		XORL(ahead.As32(), ahead.As32())
		MOVL(U32(entriesAhead*p.size), usual.As32())
		CMPQ(end, limit)
		CMOVQLE(usual, ahead)
		return ahead
	})
	loop("cached", all, nil)
	loop("front", func(to reg.GPVirtual) {
		MOVWLZX(Mem{Base: leading}, to.As32())
		ADDQ(U8(2), leading)
	}, nil)
}

// sparseRuns writes the routines that multiply by the rows' values, or by their squares.
func sparseRuns(name string, p entryForm, squared bool) {
	TEXT(name+"Dots"+p.String(), NOSPLIT, "func(scores, "+runParameters+")")
	Pragma("noescape")
	eachRow(p, "scores", func(score Mem, entries entryLoop) {
		dots := zeroXMMs()
		entries(func(k int, feature Mem, value entryValue) { value.addProduct(feature, dots[k], squared) })
		VMOVSD(totalOf(dots), score)
	})

	TEXT(name+"Adds"+p.String(), NOSPLIT, "func(factors, "+runParameters+")")
	Pragma("noescape")
	eachRow(p, "factors", func(number Mem, entries entryLoop) {
		factor := XMM()
		VMOVSD(number, factor)
		entries(func(_ int, feature Mem, value entryValue) { value.addTo(feature, factor, squared) })
	})
}
