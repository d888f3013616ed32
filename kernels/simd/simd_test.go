package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// guarded is n random numbers at an odd address, with sentinels on both sides.
func guarded(random *rand.Rand, n int) (all []float64, inside *float64) {
	const margin = 9
	all = slices.Repeat([]float64{-777}, n+2*margin)
	for i := range n {
		all[margin+i] = random.NormFloat64()
	}
	return all, &all[margin]
}

func bytesOf[T any](items []T) *byte { return (*byte)(unsafe.Pointer(unsafe.SliceData(items))) }

// exercise runs every routine on the same numbers, and returns all the memory that they could reach.
func exercise[T Float](routines Routines, size int) []float64 {
	random := rand.New(rand.NewPCG(uint64(size), 1))
	n := Padding * size
	var block Block
	for k := range BlockRows {
		row := make([]T, n)
		for i := range row {
			row[i] = T(random.NormFloat64())
		}
		block.Now[k], block.Next[BlockRows-1-k], block.Later[k] = bytesOf(row), bytesOf(row), bytesOf(row)
		block.OnV[k], block.OnU[k] = random.NormFloat64(), random.NormFloat64()
	}
	allV, v := guarded(random, n)
	allU, u := guarded(random, n)
	routines.Step(v, u, n, &block)

	entries := make([]Entry[T], size-1, size)
	for k := range entries {
		entries[k] = Entry[T]{Pair: uint32(2 * k), Value: T(random.NormFloat64())}
	}
	x := bytesOf(entries)
	allPairs, pairs := guarded(random, 2*len(entries))
	results := []float64{routines.SparseStep(pairs, x, len(entries), x, len(entries), x, len(entries), x, 0, nil, 0.5, -2)}

	vectors := 1 + size%MaxGroupVectors
	allGroups, groups := guarded(random, GroupLanes*vectors*len(entries))
	allFactors, factors := guarded(random, GroupLanes*vectors)
	allScores, scores := guarded(random, GroupLanes*vectors)
	routines.ScatterGroup(groups, 4*GroupLanes*vectors, x, len(entries), factors, vectors)
	routines.GatherGroup(groups, 4*GroupLanes*vectors, x, len(entries), scores, vectors)
	return slices.Concat(results, block.Dots[:], block.Gram[:], allV, allU, allPairs, allGroups, allFactors, allScores)
}

func TestAssemblyWritesWhatItsTwinWritesAndNothingElse(t *testing.T) {
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-12*(1+math.Abs(b)) }
	for name, set := range map[string]*Set{"AVX2": AVX2, "AVX512": AVX512} {
		for size := 1; set != nil && size <= 25; size++ {
			if !slices.EqualFunc(exercise[float32](set.F32, size), exercise[float32](Portable.F32, size), near) {
				t.Errorf("%s differs on float32 rows of size %d", name, size)
			}
			if !slices.EqualFunc(exercise[float64](set.F64, size), exercise[float64](Portable.F64, size), near) {
				t.Errorf("%s differs on float64 rows of size %d", name, size)
			}
		}
	}
}
