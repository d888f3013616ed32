package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// entryForm is how a sparse row stores an entry: a simd.Entry of either precision, or a simd.Packing.
type entryForm struct {
	name string
	size int
}

func (f entryForm) String() string { return f.name }

var (
	singleEntries, doubleEntries = entryForm{"F32", 8}, entryForm{"F64", 16}
	ones, shortOnes, counts      = entryForm{"Ones", 4}, entryForm{"ShortOnes", 2}, entryForm{"Counts", 4}
	// doubleOne and singleOne are the value that entries without one have.
	doubleOne, singleOne Mem
)

func sparseRoutines() {
	doubleOne, singleOne = ConstData("doubleOne", F64(1)), ConstData("singleOne", F32(1))
	for _, form := range []entryForm{singleEntries, doubleEntries, ones, shortOnes, counts} {
		sparseStep(form)
		sparseDots(form)
		sparseAddRows(form)
		sparseRuns("sparse", form, false)
		if !form.isOnes() {
			sparseRuns("square", form, true)
		}
		sparseQuadraticSteps(form)
		gatherGroup(form)
		scatterGroup(form)
		gatherSingles(form)
		scatterSingles(form)
	}
}

// pair loads twice the feature of an entry.
func (f entryForm) pair(entry Mem) reg.GPVirtual {
	index := GP64()
	if f == shortOnes {
		MOVWLZX(entry, index.As32())
		ADDL(index.As32(), index.As32())
		return index
	}
	MOVL(entry, index.As32())
	if f == counts {
		SHRL(U8(8), index.As32())
	}
	return index
}

// eachEntry runs body on n entries.
func eachEntry(label string, f entryForm, entries, n reg.Register, body func(k int, pairAt reg.Register, value entryValue)) {
	loop := func(name string, count int) {
		CMPQ(n, U8(count))
		JL(LabelRef(name + "End"))
		Label(name)
		for k := range count {
			entry := Mem{Base: entries, Disp: k * f.size}
			body(k, f.pair(entry), entryValue{entry, f})
		}
		ADDQ(U8(count*f.size), entries)
		SUBQ(U8(count), n)
		CMPQ(n, U8(count))
		JGE(LabelRef(name))
		Label(name + "End")
	}
	loop(label+"Blocks", unroll)
	loop(label+"Tail", 1)
}

// entryValue is an entry, whose value its methods load into every lane.
type entryValue struct {
	entry Mem
	form  entryForm
}

func (e entryValue) float() Mem { return e.entry.Offset(e.form.size / 2) }

// count loads the value as 32-bit integers.
func (e entryValue) count(to reg.Register) {
	VPBROADCASTB(e.entry, to)
	VPSRLD(U8(24), to, to)
}

func (e entryValue) doubles() reg.VecVirtual { return e.doublesIn(XMM()) }

func (e entryValue) doublesIn(value reg.VecVirtual) reg.VecVirtual {
	broadcast := VBROADCASTSD
	if value.Size() == 16 {
		broadcast = VMOVDDUP
	}
	switch e.form {
	case singleEntries:
		VBROADCASTSS(e.float(), value.AsX())
		VCVTPS2PD(value.AsX(), value)
	case doubleEntries:
		broadcast(e.float(), value)
	case counts:
		e.count(value.AsX())
		VCVTDQ2PD(value.AsX(), value)
	default:
		broadcast(doubleOne, value)
	}
	return value
}

func (e entryValue) singles() reg.VecVirtual { return e.singlesIn(XMM()) }

func (e entryValue) singlesIn(value reg.VecVirtual) reg.VecVirtual {
	switch e.form {
	case singleEntries:
		VBROADCASTSS(e.float(), value)
	case doubleEntries:
		VMOVDDUP(e.float(), value.AsX())
		VCVTPD2PSX(value.AsX(), value.AsX())
		if value.Size() > 16 {
			VBROADCASTSS(value.AsX(), value)
		}
	case counts:
		e.count(value)
		VCVTDQ2PS(value, value)
	default:
		VBROADCASTSS(singleOne, value)
	}
	return value
}

func (f entryForm) isOnes() bool { return f == ones || f == shortOnes }

func (e entryValue) power(squared bool) reg.VecVirtual {
	value := e.doubles()
	if squared {
		VMULSD(value, value, value)
	}
	return value
}

// addProduct adds the value, or its square, times a feature's float64 to a sum.
func (e entryValue) addProduct(feature Mem, sum reg.Register, squared bool) {
	if e.form.isOnes() {
		VADDSD(feature, sum, sum)
	} else {
		VFMADD231SD(feature, e.power(squared), sum)
	}
}

// addTo adds the value, or its square, times a factor to a feature's float64.
func (e entryValue) addTo(feature Mem, factor reg.Register, squared bool) {
	sum := XMM()
	if e.form.isOnes() {
		VADDSD(feature, factor, sum)
	} else {
		sum = e.power(squared)
		VFMADD213SD(feature, factor, sum)
	}
	VMOVSD(sum, feature)
}
