package scale

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/data/schema"
)

// constantSpread is the relative deviation below which a column counts as
// constant: float32 and the sums of squares cannot resolve less.
const constantSpread = 1e-6

func (stats *Stats) common(column int) bool {
	return stats.present[column] > stats.rows/2 || stats.shifted(column)
}

func (stats *Stats) shifted(column int) bool {
	return stats.origin(column) != 0
}

// origin is what was taken off a column before it was measured.
func (stats *Stats) origin(column int) float64 {
	if stats.shift == nil {
		return 0
	}
	return stats.shift.Centre(stats.feature(column))
}

// magnitudes gives a column's root mean square and largest value in the user's units.
func (stats *Stats) magnitudes(column int) (typical, largest float64) {
	if !stats.shifted(column) {
		return math.Sqrt(stats.squares[column] / stats.rows), stats.largest[column]
	}
	return math.Abs(stats.origin(column)), math.Abs(stats.origin(column)) + stats.largest[column]
}

// comparable reports whether one step size and one penalty suit all columns.
// Outliers and rare columns must not decide that, so a column is large only if
// it is so on average, and small only if it is often there and never large.
func (stats *Stats) comparable() bool {
	const maxRatio, tiny, huge = 25, 1e-3, 1e3
	large, small, top := 0.0, math.Inf(1), 0.0
	var exponents, columns float64
	for column, present := range stats.present {
		typical, largest := stats.magnitudes(column)
		if largest == 0 || stats.isWord(column) || stats.isCurve(column) || !stats.atHome(column) {
			continue
		}
		large, top = max(large, typical), max(top, largest)
		if present >= oftenShare*stats.rows || stats.shifted(column) {
			small = min(small, largest)
		}
		_, exponent := math.Frexp(largest)
		exponents, columns = exponents+float64(exponent), columns+1
	}
	stats.combine(collective.Sum, &exponents, &columns)
	stats.combine(collective.Max, &large, &top)
	if columns == 0 {
		return true
	}
	small = min(stats.least(small), math.Exp2(exponents/columns))
	return large <= maxRatio*small && large <= huge && top >= tiny && top <= huge*huge*huge
}

// lowVariance reports whether the penalty would erase some columns, or all, because they vary so
// little. A penalty of 1e-4 takes 4% off the weight of one whose spread is 0.05. Many
// such columns together, as in rows of unit length, are as their author meant them.
func (stats *Stats) lowVariance() bool {
	const slight, maxRatio, slightRow = 0.05, 10, 0.1
	narrowest, widest, variance := math.Inf(1), 0.0, 0.0
	quantities := 0.0
	for column := range stats.sum {
		spread := stats.spread(column)
		if stats.constant(column) || stats.isCurve(column) || !stats.atHome(column) {
			continue
		}
		widest, variance = max(widest, spread), variance+spread*spread
		// An indicator that hardly varies is rare, or nearly everywhere, which is no matter of units.
		if !stats.indicator(column) && !stats.isWord(column) {
			quantities++
			if stats.common(column) {
				narrowest = min(narrowest, spread)
			}
		}
	}
	stats.combine(collective.Sum, &variance, &quantities)
	stats.combine(collective.Max, &widest)
	return stats.least(narrowest) < min(slight, widest/maxRatio) || quantities > 0 && variance < slightRow*slightRow
}

// oftenShare of the rows must have a column before it can decide anything.
const oftenShare = 0.1

// constant reports whether a column has one value, as far as the sums can tell.
func (stats *Stats) constant(column int) bool {
	return stats.deviation(column) <= constantSpread*math.Abs(stats.mean(column))
}

// indicator reports whether all of a column's non-zeros are one value.
func (stats *Stats) indicator(column int) bool {
	largest := stats.largest[column]
	return !stats.shifted(column) && stats.squares[column] >= (1-constantSpread)*largest*largest*stats.present[column]
}

func wordRanges(table *schema.Table) (ranges [][2]int) {
	if table == nil {
		return nil
	}
	for first, c := range table.Spans() {
		if c.Role == schema.RoleWords {
			ranges = append(ranges, [2]int{first, first + len(c.Buckets)})
		}
	}
	return ranges
}

func curveRanges(table *schema.Table) (ranges [][2]int) {
	if !table.HasCurves() {
		return nil
	}
	for first, c := range table.Spans() {
		if c.Curve != nil {
			ranges = append(ranges, [2]int{first + c.CurveStart(), first + c.CurveStart() + c.Curve.Size()})
		}
	}
	return ranges
}

func (stats *Stats) isWord(column int) bool { return stats.isAmong(stats.words, column) }

func (stats *Stats) isCurve(column int) bool { return stats.isAmong(stats.curves, column) }

func (stats *Stats) isAmong(ranges [][2]int, column int) bool {
	for _, r := range ranges {
		if feature := stats.feature(column); r[0] <= feature && feature < r[1] {
			return true
		}
	}
	return false
}
