package load

import (
	"math"

	"localsgd/internal/data/schema"
)

// Scaling says how columns are rescaled.
type Scaling = schema.Scaling

// The scalings.
const (
	// ScaleAuto leaves comparable columns alone, and otherwise acts as ScaleRobust.
	ScaleAuto     Scaling = "auto"
	ScaleNone     Scaling = "none"
	ScaleMaxAbs   Scaling = "maxabs"
	ScaleStandard Scaling = "standard"
	// ScaleSpread standardises the columns that most rows have, and divides the
	// others by their typical non-zero, so that a rare indicator stays a 1.
	ScaleSpread Scaling = "spread"
	// ScaleRobust is ScaleSpread, except that a few outliers do not set a column's centre and spread.
	ScaleRobust Scaling = "robust"
)

// constantSpread is the relative deviation below which a column counts as
// constant: float32 and the sums of squares cannot resolve less.
const constantSpread = 1e-6

func (stats *columnStats) common(column int) bool {
	return stats.present[column] > stats.rows/2 || stats.shifted(column)
}

func (stats *columnStats) shifted(column int) bool {
	return stats.shift != nil && stats.shift[column] != 0
}

// origin is what was taken off a column before it was measured.
func (stats *columnStats) origin(column int) float64 {
	if stats.shift == nil {
		return 0
	}
	return stats.shift[column]
}

// magnitudes gives a column's root mean square and largest value in the user's units.
func (stats *columnStats) magnitudes(column int) (typical, largest float64) {
	if !stats.shifted(column) {
		return math.Sqrt(stats.squares[column] / stats.rows), stats.largest[column]
	}
	return math.Abs(stats.shift[column]), math.Abs(stats.shift[column]) + stats.largest[column]
}

// comparable reports whether one step size and one penalty suit all columns.
// Outliers and rare columns must not decide that, so a column is large only if
// it is so on average, and small only if it is often there and never large.
func (stats *columnStats) comparable() bool {
	const maxRatio, tiny, huge = 25, 1e-3, 1e3
	large, small, top := 0.0, math.Inf(1), 0.0
	var exponents, columns float64
	for column, present := range stats.present {
		typical, largest := stats.magnitudes(column)
		if largest == 0 || stats.isWord(column) {
			continue
		}
		large, top = max(large, typical), max(top, largest)
		if present >= oftenShare*stats.rows || stats.shifted(column) {
			small = min(small, largest)
		}
		_, exponent := math.Frexp(largest)
		exponents, columns = exponents+float64(exponent), columns+1
	}
	if columns == 0 {
		return true
	}
	small = min(small, math.Exp2(exponents/columns))
	return large <= maxRatio*small && large <= huge && top >= tiny && top <= huge*huge*huge
}

// narrow reports whether the penalty would erase some columns, or all, because they vary so
// little. The default penalty takes 4% off the weight of one whose spread is 0.05. Many
// such columns together, as in rows of unit length, are as their author meant them.
func (stats *columnStats) narrow() bool {
	const slight, maxRatio, slightRow = 0.05, 10, 0.1
	narrowest, widest, variance := math.Inf(1), 0.0, 0.0
	quantities := false
	for column := range stats.sum {
		spread := stats.spread(column)
		if stats.constant(column) {
			continue
		}
		widest, variance = max(widest, spread), variance+spread*spread
		// An indicator that hardly varies is rare, or nearly everywhere, and not narrow.
		if !stats.indicator(column) && !stats.isWord(column) {
			quantities = true
			if stats.common(column) {
				narrowest = min(narrowest, spread)
			}
		}
	}
	return narrowest < min(slight, widest/maxRatio) || quantities && variance < slightRow*slightRow
}

// oftenShare of the rows must have a column before it can decide anything.
const oftenShare = 0.1

func (stats *columnStats) constant(column int) bool {
	return stats.deviation(column) <= constantSpread*math.Abs(stats.mean(column))
}

