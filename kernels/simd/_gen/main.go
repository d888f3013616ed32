// Command _gen writes the AVX2 and AVX-512 routines of package simd. It is a
// module of its own so that users never download avo.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Block stands for simd.Block in signatures.
type Block struct{}

// Moments stands for simd.Moments.
type Moments struct{}

// tier is an instruction set: its name, float64 lanes and vector registers.
type tier struct {
	name   string
	lanes  int
	vector func() reg.VecVirtual
}

// precision is the size of a stored row value, in bytes.
type precision int

func (p precision) String() string {
	return map[precision]string{uint8s: "U8", int16s: "I16", 4: "F32", 8: "F64"}[p]
}

const (
	cacheLine = 64
	padding   = 8 // dense rows are a multiple of this many values long
	unroll    = 4 // independent sums, to hide the latency of a fused multiply-add
)

func main() {
	Package("localsgd/kernels/simd/_gen")
	tiers := []tier{{"AVX2", 4, YMM}, {"AVX512", 8, ZMM}}
	for _, t := range tiers {
		blockDotProducts("columnDots", t, 4, blockPass.prefetchEach)
		blockAddRows("addColumns", t, 4, blockPass.prefetchEach)
		maxima(t)
		conversions(t)
		exponentials(t)
		logistic(t)
		unitLogistic(t)
		addProducts(t)
		scaleDifferences(t)
	}
	for _, p := range []precision{4, 8} {
		for _, t := range tiers {
			denseStep(t, p)
			blockDotProducts("dots", t, p, blockPass.prefetchInOrder)
			blockAddRows("addRows", t, p, blockPass.prefetchInOrder)
			quadraticStep(t, p)
		}
	}
	sparseRoutines()
	wholeRoutines(tiers[0], uint8s)
	wholeRoutines(tiers[0], int16s)
	countZeros()
	magnitudeRange()
	addMoments("addMoments", false)
	addMoments("scatterMoments", true)
	prefetch()
	Generate()
}

func pointer(name string) reg.Register { return Load(Param(name), GP64()) }

func prefetch() {
	TEXT("prefetch", NOSPLIT, "func(data *byte, n int)")
	Pragma("noescape")
	prefetchBytes(pointer("data"), pointer("n"))
	RET()
}

// prefetchBytes touches every cache line of data[:n]. It destroys n.
func prefetchBytes(data, n reg.Register) {
	PREFETCHT1(Mem{Base: data})
	Label("prefetch")
	PREFETCHT1(Mem{Base: data, Index: n, Scale: 1, Disp: -1})
	SUBQ(U8(cacheLine), n)
	JG(LabelRef("prefetch"))
}
