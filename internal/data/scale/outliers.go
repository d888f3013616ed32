package scale

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/random"
)

// bulk describes a column's values without their outliers. If most rows lack the column it
// describes the non-zeros, about a centre of 0.
type bulk struct{ centre, spread float64 }

// outlierRatio is how far a column's deviation may exceed its bulk's spread. Dividing by no
// less than that leaves the bulk wide enough for the penalty, and the outliers as small as may be.
const outlierRatio = 8

func (b bulk) divisor() float64 { return outlierRatio * b.spread }

// centre is the mean of a column that most rows have, without its outliers.
func (stats *Stats) centre(column int) float64 {
	if b, ok := stats.bulks[column]; ok && stats.common(column) {
		return b.centre
	}
	return stats.mean(column)
}

// spread is the deviation of a column, without its outliers.
func (stats *Stats) spread(column int) float64 {
	if len(stats.bulks) > 0 {
		if b, ok := stats.bulks[column]; ok {
			return b.spread
		}
	}
	return stats.deviation(column)
}

// plainSpread is what a bulk's spread is compared with.
func (stats *Stats) plainSpread(column int) float64 {
	if stats.common(column) {
		return stats.deviation(column)
	}
	return math.Sqrt(stats.squares[column] / stats.present[column])
}

// suspect reports whether the sums leave room for outliers: the largest value lies far out,
// or so near the mean that the deviation must come from the other side.
func (stats *Stats) suspect(column int) bool {
	const far, near = 4, 0.5
	if stats.present[column] < oftenShare*stats.rows || stats.constant(column) || stats.indicator(column) || stats.isWord(column) ||
		stats.isCurve(column) {
		return false
	}
	if !stats.common(column) {
		return stats.largest[column] > far*stats.plainSpread(column)
	}
	reach := (stats.largest[column] - math.Abs(stats.mean(column))) / stats.deviation(column)
	return reach > far || reach < near
}

// FindOutliers sets the bulks that the scaling needs, and returns the worst outlier or nil.
func (o *Options) FindOutliers(staged *packed.Stage, stats *Stats) *Outlier {
	if o.Scaling != Robust && (cmp.Or(o.Scaling, Auto) != Auto || o.Rules.NoSpreadTests) {
		return nil
	}
	// Only the columns that most rows have can turn scaling on, so the others may not be needed.
	rescales := o.resolve(stats) != None
	stats.findBulks(staged, rescales)
	switch {
	case o.resolve(stats) == None:
		stats.setBulks(nil)
	case !rescales:
		stats.findBulks(staged, true)
	}
	if len(stats.bulks) == 0 {
		return nil
	}
	return stats.worstOutlier(staged)
}

func (stats *Stats) setBulks(bulks map[int]bulk) {
	if len(bulks)+len(stats.bulks) > 0 {
		stats.alike = nil
	}
	stats.bulks = bulks
}

func (stats *Stats) findBulks(staged *packed.Stage, uncommonToo bool) {
	var suspects []int
	for column := range stats.sum {
		if (uncommonToo || stats.common(column)) && stats.suspect(column) {
			suspects = append(suspects, column)
		}
	}
	found := map[int]bulk{}
	defer stats.setBulks(found)
	if len(suspects) == 0 {
		return
	}
	samples := sampleRows(staged, len(suspects), stats.weighs, func(r packed.Row, k int) float64 {
		return r.Value(stats.feature(suspects[k]))
	})
	bulks := make([]bulk, len(suspects))
	staged.ForEach(len(suspects), func(k int) { bulks[k] = bulkOf(samples[k], stats.common(suspects[k])) })
	for k, column := range suspects {
		if b := bulks[k]; b.spread > 0 && b.divisor() < stats.plainSpread(column) {
			found[column] = b
		}
	}
}

// LabelSpread is the deviation of a sample of the labels, without their outliers. All ranks call it together.
func LabelSpread(staged *packed.Stage) float64 {
	return bulkOf(sampleRows(staged, 1, true, func(r packed.Row, _ int) float64 { return r.Label })[0], true).spread
}

// sampleKey keeps these draws apart from those of package partition.
const sampleKey = 3 + 1<<32

