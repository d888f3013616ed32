package load

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"localsgd/internal/data/schema"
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
func (stats *columnStats) centre(column int) float64 {
	if b, ok := stats.bulks[column]; ok && stats.common(column) {
		return b.centre
	}
	return stats.mean(column)
}

// spread is the deviation of a column, without its outliers.
func (stats *columnStats) spread(column int) float64 {
	if len(stats.bulks) > 0 {
		if b, ok := stats.bulks[column]; ok {
			return b.spread
		}
	}
	return stats.deviation(column)
}

// plainSpread is what a bulk's spread is compared with.
func (stats *columnStats) plainSpread(column int) float64 {
	if stats.common(column) {
		return stats.deviation(column)
	}
	return math.Sqrt(stats.squares[column] / stats.present[column])
}

// suspect reports whether the sums leave room for outliers: the largest value lies far out,
// or so near the mean that the deviation must come from the other side.
func (stats *columnStats) suspect(column int) bool {
	const far, near = 4, 0.5
	if stats.present[column] < oftenShare*stats.rows || stats.constant(column) || stats.indicator(column) || stats.isWord(column) {
		return false
	}
	if !stats.common(column) {
		return stats.largest[column] > far*stats.plainSpread(column)
	}
	reach := (stats.largest[column] - math.Abs(stats.mean(column))) / stats.deviation(column)
	return reach > far || reach < near
}

// findOutliers sets the bulks that the scaling needs. All ranks call it together.
func (l *loader) findOutliers(staged *stage, stats *columnStats, s *schema.Schema, plan shardPlan) {
	if l.Scale != ScaleRobust && (cmp.Or(l.Scale, ScaleAuto) != ScaleAuto || l.Columns.FirstRules) {
		return
	}
	// Only the columns that most rows have can turn scaling on, so the others may not be needed.
	rescales := l.scaling(stats) != ScaleNone
	l.findBulks(staged, stats, plan, rescales)
	switch {
	case l.scaling(stats) == ScaleNone:
		stats.bulks = nil
	case !rescales:
		l.findBulks(staged, stats, plan, true)
	}
	if len(stats.bulks) > 0 {
		l.noteOutlier(staged, stats, s, plan)
	}
}

func (l *loader) findBulks(staged *stage, stats *columnStats, plan shardPlan, uncommonToo bool) {
	var suspects []int
	for column := range stats.sum {
		if (uncommonToo || stats.common(column)) && stats.suspect(column) {
			suspects = append(suspects, column)
		}
	}
	stats.bulks = map[int]bulk{}
	if len(suspects) == 0 {
		return
	}
	samples := l.sampleRows(staged, plan, len(suspects), func(r packedRow, k int) float64 { return r.value(suspects[k]) })
	bulks := make([]bulk, len(suspects))
	l.forEach(len(suspects), func(k int) { bulks[k] = bulkOf(samples[k], stats.common(suspects[k])) })
	for k, column := range suspects {
		if b := bulks[k]; b.spread > 0 && b.divisor() < stats.plainSpread(column) {
			stats.bulks[column] = b
		}
	}
}

// sampleRows gives every rank n values, each sorted, of the same random training rows.
func (l *loader) sampleRows(staged *stage, plan shardPlan, n int, value func(r packedRow, k int) float64) [][]float64 {
	const fewestRows, mostRows, mostValues = 100, 1000, 1 << 20
	stretch := max(1, staged.Rows/int64(min(max(mostValues/n, fewestRows), mostRows)))
	mine := make([][]float64, n)
	for _, p := range staged.pieces {
		// One row is drawn from each stretch. The seed is left out, so that it changes no scale.
		var chosen []int64
		for s := p.firstRow / stretch; s*stretch < p.firstRow+p.Rows; s++ {
			draws := random.Keyed(sampleKey, uint64(s))
			if row := s*stretch + int64(draws.Below(uint64(stretch))); row >= p.firstRow && plan.trainingRow(row) >= 0 {
				chosen = append(chosen, row)
			}
		}
		if len(chosen) == 0 {
			continue
		}
		p.each(func(row int64, r packedRow) {
			if len(chosen) > 0 && row == chosen[0] {
				chosen = chosen[1:]
				for k := range mine {
					mine[k] = append(mine[k], value(r, k))
				}
			}
		})
	}
	all := make([][]float64, n)
	for _, part := range cluster.Gather(l.comm, mine) {
		for k, values := range part {
			all[k] = append(all[k], values...)
		}
	}
	l.forEach(n, func(k int) { slices.Sort(all[k]) })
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

// noteOutlier names the most distant cell of the column that outliers distort the most.
func (l *loader) noteOutlier(staged *stage, stats *columnStats, s *schema.Schema, plan shardPlan) {
	column := slices.MaxFunc(slices.Sorted(maps.Keys(stats.bulks)), func(a, b int) int {
		return cmp.Compare(roundSum(stats.plainSpread(a)/stats.bulks[a].spread), roundSum(stats.plainSpread(b)/stats.bulks[b].spread))
	})
	type outlier struct {
		Distance, Value float64
		At              position
	}
	b, mine := stats.bulks[column], make([]outlier, len(staged.pieces)+1)
	l.forEach(len(staged.pieces), func(i int) {
		p := staged.pieces[i]
		p.each(func(row int64, r packedRow) {
			if value := r.value(column); math.Abs(value-b.centre) > mine[i].Distance && plan.trainingRow(row) >= 0 {
				mine[i] = outlier{math.Abs(value - b.centre), value, position{p.Span, int64(r.worker)}}
			}
		})
	})
	farther := func(a, b outlier) int {
		return cmp.Or(cmp.Compare(a.Distance, b.Distance), b.At.Span.Compare(a.At.Span))
	}
	worst := slices.MaxFunc(cluster.Gather(l.comm, slices.MaxFunc(mine, farther)), farther)
	value := strconv.FormatFloat(worst.Value+stats.origin(column), 'f', -1, int(l.Precision))
	name, advice, others := fmt.Sprintf("feature %d", column+s.FirstIndex), "", ""
	if s.IDs != nil {
		name = "feature " + s.FeatureNames()[column]
	} else if c := columnOf(s.Table, column); c != nil {
		name = fmt.Sprintf("the column %q", c.Name)
		advice = fmt.Sprintf(". If that means missing, give --missing=%s; if the column is skewed, try --log %s", value, schema.ShellWord(c.Name))
	}
	if len(stats.bulks) > 1 {
		others = fmt.Sprintf(", as are %d more", len(stats.bulks)-1)
	}
	l.note("%s: %s holds %s, far from most of its values, and is scaled by a robust spread%s%s", staged.locate(worst.At), name, value, others, advice)
}

// columnOf finds the column of a table whose number or date a feature is, or returns nil.
func columnOf(table *schema.Table, feature int) *schema.Column {
	if table == nil {
		return nil
	}
	for first, c := range table.Spans() {
		if first == feature && c.IsValue() {
			return c
		}
	}
	return nil
}

// value is that of one feature.
func (r packedRow) value(feature int) float64 {
	k, found := feature-int(r.first), false
	if r.first == scattered {
		k, found = slices.BinarySearch(r.index(), uint32(feature))
	} else {
		found = k >= 0 && k < int(r.count)
	}
	switch {
	case !found:
		return 0
	case r.valueBytes == 4:
		return float64(valuesOf[float32](r)[k])
	}
	return valuesOf[float64](r)[k]
}
