// Package simd holds the innermost loops of the steps and of the passes over rows, each in portable Go and in
// generated assembly. The portable version is the definition.
//
// Nothing here checks a bound: its callers do that once, at their edges.
// Rows are passed as *byte because their values may be float32 or float64.
package simd

//go:generate go run -C _gen . -out ../routines_amd64.s -stubs ../routines_amd64.go -pkg simd

// Padding is the number of values that a dense row's length is a multiple of.
const Padding = 8

// Float is the type of a stored row value.
type Float interface{ float32 | float64 }

// Entry is one non-zero of a sparse row.
type Entry[T Float] struct {
	// Pair is twice the feature: an address cannot scale an index by 16.
	Pair  uint32
	Value T
}

// Feature is the entry's column.
func (e Entry[T]) Feature() int { return int(e.Pair / 2) }

// BlockRows is the number of dense rows that one pass takes. Loading and storing
// the model once for four rows halves the cost of a row.
const BlockRows = 4

// Block holds the arguments and results of [step]. The generator knows its layout.
type Block struct {
	Now, Next, Later [BlockRows]*byte
	Soon             [BlockRows]*byte
	OnV, OnU         [BlockRows]float64

	Dots [BlockRows]float64
	// Gram holds the products of the Next rows in the order 1·0, 2·0, 2·1, 3·0, 3·1, 3·2.
	Gram [BlockRows * (BlockRows - 1) / 2]float64
}

// Routines is one implementation, for one type of row value. A row called
// later and a cache line called soon are prefetched, and never read.
type Routines struct {
	// Step is [step].
	Step func(v, u *float64, n int, block *Block)
	// SparseStep is [sparseStep].
	SparseStep func(pairs *float64, x *byte, n int, next *byte, nextN int, after *byte, afterN int, later *byte, laterBytes int, soon *byte, r, q float64) float64
	// GatherGroup is [gatherGroup], and ScatterGroup is [scatterGroup].
	GatherGroup, ScatterGroup GroupRoutine

	// Dots is [dots], and AddRows is [addRows]. The later rows follow Later[0] in memory.
	Dots, AddRows func(v *float64, n int, block *Block)
	// SparseDot is [sparseDot].
	SparseDot func(v *float64, x *byte, n int, after *byte, afterN int, later *byte, laterBytes int) float64
	// SparseAdd is [sparseAdd].
	SparseAdd func(v *float64, x *byte, n int, after *byte, afterN int, later *byte, laterBytes int, factor float64)
	// QuadraticStep is [quadraticStep].
	QuadraticStep func(v, g *float32, n int, block *Block)
	Runs
}

// Elementwise routines work on arrays of n numbers, a positive multiple of [Padding].
type Elementwise struct {
	// ColumnDots and AddColumns are [dots] and [addRows] for float32s that lie anywhere.
	ColumnDots, AddColumns func(v *float64, n int, block *Block)
	// Maxima is [maxima].
	Maxima func(top, x *float64, n int)
	// Exponentials is [exponentials].
	Exponentials func(dst, x, top, sum *float64, n int)
	// Logistic is [logistic].
	Logistic func(slope, curvature, score, label, weight *float64, n int) float64
	// UnitLogistic is [unitLogistic].
	UnitLogistic func(slope, curvature, score, label, weight *float64, n int) (linear, excess float64)
	// AddProducts is [addProducts].
	AddProducts func(dst, a *float64, b *float32, n int)
	// ScaleDifferences is [scaleDifferences].
	ScaleDifferences func(dst, a *float64, b *float32, c *float64, n int)
	// Widen and Narrow are [convert].
	Widen  func(dst *float64, x *float32, n int)
	Narrow func(dst *float32, x *float64, n int)
	// CountZeros is [countZeros].
	CountZeros func(x *float32, n int) (zeros, negative int)
	// MagnitudeRange is [magnitudeRange].
	MagnitudeRange func(x *float32, n int) (least, most uint32)
	// AddMoments and ScatterMoments are [addMoments] without and with an index. They take any positive n.
	AddMoments, ScatterMoments func(columns *Moments, x *float32, index *uint32, n int)
}

// A GroupRoutine works on a sparse row of n entries, and on GroupLanes*vectors
// consecutive numbers for each entry, which lie Pair*pairBytes past model.
type GroupRoutine func(model *float64, pairBytes int, x *byte, n int, group *float64, vectors int)

// The size of a group's vectors, and how many of them fit in registers.
const (
	GroupLanes      = 4
	MaxGroupVectors = 12
)

// Set is an instruction set's routines for each form of row.
type Set struct {
	F32, F64     Routines
	Uint8, Int16 WholeRoutines
	// These have only the sparse routines, for the packings of the same names.
	Ones, ShortOnes, Counts Routines
	Elementwise
}

// Portable runs on any processor.
var Portable = &Set{portable[float32](), portable[float64](), portableWhole[uint8](), portableWhole[int16](),
	Ones.portable(), ShortOnes.portable(), Counts.portable(), Elementwise{
		dots[float32], addRows[float32], maxima, exponentials, logistic, unitLogistic, addProducts, scaleDifferences,
		convert[float64, float32], convert[float32, float64], countZeros,
		magnitudeRange, addMoments[float32], addMoments[float32],
	}}

func portable[T Float]() Routines {
	return Routines{
		step[T], sparseStep[T], gatherGroup[T], scatterGroup[T],
		dots[T], addRows[T], sparseDot[T], sparseAdd[T], quadraticStep[T], entryReader(entryAt[T]).runs(),
	}
}

// The vector sets are nil where the processor lacks them.
var (
	AVX2   = detectAVX2()
	AVX512 = detectAVX512()
)

// Prefetch starts to load data[:n] into the cache.
func Prefetch(data *byte, n int) { prefetch(data, n) }
