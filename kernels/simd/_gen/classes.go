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

func gatherGroup(p entryForm) {
	TEXT("gatherGroup"+p.String(), NOSPLIT, "func(model *float64, pairBytes int, x *byte, n int, scores *float64, vectors int)")
	Pragma("noescape")
	byVectors(func(name string, vectors int) {
		sums := zeros(tier{lanes: groupLanes, vector: YMM}, vectors)
		eachFeature(name, p, func(at reg.Register, entry entryValue) {
			value := entry.doublesIn(YMM())
			for k, sum := range sums {
				VFMADD231PD(vectorAt(at, k), value, sum)
			}
		})
		scores := pointer("scores")
		for k, sum := range sums {
			VMOVUPD(sum, vectorAt(scores, k))
		}
	})
}

func scatterGroup(p entryForm) {
	TEXT("scatterGroup"+p.String(), NOSPLIT, "func(model *float64, pairBytes int, x *byte, n int, factors *float64, vectors int)")
	Pragma("noescape")
	byVectors(func(name string, vectors int) {
		from, factors := pointer("factors"), make([]reg.VecVirtual, vectors)
		for k := range factors {
			factors[k] = YMM()
			VMOVUPD(vectorAt(from, k), factors[k])
		}
		eachFeature(name, p, func(at reg.Register, entry entryValue) {
			value := entry.doublesIn(YMM())
			for k, factor := range factors {
				weights := YMM()
				VMOVUPD(vectorAt(at, k), weights)
				VFMADD231PD(factor, value, weights)
				VMOVUPD(weights, vectorAt(at, k))
			}
		})
	})
}

func gatherSingles(p entryForm) {
	TEXT("gatherSingles"+p.String(), NOSPLIT, "func(model *float32, pairBytes int, x *byte, n int, scores *float32, vectors int)")
	Pragma("noescape")
	byVectors(func(name string, vectors int) {
		sums := zeros(tier{lanes: groupLanes, vector: YMM}, vectors)
		eachFeature(name, p, func(at reg.Register, entry entryValue) {
			value := entry.singlesIn(YMM())
			for k, sum := range sums {
				VFMADD231PS(vectorAt(at, k), value, sum)
			}
		})
		scores := pointer("scores")
		for k, sum := range sums {
			VMOVUPS(sum, vectorAt(scores, k))
		}
	})
}

func scatterSingles(p entryForm) {
	TEXT("scatterSingles"+p.String(), NOSPLIT,
		"func(model *float32, pairBytes int, x *byte, n int, factors *float32, vectors int, own *float32)")
	Pragma("noescape")
	byVectors(func(name string, vectors int) {
		from, own, factors := pointer("factors"), pointer("own"), make([]reg.VecVirtual, vectors)
		for k := range factors {
			factors[k] = YMM()
			VMOVUPS(vectorAt(from, k), factors[k])
		}
		eachFeature(name, p, func(at reg.Register, entry entryValue) {
			value := YMM()
			VBROADCASTSS(Mem{Base: own, Index: p.pair(entry.entry), Scale: 2}, value)
			if !p.isOnes() {
				VMULPS(entry.singlesIn(YMM()), value, value)
			}
			for k, factor := range factors {
				weights := YMM()
				VMOVUPS(vectorAt(at, k), weights)
				VFMADD231PS(factor, value, weights)
				VMOVUPS(weights, vectorAt(at, k))
			}
		})
	})
}
