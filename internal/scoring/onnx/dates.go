package onnx

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
)

// addTime adds the terms of a column of dates, or of numbers with a trend.
// It returns the days, or NaN where they are missing, and the column's first feature.
func (e *exporter) addTime(c column, missingNumbers []float64) (days, value string) {
	if c.Role == schema.RoleDate && c.Ticks == 0 {
		missingNumbers = nil
	}
	missing, nan := e.isMissing(c.input(), missingNumbers), e.double(math.NaN())
	at, mean := c.input(), e.double(c.Mean)
	if c.Ticks > 0 {
		first, last := c.Ticks.Range()
		days := e.op("Div", e.op("Sub", at, e.double(c.Ticks.Origin())), e.double(float64(c.Ticks)))
		at = e.op("Where", e.isWithin(at, first, last), days, nan)
	}
	filled := e.op("Where", missing, mean, at)
	// The difference is NaN for a cell that predict refuses, and bounds would hide.
	refused := e.op("Sub", filled, filled)
	value = e.op("Add", refused, e.op("Where", missing, mean, e.hold(filled, c.Column)))
	e.addProduct(value, e.weights(c.first))
	if c.Curve != nil {
		e.addCurve(c, value)
	}
	skipped := e.op("Or", missing, e.op("IsNaN", refused))
	feature := c.first + 1
	for cycle, levels := range c.Calendar.Levels() {
		if len(levels) > 0 {
			e.addLevels(schema.Cycle(cycle), filled, skipped, func(level int, weights []float64) {
				if place := slices.Index(levels, level); place >= 0 {
					copy(weights, e.weights(feature+place))
				}
			})
		}
		feature += len(levels)
	}
	if c.Calendar.Waves > 0 {
		e.addLevels(schema.Month, filled, skipped, func(month int, weights []float64) {
			for place := range 2 * c.Calendar.Waves {
				floats.AddScaled(weights, schema.Wave(place, month), e.weights(feature+place))
			}
		})
	}
	if c.Marked {
		e.addProduct(e.cast(missing, float64Type), e.weights(c.mark()))
	}
	return e.op("Where", missing, nan, at), value
}

func (e *exporter) isWithin(x string, low, high float64) string {
	return e.op("And", e.op("GreaterOrEqual", x, e.double(low)), e.op("LessOrEqual", x, e.double(high)))
}

// hold is [schema.Column.Hold].
func (e *exporter) hold(at string, c *schema.Column) string {
	t := c.Trend
	if t == nil && c.Curve != nil {
		return e.clip(at, c.Curve.Knots[0], c.Curve.Knots[len(c.Curve.Knots)-1])
	} else if t == nil {
		return at
	}
	if t.Period > 0 {
		period := e.double(t.Period)
		turns := e.op("Floor", e.op("Add", e.op("Div", e.op("Sub", at, e.double((t.From+t.Until)/2)), period), e.double(0.5)))
		at = e.op("Where", e.isWithin(at, t.From, t.Until), at, e.op("Sub", at, e.op("Mul", period, turns)))
	}
	return e.clip(at, t.From, t.Until)
}

// addLevels adds the weights of each time's level in a cycle. They are 0 until fill sets them.
func (e *exporter) addLevels(cycle schema.Cycle, days, skipped string, fill func(level int, weights []float64)) {
	outputs := e.model.Outputs()
	rows := make([]float64, (cycle.Size()+1)*outputs)
	for level := range cycle.Size() {
		fill(level, rows[level*outputs:][:outputs])
	}
	level := e.op("Where", skipped, e.double(float64(cycle.Size())), e.level(cycle, days))
	e.addRowOf(doubles(rows, cycle.Size()+1, outputs), e.cast(level, int64Type))
}

func (e *exporter) level(cycle schema.Cycle, days string) string {
	plus := func(x string, n float64) string { return e.op("Add", x, e.double(n)) }
	times := func(x string, n float64) string { return e.op("Mul", x, e.double(n)) }
	over := func(x string, n float64) string { return e.op("Floor", e.op("Div", x, e.double(n))) }
	modulo := func(x string, n float64) string { return e.op("Sub", x, times(over(x, n), n)) }
	hours := e.op("Floor", plus(times(days, 24), schema.HourSlack))
	if cycle == schema.Hour {
		return modulo(hours, 24)
	}
	if cycle == schema.Weekday {
		return modulo(plus(over(hours, 24), 3), 7) // 1970 began on a Thursday
	}
	// With years that start in March, a leap day comes last. Counted in quarters of a day, each century
	// and each year within one is then of one length, and five months take 153 days.
	const march0000, fourCenturies, fourYears = 719468, 146097, 1461
	inCentury := over(modulo(plus(times(plus(over(hours, 24), march0000), 4), 3), fourCenturies), 4)
	inYear := over(modulo(plus(times(inCentury, 4), 3), fourYears), 4)
	return modulo(plus(over(plus(times(inYear, 5), 2), 153), 2), 12)
}

// addInterval adds the term of the days between two dates.
func (e *exporter) addInterval(c column, from, to string) {
	interval := e.op("Sub", to, from)
	e.addProduct(e.op("Where", e.op("IsNaN", interval), e.double(c.Mean), interval), e.weights(c.first))
}
