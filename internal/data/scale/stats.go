package scale

import (
	"fmt"
	"math"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// Stats describe the training rows of all ranks.
type Stats struct {
	rows float64
	// For each column: how many values are not zero, their sum, the sum of their
	// squares and the largest magnitude.
	present, sum, squares, largest []float64
	// shift was taken off each column before it was measured, if it is not nil.
	shift []float64
	// bulks has the columns whose deviation is mostly the work of a few outliers.
	bulks map[int]bulk
	// words has the features of free text, as ranges. They have unit length together, and keep it.
	words [][2]int
	// ClassWeight sums the row weights of each class; regression has one class.
	ClassWeight []float64
	// Fingerprint changes with the rows, held out or not, and with their order.
	Fingerprint string

	hash   uint64
	memory *pages.Mapping
}

func newStats(s *schema.Schema) *Stats {
	d := s.Features
	stats := &Stats{ClassWeight: make([]float64, max(1, len(s.Labels))), memory: pages.Map(4 * 8 * d)}
	all := pages.View[float64](stats.memory.Data)
	stats.present, stats.sum, stats.squares, stats.largest = all[:d], all[d:2*d], all[2*d:3*d], all[3*d:]
	return stats
}

// sums is present, sum and squares together.
func (stats *Stats) sums() []float64 {
	return pages.View[float64](stats.memory.Data)[:3*len(stats.sum)]
}

// Release frees the sums.
func (stats *Stats) Release() { stats.memory.Release() }

func (stats *Stats) mean(column int) float64 { return stats.sum[column] / stats.rows }

// Largest is the greatest magnitude in a column.
func (stats *Stats) Largest(column int) float64 { return stats.largest[column] }

// Deviation is a column's standard deviation.
func (stats *Stats) Deviation(column int) float64 {
	mean := stats.mean(column)
	return math.Sqrt(max(0, stats.squares[column]/stats.rows-mean*mean))
}

// Deviations gives each column's standard deviation.
func (stats *Stats) Deviations() *Numbers {
	deviations := make([]float32, len(stats.sum))
	for column := range deviations {
		deviations[column] = float32(stats.Deviation(column))
	}
	return &Numbers{deviations}
}

// KeepMeans gives a table's complete columns the means that new data may need for its
// missing cells. The other columns have had theirs since the table was profiled.
func (stats *Stats) KeepMeans(s *schema.Table) {
	for feature, c := range s.Spans() {
		if c.IsValue() && c.Missing == 0 {
			c.Mean = stats.origin(feature) + RoundSum(stats.mean(feature))
		}
	}
}

// Measure finds the statistics and the fingerprint of staged rows that follow the schema.
// shift is what has been applied to them, or nil. All ranks call it together.
func Measure(staged *packed.Stage, s *schema.Schema, shift *Transform) *Stats {
	// Each thread needs sums of its own, which on wide data must be earned by many values.
	const columnsInAll, valuesEach = 1 << 19, 8
	earned := int(staged.Bytes / 8 / valuesEach / int64(s.Features))
	threads := max(1, min(staged.Threads, max(columnsInAll/s.Features, earned)))
	parts := make([]*partialStats, threads)
	cluster.OnThreads(threads, func(thread int) {
		part := newPartialStats(s)
		parts[thread] = part
		var scratch []byte
		first, end := cluster.Share(len(staged.Pieces), thread, threads)
		for _, p := range staged.Pieces[first:end] {
			p.Each(func(row int64, r packed.Row) {
				r = r.Widened(staged.Bits, &scratch)
				part.hash += r.Hash(row)
				if p.Trains(row) {
					part.add(r, s)
				}
			})
		}
	})
	stats := mergeStats(s, parts, staged.Threads)
	staged.Comm.Allreduce(stats.sums(), collective.Sum)
	staged.Comm.Allreduce(stats.largest, collective.Max)
	staged.Comm.Allreduce(stats.ClassWeight, collective.Sum)
	var hash uint64
	for _, h := range cluster.Gather(staged.Comm, stats.hash) {
		hash += h
	}
	if shift != nil {
		stats.shift = shift.Centre
	}
	stats.words = wordRanges(s.Table)
	stats.rows, stats.Fingerprint = float64(staged.TrainingRows()), fmt.Sprintf("%016x", hash)
	return stats
}

// partialStats are one thread's. A column's numbers lie together, so that a sparse value costs one cache miss.
type partialStats struct {
	columns     []simd.Moments
	ClassWeight []float64
	hash        uint64
	memory      *pages.Mapping
	_           [64]byte // keeps the threads' hashes on different cache lines
}

func newPartialStats(s *schema.Schema) *partialStats {
	memory := pages.Map(s.Features * int(unsafe.Sizeof(simd.Moments{})))
	columns := unsafe.Slice((*simd.Moments)(unsafe.Pointer(unsafe.SliceData(memory.Data))), s.Features)
	return &partialStats{columns: columns, ClassWeight: pages.Make[float64](max(1, len(s.Labels))), memory: memory}
}

func (stats *partialStats) add(r packed.Row, s *schema.Schema) {
	class := 0
	if s.Task != schema.Regression {
		class = s.Class(r.Label)
	}
	stats.ClassWeight[class] += r.Weight
	columns := stats.columns
	if r.First != packed.Scattered {
		columns = columns[r.First:]
	}
	if r.ValueBytes == 4 {
		simd.AddMoments(columns, packed.Values[float32](r), r.Index())
	} else {
		simd.AddMoments(columns, packed.Values[float64](r), r.Index())
	}
}

// mergeStats adds up the threads' parts in order. It releases all but the first before it takes new memory.
func mergeStats(s *schema.Schema, parts []*partialStats, threads int) *Stats {
	const stretch = 1 << 16
	overColumns := func(visit func(first, end int)) {
		cluster.ForEach((s.Features+stretch-1)/stretch, threads, func(i int) { visit(i*stretch, min((i+1)*stretch, s.Features)) })
	}
	all := parts[0]
	overColumns(func(first, end int) {
		for _, part := range parts[1:] {
			for k, c := range part.columns[first:end] {
				sums := &all.columns[first+k]
				*sums = simd.Moments{
					Present: sums.Present + c.Present, Sum: sums.Sum + c.Sum, Squares: sums.Squares + c.Squares,
					Largest: max(sums.Largest, c.Largest),
				}
			}
		}
	})
	for _, part := range parts[1:] {
		floats.Add(all.ClassWeight, part.ClassWeight)
		all.hash += part.hash
		part.memory.Release()
	}
	defer all.memory.Release()
	stats := newStats(s)
	stats.hash, stats.ClassWeight = all.hash, all.ClassWeight
	overColumns(func(first, end int) {
		for k, c := range all.columns[first:end] {
			if c.Present > 0 { // the pages of unused columns stay untouched
				j := first + k
				stats.present[j], stats.sum[j], stats.squares[j], stats.largest[j] = c.Present, c.Sum, c.Squares, c.Largest
			}
		}
	})
	return stats
}
