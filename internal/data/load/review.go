package load

import (
	"math"
	"strconv"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
)

// review looks for signs that the data was not read as the user meant. It changes nothing.
// All ranks call it together.
func (l *loader) review(staged *stage, stats *scale.Stats, s *schema.Schema) {
	if l.HuberDelta > 0 && s.Task == schema.Regression {
		l.checkHuberDelta(staged)
	}
	if s.Table == nil || l.Known != nil {
		return
	}
	if !s.Table.Named && l.Columns.Label == "" && s.Task != schema.Binary {
		l.hintAtFirstColumn(stats, s.Table)
	}
	for feature, c := range s.Table.Spans() {
		if c.Role == schema.RoleNumber && evenlySpread(stats, feature, staged.Rows) && staged.numbersRows(feature) {
			l.warn("the column %q only numbers the rows, and is used as a feature; if it is an identifier, leave it out with --ignore %s",
				c.Name, schema.ShellWord(c.Name))
		}
	}
}

// hintAtFirstColumn speaks up if a table's first column is its only one of 0 and 1, or of -1 and 1.
func (l *reader) hintAtFirstColumn(stats *scale.Stats, table *schema.Table) {
	var twoValued []*schema.Column
	for feature, c := range table.Spans() {
		if c.Role == schema.RoleNumber && stats.Largest(feature) == 1 && stats.Indicator(feature) && !stats.Constant(feature) {
			twoValued = append(twoValued, c)
		}
	}
	if len(twoValued) == 1 && twoValued[0] == &table.Columns[0] {
		l.note("the last column is taken for the label, but the first is the only one that looks like two classes; if it is the " +
			"label, give --label 1")
	}
}

// evenlySpread reports whether a column's deviation is near that of as many consecutive numbers as there are rows.
func evenlySpread(stats *scale.Stats, column int, rows int64) bool {
	const tolerance = 0.2 // held-out rows are not among the statistics
	return rows > fewRows && math.Abs(stats.Deviation(column)*math.Sqrt(12)/float64(rows)-1) < tolerance
}

// numbersRows reports whether a feature holds consecutive whole numbers, each once, in any order.
func (s *stage) numbersRows(feature int) bool {
	// Consecutive numbers have each remainder once, so the remainders' mixed bits add up to a known sum.
	const bitsKept = 20
	mix := func(remainder int64) float64 {
		x := uint64(remainder) * 0x9e3779b97f4a7c15
		return float64((x ^ x>>32) * 0x9e3779b97f4a7c15 >> (64 - bitsKept))
	}
	n := s.Rows
	limits, sums := []float64{math.Inf(-1), math.Inf(-1)}, []float64{0, 0}
	s.Each(func(row int64, r packed.Row) {
		value := r.Value(feature)
		limits[0], limits[1] = max(limits[0], value), max(limits[1], -value)
		sums[0] += mix((int64(value)%n+n)%n) - mix(row)
		sums[1] += math.Abs(value - math.Trunc(value))
	})
	s.Comm.Allreduce(limits, collective.Max)
	s.Comm.Allreduce(sums, collective.Sum)
	return limits[0]+limits[1] == float64(n-1) && sums[0] == 0 && sums[1] == 0
}

// checkHuberDelta warns if nearly every residual will be past the delta. No row can then
// pull harder than the delta, and the penalty keeps the weights far too small.
func (l *loader) checkHuberDelta(staged *stage) {
	const farRatio, deltaShare = 100, 0.5
	if spread := scale.LabelSpread(&staged.Stage); spread > farRatio*l.HuberDelta {
		suggested, _ := strconv.ParseFloat(strconv.FormatFloat(deltaShare*spread, 'g', 1, 64), 64)
		l.warn("the labels vary by about %.0f and --huber-delta is %g, in the same units, so the penalty may swamp the loss; "+
			"try --huber-delta %s",
			spread, l.HuberDelta, strconv.FormatFloat(suggested, 'f', -1, 64))
	}
}
