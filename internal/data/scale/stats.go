package scale

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/scatter"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/simd"
)

// Stats describe the training rows of all ranks.
type Stats struct {
	// rows counts them. Weights are scaled to add up to that.
	rows float64
	// For each column: how many values are not zero, their sum and the sum of their
	// squares, all by the rows' weights, and the largest magnitude.
	present, sum, squares, largest []float64
	// weighs is false under the rules of the releases, which gave every row the weight 1 here.
	weighs bool
	// The columns are all the features, unless the data is wide. They are then those that features lists, rising.
	wide        bool
	features    []uint32
	allFeatures int
	// shift was applied to the rows before they were measured, if it is not nil.
	shift *Transform
	// bulks has the columns whose deviation is mostly the work of a few outliers.
	bulks map[int]bulk
	// alike remembers whether the columns need no rescaling, until the bulks change.
	alike *bool
	// words has the features of free text, as ranges. They have unit length together, and keep it.
	words [][2]int
	// curves has those of the curves. Their scale is their smoothness, so they keep it, and decide nothing of the others'.
	curves [][2]int
	// ClassWeight sums the row weights of each class; regression has one class.
	ClassWeight []float64
	// Fingerprint changes with the rows, held out or not, and with their order.
	Fingerprint string

	comm        collective.Comm
	rank, ranks int
	memory      *pages.Mapping
}

func (stats *Stats) allocate(d int) {
	stats.memory = pages.Map(4 * 8 * d)
	all := pages.View[float64](stats.memory.Data)
	stats.present, stats.sum, stats.squares, stats.largest = all[:d], all[d:2*d], all[2*d:3*d], all[3*d:]
}

func (stats *Stats) set(column int, m *simd.Moments) {
	stats.present[column], stats.sum[column], stats.squares[column], stats.largest[column] = m.Present, m.Sum, m.Squares, m.Largest
}

// sums is present, sum and squares together.
func (stats *Stats) sums() []float64 {
	return pages.View[float64](stats.memory.Data)[:3*len(stats.sum)]
}

// Release frees the sums.
func (stats *Stats) Release() { stats.memory.Release() }

func (stats *Stats) mean(column int) float64 { return stats.sum[column] / stats.rows }

// deviation is a column's standard deviation.
func (stats *Stats) deviation(column int) float64 {
	mean := stats.mean(column)
	return math.Sqrt(max(0, stats.squares[column]/stats.rows-mean*mean))
}

// Deviations gives each column's standard deviation.
func (stats *Stats) Deviations() *Numbers {
	// Rounding takes off the bits that depend on the ranks.
	return stats.numbers(0, func(column int) float64 { return float64(float32(stats.deviation(column))) })
}

// Means gives the mean row, in the user's units. With sparse, a feature of wide data that fewer than one row
// in a thousand have counts as 0, which leaves at most a thousand times the values of a row.
func (stats *Stats) Means(sparse bool) *Numbers {
	const rare = 1e-3
	return stats.numbers(0, func(column int) float64 {
		if sparse && stats.wide && stats.present[column] < rare*stats.rows {
			return stats.origin(column)
		}
		return stats.origin(column) + RoundSum(stats.mean(column))
	})
}

// KeepMeans gives a table's complete columns the means that new data may need for its
// missing cells. The other columns have had theirs since the table was profiled.
func (stats *Stats) KeepMeans(s *schema.Table) {
	for feature, c := range s.Spans() {
		if c.IsValue() && c.Missing == 0 {
			column := stats.column(feature)
			c.Mean = stats.origin(column) + RoundSum(stats.mean(column))
		}
	}
}

// Measure finds the statistics and the fingerprint of staged rows that follow the schema.
// shift is what has been applied to them, or nil. All ranks call it together.
func Measure(staged *packed.Stage, s *schema.Schema, shift *Transform, wide bool, rules schema.Rules) *Stats {
	comm := staged.Comm
	stats := &Stats{
		rows: float64(staged.TrainingRows()), wide: wide, allFeatures: s.Features, shift: shift,
		words: wordRanges(s.Table), curves: curveRanges(s.Table),
		comm: comm, rank: comm.Rank(), ranks: comm.Size(), weighs: !rules.AllRowsAlike,
	}
	var own *partialStats
	if wide {
		always := alwaysShared(s, shift)
		used := stagedFeatures(staged, s.Features, always)
		own = stats.measureOwn(staged, s, used)
		stats.keepOwn(scatter.Table{Width: momentsWidth, Features: used.Members(), Values: pages.View[float64](own.memory.Data)}, always)
	} else {
		own = stats.measureOwn(staged, s, nil)
		stats.allocate(s.Features)
		for column := range own.columns {
			stats.set(column, &own.columns[column])
		}
		comm.Allreduce(stats.sums(), collective.Sum)
		comm.Allreduce(stats.largest, collective.Max)
	}
	own.memory.Release()
	var hash uint64
	for _, h := range cluster.Gather(comm, own.hash) {
		hash += h
	}
	stats.Fingerprint = fmt.Sprintf("%016x", hash)
	return stats
}

// measureOwn measures this rank's rows, with a column for each feature that is used, or for all if that is nil.
// It sets the classes' weights.
func (stats *Stats) measureOwn(staged *packed.Stage, s *schema.Schema, used *subset.Set) *partialStats {
	columns := s.Features
	if used != nil {
		if columns = used.Len(); columns == s.Features {
			used = nil // each feature is its own place
		}
	}
	// Each thread needs sums of its own, which on wide data must be earned.
	const columnsInAll = 1 << 19
	threads := max(1, min(staged.Threads, max(columnsInAll/max(1, columns), earnedCopies(staged, columns))))
	parts := make([]*partialStats, threads)
	cluster.OnThreads(threads, func(thread int) {
		part := &partialStats{used: used, memory: pages.Map(8 * momentsWidth * columns)}
		part.ClassWeight = pages.Make[float64](max(1, len(s.Labels)))
		parts[thread], part.columns = part, momentsIn(pages.View[float64](part.memory.Data))
		part.hasher.Bits = staged.Bits
		first, end := cluster.Share(len(staged.Pieces), thread, threads)
		for _, p := range staged.Pieces[first:end] {
			p.Each(func(row int64, r packed.Row) {
				hash, wide := part.hasher.Hash(r, row)
				if part.hash += hash; p.Trains(row) {
					part.add(wide, r.ValueBytes == 0, s, stats.weighs)
				}
			})
		}
		part.finish()
	})
	own := mergeParts(parts, staged.Threads)
	stats.ClassWeight = own.ClassWeight
	stats.comm.Allreduce(stats.ClassWeight, collective.Sum)
	if factor := stats.rows / floats.Sum(stats.ClassWeight); stats.weighs && factor != 1 {
		for i := range own.columns {
			m := &own.columns[i]
			m.Present, m.Sum, m.Squares = factor*m.Present, factor*m.Sum, factor*m.Squares
		}
	}
	return own
}

// earnedCopies is how many times a rank has enough values to justify sums for so many columns.
func earnedCopies(staged *packed.Stage, columns int) int {
	const valueBytes, valuesEach = 8, 8
	return int(staged.Bytes / valueBytes / valuesEach / int64(max(1, columns)))
}