// sampleRows gives every rank n values, each sorted, of the same random training rows. If it weighs, it leaves out those of no weight.
func sampleRows(staged *packed.Stage, n int, weighs bool, value func(r packed.Row, k int) float64) [][]float64 {
	const fewestRows, mostRows, mostValues = 100, 1000, 1 << 20
	stretch := max(1, staged.Total/int64(min(max(mostValues/n, fewestRows), mostRows)))
	drawn := make([][]float64, len(staged.Pieces)) // n values for each row
	staged.ForEach(len(drawn), func(i int) {
		p := staged.Pieces[i]
		// One row is drawn from each stretch. The seed is left out, so that it changes no scale.
		var chosen []int64
		for s := p.FirstRow / stretch; s*stretch < p.FirstRow+p.Rows; s++ {
			draws := random.Keyed(sampleKey, uint64(s))
			if row := s*stretch + int64(draws.Below(uint64(stretch))); row >= p.FirstRow && row < p.FirstRow+p.Rows && p.Trains(row) {
				chosen = append(chosen, row)
			}
		}
		if len(chosen) == 0 {
			return
		}
		p.Each(func(row int64, r packed.Row) {
			if len(chosen) > 0 && row == chosen[0] {
				chosen = chosen[1:]
				for k := 0; k < n && (r.Weight > 0 || !weighs); k++ {
					drawn[i] = append(drawn[i], value(r, k))
				}
			}
		})
	})
	all := make([][]float64, n)
	for i, x := range slices.Concat(cluster.Gather(staged.Comm, slices.Concat(drawn...))...) {
		all[i%n] = append(all[i%n], x)
	}
	staged.ForEach(n, func(k int) { slices.Sort(all[k]) })
	return all
}

// bulkOf winsorises sorted values: the twentieth at either end is moved in to the rest.
func bulkOf(sorted []float64, common bool) bulk {
	const tailShare, fewest = 20, 20
	if !common {
		sorted = slices.DeleteFunc(sorted, func(x float64) bool { return x == 0 })
	}
	n := len(sorted)
	if n < fewest {
		return bulk{}
	}
	low, high := sorted[n/tailShare], sorted[n-1-n/tailShare]
	for i, x := range sorted {
		sorted[i] = min(max(x, low), high)
	}
	mean, deviation := stat.PopMeanStdDev(sorted, nil)
	switch {
	case !common:
		return bulk{0, math.Hypot(mean, deviation)}
	case low == high: // the outliers are all that the column has to tell
		return bulk{}
	}
	return bulk{mean, deviation}
}

// Outlier is the most distant cell of the column that outliers distort the most.
type Outlier struct {
	Feature         int
	Value, Distance float64
	// Line is within the piece.
	Span source.Span
	Line int64
	// Others counts the other columns that have outliers.
	Others int
}

func (stats *Stats) worstOutlier(staged *packed.Stage) *Outlier {
	column := slices.MaxFunc(slices.Sorted(maps.Keys(stats.bulks)), func(a, b int) int {
		return cmp.Compare(RoundSum(stats.plainSpread(a)/stats.bulks[a].spread), RoundSum(stats.plainSpread(b)/stats.bulks[b].spread))
	})
	feature, b, mine := stats.feature(column), stats.bulks[column], make([]Outlier, len(staged.Pieces)+1)
	staged.ForEach(len(staged.Pieces), func(i int) {
		p := staged.Pieces[i]
		p.Each(func(row int64, r packed.Row) {
			if value := r.Value(feature); math.Abs(value-b.centre) > mine[i].Distance && p.Trains(row) && r.Weight > 0 {
				mine[i] = Outlier{Value: value, Distance: math.Abs(value - b.centre), Span: p.Span, Line: int64(r.Worker)}
			}
		})
	})
	farther := func(a, b Outlier) int {
		return cmp.Or(cmp.Compare(a.Distance, b.Distance), b.Span.Compare(a.Span))
	}
	worst := slices.MaxFunc(cluster.Gather(staged.Comm, slices.MaxFunc(mine, farther)), farther)
	worst.Feature, worst.Value, worst.Others = feature, worst.Value+stats.origin(column), len(stats.bulks)-1
	return &worst
}