// indicator reports whether all of a column's non-zeros are one value.
func (stats *columnStats) indicator(column int) bool {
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

func (stats *columnStats) isWord(column int) bool {
	for _, r := range stats.words {
		if r[0] <= column && column < r[1] {
			return true
		}
	}
	return false
}

// scaling resolves auto. It records ScaleRobust only if that differs from ScaleSpread.
func (l *loader) scaling(stats *columnStats) Scaling {
	switch {
	case l.Scale != ScaleAuto && l.Scale != "":
		return l.Scale
	case stats.comparable() && (l.Columns.FirstRules || !stats.narrow()):
		return ScaleNone
	case len(stats.bulks) > 0:
		return ScaleRobust
	default:
		return ScaleSpread
	}
}

// centres reports whether columns are to be centred. With a free intercept that
// leaves the objective as it is, and often halves the steps.
func (l *loader) centres(scaling Scaling) bool {
	return l.Intercept && (l.Centre || scaling == ScaleStandard || scaling == ScaleSpread || scaling == ScaleRobust)
}

// shiftForPrecision finds the columns, such as timestamps, whose spread is lost
// beside their mean. If there are any the input must be read again, with the
// returned transform applied before the values are rounded.
func (l *loader) shiftForPrecision(stats *columnStats) *Transform {
	const farOff = 1 << 10
	if !l.centres(ScaleNone) && !l.centres(l.scaling(stats)) { // the first spares a pass over the columns
		return nil
	}
	var shift *Transform
	for column := range stats.sum {
		mean, deviation := math.Abs(stats.mean(column)), stats.deviation(column)
		// A column of ones is constant, and no reason to read twice.
		if mean > farOff*deviation && (mean > farOff || deviation > constantSpread*mean) {
			if shift == nil {
				shift = &Transform{Centre: make([]float64, len(stats.sum))}
			}
			shift.Centre[column] = roundSum(stats.mean(column))
			shift.centred = append(shift.centred, uint32(column))
		}
	}
	return shift
}

// roundSum rounds away the last bits of a sum, which depend on the number of ranks.
func roundSum(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(float64(float32(fraction)), exponent)
}

// chooseTransform returns the whole transform, and the part that the staged rows
// still need. Sparse data stays sparse: only columns that most rows have are centred.
func (l *loader) chooseTransform(stats *columnStats, sparse bool) (whole, remaining Transform) {
	scaling := l.scaling(stats)
	remaining.Scaling = scaling
	if scaling != ScaleNone {
		remaining.Factor = make([]float64, len(stats.sum))
		for column := range remaining.Factor {
			remaining.Factor[column] = 1
			if divisor := stats.divisor(column, scaling, l.centres(scaling)); divisor > 0 {
				remaining.Factor[column] = 1 / roundSum(divisor)
			}
		}
	}
	if scaling != ScaleNone && l.Scale != scaling {
		l.note("the columns differ widely in spread, or are too large or small for the penalty, so each is divided by its spread; --l2 applies to the rescaled weights, " +
			"and the saved model is in the original units (--scale none turns this off)")
	} else if scaling != ScaleNone {
		l.note("the columns are rescaled (%s); --l2 applies to the rescaled weights, and the saved model is in the original units", scaling)
	}
	for column := range stats.sum {
		if l.centres(scaling) && (!sparse || stats.common(column)) {
			if remaining.Centre == nil {
				remaining.Centre = make([]float64, len(stats.sum))
			}
			remaining.Centre[column] = roundSum(stats.centre(column))
			remaining.centred = append(remaining.centred, uint32(column))
		}
	}
	whole = remaining
	if stats.shift != nil {
		whole.Centre = stats.shift
		for column, centre := range remaining.Centre {
			whole.Centre[column] += centre
		}
	}
	return whole, remaining
}

func (stats *columnStats) divisor(column int, scaling Scaling, centred bool) float64 {
	typical, largest := stats.magnitudes(column)
	deviation := stats.deviation(column)
	bulk, hasOutliers := stats.bulks[column]
	switch {
	case scaling == ScaleMaxAbs || stats.constant(column):
		return largest
	case scaling == ScaleStandard:
		return deviation
	case stats.isWord(column):
		return 1
	case hasOutliers && centred:
		return bulk.divisor()
	case hasOutliers:
		return min(math.Hypot(bulk.centre, bulk.divisor()), typical*math.Sqrt(stats.rows/stats.present[column]))
	case stats.common(column) && centred:
		return deviation
	default:
		return typical * math.Sqrt(stats.rows/stats.present[column])
	}
}
