package load

import (
	"fmt"
	"hash/crc32"
	"math"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/random"
	"localsgd/kernels/simd"
)

// columnStats describe the training rows of all ranks.
type columnStats struct {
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
	// classWeight sums the row weights of each class; regression has one class.
	classWeight []float64
	fingerprint string

	hash   uint64
	memory *pages.Mapping
}

func newColumnStats(s *schema.Schema) *columnStats {
	d := s.Features
	stats := &columnStats{classWeight: make([]float64, max(1, len(s.Labels))), memory: pages.Map(4 * 8 * d)}
	all := pages.View[float64](stats.memory.Data)
	stats.present, stats.sum, stats.squares, stats.largest = all[:d], all[d:2*d], all[2*d:3*d], all[3*d:]
	return stats
}

// sums is present, sum and squares together.
func (stats *columnStats) sums() []float64 {
	return pages.View[float64](stats.memory.Data)[:3*len(stats.sum)]
}

func (stats *columnStats) release() { stats.memory.Release() }

func (stats *columnStats) mean(column int) float64 { return stats.sum[column] / stats.rows }

func (stats *columnStats) deviation(column int) float64 {
	mean := stats.mean(column)
	return math.Sqrt(max(0, stats.squares[column]/stats.rows-mean*mean))
}

// deviations gives each column's standard deviation.
func (stats *columnStats) deviations() []float32 {
	deviations := make([]float32, len(stats.sum))
	for column := range deviations {
		deviations[column] = float32(stats.deviation(column))
	}
	return deviations
}

// keepMeans gives a table's complete columns the means that new data may need for its
// missing cells. The other columns have had theirs since the table was profiled.
func (stats *columnStats) keepMeans(s *schema.Table) {
	for feature, c := range s.Spans() {
		if c.IsValue() && c.Missing == 0 {
			c.Mean = stats.origin(feature) + roundSum(stats.mean(feature))
		}
	}
}

// measure finds the statistics and the fingerprint of staged rows that follow the schema.
func (l *loader) measure(staged *stage, s *schema.Schema, plan shardPlan) *columnStats {
	// Each thread needs sums of its own, which on wide data must be earned by many values.
	const columnsInAll, valuesEach = 1 << 19, 8
	earned := int(staged.held / 8 / valuesEach / int64(s.Features))
	threads := max(1, min(l.Threads, max(columnsInAll/s.Features, earned)))
	parts := make([]*partialStats, threads)
	cluster.OnThreads(threads, func(thread int) {
		part := newPartialStats(s)
		parts[thread] = part
		first, end := cluster.Share(len(staged.pieces), thread, threads)
		for _, p := range staged.pieces[first:end] {
			p.each(func(row int64, r packedRow) {
				part.hash += hashRow(row, r)
				if plan.trainingRow(row) >= 0 {
					part.add(r, s)
				}
			})
		}
	})
	stats := mergeStats(s, parts, l.Threads)
	l.comm.Allreduce(stats.sums(), collective.Sum)
	l.comm.Allreduce(stats.largest, collective.Max)
	l.comm.Allreduce(stats.classWeight, collective.Sum)
	var hash uint64
	for _, h := range cluster.Gather(l.comm, stats.hash) {
		hash += h
	}
	stats.words = wordRanges(s.Table)
	stats.rows, stats.fingerprint = float64(plan.rows), fmt.Sprintf("%016x", hash)
	return stats
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// hashRow is stored, in sum, in checkpoints: it must never change.
func hashRow(row int64, r packedRow) uint64 {
	return uint64(random.Keyed(uint64(row)^uint64(r.position)<<48, math.Float64bits(r.label), math.Float64bits(r.weight),
		uint64(r.first)<<32|uint64(crc32.Checksum(r.body, castagnoli))))
}

// partialStats are one thread's. A column's numbers lie together, so that a sparse value costs one cache miss.
type partialStats struct {
	columns     []simd.Moments
	classWeight []float64
	hash        uint64
	memory      *pages.Mapping
	_           [64]byte // keeps the threads' hashes on different cache lines
}

func newPartialStats(s *schema.Schema) *partialStats {
	memory := pages.Map(s.Features * int(unsafe.Sizeof(simd.Moments{})))
	columns := unsafe.Slice((*simd.Moments)(unsafe.Pointer(unsafe.SliceData(memory.Data))), s.Features)
	return &partialStats{columns: columns, classWeight: pages.Make[float64](max(1, len(s.Labels))), memory: memory}
}

func (stats *partialStats) add(r packedRow, s *schema.Schema) {
	class := 0
	if s.Task != schema.Regression {
		class = s.Class(r.label)
	}
	stats.classWeight[class] += r.weight
	columns := stats.columns
	if r.first != scattered {
		columns = columns[r.first:]
	}
	if r.valueBytes == 4 {
		simd.AddMoments(columns, valuesOf[float32](r), r.index())
	} else {
		simd.AddMoments(columns, valuesOf[float64](r), r.index())
	}
}

// mergeStats adds up the threads' parts in order. It releases all but the first before it takes new memory.
func mergeStats(s *schema.Schema, parts []*partialStats, threads int) *columnStats {
	const stretch = 1 << 16
	overColumns := func(visit func(first, end int)) {
		cluster.ForEach((s.Features+stretch-1)/stretch, threads, func(i int) { visit(i*stretch, min((i+1)*stretch, s.Features)) })
	}
	all := parts[0]
	overColumns(func(first, end int) {
		for _, part := range parts[1:] {
			for k, c := range part.columns[first:end] {
				sums := &all.columns[first+k]
				*sums = simd.Moments{Present: sums.Present + c.Present, Sum: sums.Sum + c.Sum, Squares: sums.Squares + c.Squares, Largest: max(sums.Largest, c.Largest)}
			}
		}
	})
	for _, part := range parts[1:] {
		floats.Add(all.classWeight, part.classWeight)
		all.hash += part.hash
		part.memory.Release()
	}
	defer all.memory.Release()
	stats := newColumnStats(s)
	stats.hash, stats.classWeight = all.hash, all.classWeight
	overColumns(func(first, end int) {
		for k, c := range all.columns[first:end] {
			if c.Present > 0 { // the pages of unused columns stay untouched
				stats.present[first+k], stats.sum[first+k], stats.squares[first+k], stats.largest[first+k] = c.Present, c.Sum, c.Squares, c.Largest
			}
		}
	})
	return stats
}

// chooseWeights returns each class's factor on its rows' weights. They then
// average 1, so that the objective is the weighted mean of the losses.
func (l *loader) chooseWeights(stats *columnStats, s *schema.Schema) ([]float64, error) {
	total, classes := floats.Sum(stats.classWeight), floats.Count(func(w float64) bool { return w > 0 }, stats.classWeight)
	switch {
	case total == 0 || math.IsInf(total, 0):
		return nil, fault.Input("the rows' weights add up to %v; give them ordinary positive numbers", total)
	case l.Balanced && s.Task == schema.Regression:
		return nil, fault.Input("--class-weight needs classes, and the labels are fitted as quantities; add --loss softmax, or leave it out")
	case classes == 1 && s.Task != schema.Regression && l.Known == nil:
		return nil, fault.Input("only one class is left to train on; check the rows' weights and --holdout")
	}
	factors := make([]float64, len(stats.classWeight))
	for class, weight := range stats.classWeight {
		factors[class] = stats.rows / total
		if l.Balanced && weight > 0 {
			factors[class] = stats.rows / (float64(classes) * weight)
		}
	}
	return factors, nil
}
