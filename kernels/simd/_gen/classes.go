package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// groupLanes is simd.GroupLanes: four float64s fill a 256-bit register, which
// wastes little on a few classes and is as fast as the cache can deliver.
const (
	groupLanes = 4
	maxVectors = 12
)

// byVectors writes body once for each number of vectors, and jumps to the one asked for.
func byVectors(body func(name string, vectors int)) {
	asked := pointer("vectors")
	for vectors := 1; vectors <= maxVectors; vectors++ {
		name := fmt.Sprintf("vectors%d", vectors)
		if vectors < maxVectors {
			CMPQ(asked, U8(vectors))
			JNE(LabelRef(name + "Skip"))
		}
		body(name, vectors)
		VZEROUPPER()
		RET()
		if vectors < maxVectors {
			Label(name + "Skip")
		}
	}
}

// eachFeature runs body with the address of each entry's part of the model, and the entry.
func eachFeature(label string, p entryForm, body func(at reg.Register, entry entryValue)) {
	entries, n, model, step := pointer("x"), pointer("n"), pointer("model"), pointer("pairBytes")
	TESTQ(n, n)
	JZ(LabelRef(label + "End"))
	Label(label)
	at := p.pair(Mem{Base: entries})
	IMULQ(step, at)
	ADDQ(model, at)
	body(at, entryValue{Mem{Base: entries}, p})
	ADDQ(U8(p.size), entries)
	DECQ(n)
	JNZ(LabelRef(label))
	Label(label + "End")
}

func vectorAt(base reg.Register, k int) Mem { return Mem{Base: base, Disp: 8 * groupLanes * k} }

// arithmetic is that of a group's precision.
type arithmetic struct {
	move, multiplyAdd func(...Op)
}

var (
	inDoubles = arithmetic{VMOVUPD, VFMADD231PD}
	inSingles = arithmetic{VMOVUPS, VFMADD231PS}
)

// An entryFactor loads what an entry multiplies by, into every lane.
type entryFactor func(entry entryValue) reg.VecVirtual

func doubleValue(entry entryValue) reg.VecVirtual { return entry.doublesIn(YMM()) }
func singleValue(entry entryValue) reg.VecVirtual { return entry.singlesIn(YMM()) }

func (a arithmetic) gather(p entryForm, valueOf entryFactor) {
	byVectors(func(name string, vectors int) {
		sums := zeros(tier{lanes: groupLanes, vector: YMM}, vectors)
		eachFeature(name, p, func(at reg.Register, entry entryValue) {
			value := valueOf(entry)
			for k, sum := range sums {
				a.multiplyAdd(vectorAt(at, k), value, sum)
			}
		})
		scores := pointer("scores")
		for k, sum := range sums {
			a.move(sum, vectorAt(scores, k))
		}
	})
}

// scatter adds to so many vectors of each feature. The factors are read from an address.
func (a arithmetic) scatter(name string, p entryForm, vectors int, from reg.Register, valueOf entryFactor) {
	factors := make([]reg.VecVirtual, vectors)
	for k := range factors {
		factors[k] = YMM()
		a.move(vectorAt(from, k), factors[k])
	}
	eachFeature(name, p, func(at reg.Register, entry entryValue) {
		value := valueOf(entry)
		for k, factor := range factors {
			weights := YMM()
			a.move(vectorAt(at, k), weights)
			a.multiplyAdd(factor, value, weights)
			a.move(weights, vectorAt(at, k))
		}
	})
}

func gatherGroup(p entryForm) {
	TEXT("gatherGroup"+p.String(), NOSPLIT, "func(model *float64, pairBytes int, x *byte, n int, scores *float64, vectors int)")
	Pragma("noescape")
	inDoubles.gather(p, doubleValue)
}

func scatterGroup(p entryForm) {
	TEXT("scatterGroup"+p.String(), NOSPLIT, "func(model *float64, pairBytes int, x *byte, n int, factors *float64, vectors int)")
	Pragma("noescape")
	byVectors(func(name string, vectors int) { inDoubles.scatter(name, p, vectors, pointer("factors"), doubleValue) })
}

func gatherSingles(p entryForm) {
	TEXT("gatherSingles"+p.String(), NOSPLIT, "func(model *float32, pairBytes int, x *byte, n int, scores *float32, vectors int)")
	Pragma("noescape")
	inSingles.gather(p, singleValue)
}

func scatterSingles(p entryForm) {
	TEXT("scatterSingles"+p.String(), NOSPLIT,
		"func(model *float32, pairBytes int, x *byte, n int, factors *float32, vectors int, own *float32)")
	Pragma("noescape")
	byVectors(func(name string, vectors int) {
		from, own := pointer("factors"), pointer("own")
		inSingles.scatter(name, p, vectors, from, func(entry entryValue) reg.VecVirtual {
			value := YMM()
			VBROADCASTSS(Mem{Base: own, Index: p.pair(entry.entry), Scale: 2}, value)
			if !p.isOnes() {
				VMULPS(singleValue(entry), value, value)
			}
			return value
		})
	})
}
