package scale

import (
	"math"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/simd"
)

// partialStats are one thread's. A column's numbers lie together, so that a sparse value costs one cache miss.
type partialStats struct {
	columns []simd.Moments
	// used, if not nil, gives the features their columns, and places has those of a row.
	used        *subset.Set
	places      []uint32
	ClassWeight []float64
	hash        uint64
	hasher      packed.Hasher
	touched     uint64 // keeps the loads that fetch columns from being optimised away
	memory      *pages.Mapping
	// Most values of wide rows are 1. A byte for each column counts them, and stays in the cache where its moments do not.
	ones *pages.Mapping
	// These hold the rest of a row.
	singles     []float32
	doubles     []float64
	otherPlaces []uint32
	_           [64]byte // keeps the threads' hashes on different cache lines
}

// cachedColumns of moments fit in the second-level cache.
const cachedColumns = 1 << 14

func momentsIn(figures []float64) []simd.Moments {
	return unsafe.Slice((*simd.Moments)(unsafe.Pointer(unsafe.SliceData(figures))), len(figures)/momentsWidth)
}

// add takes a row as [packed.Hasher.Hash] returns it. The caller may know that all its values are 1.
func (stats *partialStats) add(r packed.Row, allOnes bool, s *schema.Schema, weighs bool) {
	class := 0
	if s.Task != schema.Regression {
		class = s.Class(r.Label)
	}
	stats.ClassWeight[class] += r.Weight
	columns, index := stats.columnsOf(r)
	weight := 1.0
	if weighs {
		weight = r.Weight
	}
	counted := allOnes && weight == 1 && index != nil && len(columns) > cachedColumns
	if !counted {
		r = stats.hasher.Widen(r)
	}
	switch {
	case counted:
		ones := stats.counters()
		for _, column := range index {
			if ones[column]++; ones[column] == 0 {
				addOnes(&columns[column], 1<<8)
			}
		}
	case r.ValueBytes == 4:
		addRow(stats, columns, packed.Values[float32](r), index, weight, &stats.singles)
	default:
		addRow(stats, columns, packed.Values[float64](r), index, weight, &stats.doubles)
	}
}

func addRow[T simd.Float](stats *partialStats, columns []simd.Moments, values []T, index []uint32, weight float64, others *[]T) {
	if index != nil && len(columns) > cachedColumns {
		if weight == 1 {
			values, index = countOnes(stats, values, index, others)
		}
		// So short a loop has all of a row's cache misses under way at once.
		touched := uint64(0)
		for _, column := range index {
			touched |= math.Float64bits(columns[column].Present)
		}
		stats.touched = touched
	}
	addWeighted(columns, values, index, weight)
}

func (stats *partialStats) counters() []uint8 {
	if stats.ones == nil {
		stats.ones = pages.Map(len(stats.columns))
	}
	return stats.ones.Data
}

// countOnes counts the values that are 1, and returns the others.
func countOnes[T simd.Float](stats *partialStats, values []T, index []uint32, others *[]T) ([]T, []uint32) {
	*others, stats.otherPlaces = slices.Grow((*others)[:0], len(values)), slices.Grow(stats.otherPlaces[:0], len(values))
	rest, places, ones, n := (*others)[:len(values)], stats.otherPlaces[:len(values)], stats.counters(), 0
	for k, column := range index[:len(values)] {
		one := 0 // which takes no branch, since counts are 1 at random
		if values[k] == 1 {
			one = 1
		}
		count := int(ones[column]) + one
		rest[n], places[n], ones[column], n = values[k], column, uint8(count), n+1-one
		if count == 1<<8 {
			addOnes(&stats.columns[column], 1<<8)
		}
	}
	return rest[:n], places[:n]
}

func addOnes(m *simd.Moments, n float64) {
	m.Present, m.Sum, m.Squares = m.Present+n, m.Sum+n, m.Squares+n
	if m.Largest < 1 {
		m.Largest = 1
	}
}

// finish adds the ones that have only been counted.
func (stats *partialStats) finish() {
	if stats.ones == nil {
		return
	}
	for column, n := range stats.ones.Data {
		if n > 0 {
			addOnes(&stats.columns[column], float64(n))
		}
	}
	stats.ones.Release()
}

// addWeighted is [simd.AddMoments] for a row of any weight.
func addWeighted[T simd.Float](columns []simd.Moments, values []T, index []uint32, weight float64) {
	if weight == 1 {
		simd.AddMoments(columns, values, index)
		return
	}
	for k, value := range values {
		if index != nil {
			k = int(index[k])
		}
		if x := float64(value); x != 0 && weight > 0 {
			addMoments(&columns[k], &simd.Moments{Present: weight, Sum: weight * x, Squares: weight * x * x, Largest: math.Abs(x)})
		}
	}
}

// columnsOf gives the columns from the first of a run on, or else all of them and the row's places there.
func (stats *partialStats) columnsOf(r packed.Row) (columns []simd.Moments, index []uint32) {
	switch run := r.First != packed.Scattered; {
	case run && stats.used == nil:
		return stats.columns[r.First:], nil
	case run: // all of whose features count as used
		return stats.columns[stats.used.Place(r.First):], nil
	case stats.used == nil:
		return stats.columns, r.Index()
	}
	stats.places = append(stats.places[:0], r.Index()...)
	for k, feature := range stats.places {
		stats.places[k] = uint32(stats.used.Place(feature))
	}
	return stats.columns, stats.places
}

func addMoments(sums, m *simd.Moments) {
	*sums = simd.Moments{
		Present: sums.Present + m.Present, Sum: sums.Sum + m.Sum, Squares: sums.Squares + m.Squares, Largest: max(sums.Largest, m.Largest),
	}
}

// mergeParts adds the threads' parts to the first, in order, and releases the others.
func mergeParts(parts []*partialStats, threads int) *partialStats {
	const stretch = 1 << 16
	all := parts[0]
	cluster.ForEach((len(all.columns)+stretch-1)/stretch, threads, func(i int) {
		for _, part := range parts[1:] {
			for column := i * stretch; column < min((i+1)*stretch, len(all.columns)); column++ {
				addMoments(&all.columns[column], &part.columns[column])
			}
		}
	})
	for _, part := range parts[1:] {
		floats.Add(all.ClassWeight, part.ClassWeight)
		all.hash += part.hash
		part.memory.Release()
	}
	return all
}
