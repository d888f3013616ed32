package onnx

import "localsgd/internal/data/schema"

// number is the first feature of a column of numbers that has no trend, and says where its cell is missing.
func (e *exporter) number(c column, missingNumbers []float64) (value, missing string) {
	x := c.input()
	if missing = e.isMissing(x, missingNumbers); c.Log {
		x = e.signedLog(x)
	}
	mean := e.double(c.Mean)
	filled := e.op("Where", missing, mean, x)
	if c.Curve == nil {
		return filled, missing
	}
	// The difference is NaN for a cell that predict refuses, and the bounds would hide.
	return e.op("Add", e.op("Sub", filled, filled), e.op("Where", missing, mean, e.hold(filled, c.Column))), missing
}

func (e *exporter) clip(x string, low, high float64) string {
	return e.op("Min", e.op("Max", x, e.double(low)), e.double(high))
}

// addSmooth adds the terms of a column of numbers that has a curve, and returns its first feature.
func (e *exporter) addSmooth(c column, missingNumbers []float64) string {
	value, missing := e.number(c, missingNumbers)
	e.addProduct(value, e.weights(c.first))
	if c.Marked {
		e.addProduct(e.cast(missing, float64Type), e.weights(c.mark()))
	}
	e.addCurve(c, value)
	return value
}

// addCurve adds the term of a curve's features. That is 0 at the first knot, and continuous. So it is the sum of what each
// interval's cubic gains over the part of the interval that lies below the value, and needs no search.
func (e *exporter) addCurve(c column, value string) {
	const powers = 3
	knots, outputs, basis := c.Curve.Knots, e.model.Outputs(), c.Curve.Basis()
	intervals := len(knots) - 1
	widths, weights := make([]float64, intervals), make([]float64, powers*intervals*outputs)
	for output := range outputs {
		for k, cubic := range basis.Sum(func(feature int) float64 { return e.weights(c.first + c.CurveStart() + feature)[output] }) {
			widths[k] = knots[k+1] - knots[k]
			for power := range powers {
				weights[(power*intervals+k)*outputs+output] = cubic[power+1]
			}
		}
	}
	past := e.op("Sub", value, e.constant(doubles(knots[:intervals], intervals)))
	t := e.clip(e.op("Div", past, e.constant(doubles(widths, intervals))), 0, 1)
	square := e.op("Mul", t, t)
	e.addProduct(e.join(t, square, e.op("Mul", square, t)), weights)
}

// addInteraction adds the term of a cross with a number in it. value gives a column's first feature.
func (e *exporter) addInteraction(cross column, columns []column, categories []*categories, value func(i int) string) {
	a, b := e.model.Table.Parts(cross.Column)
	number := e.op("Sub", value(b), e.double(cross.Centres[len(cross.Centres)-1]))
	if cross.Role == schema.RoleProduct {
		e.addProduct(e.op("Mul", e.op("Sub", value(a), e.double(cross.Centres[0])), number), e.weights(cross.first))
		return
	}
	// The slopes lie as the categories' own weights do.
	e.addRows(column{columns[a].Column, cross.first}, categories[a].number, len(categories[a].names), e.weightsIf(false, 0))
	e.terms[len(e.terms)-1] = e.op("Mul", e.terms[len(e.terms)-1], number)
}
