package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/cell"
)

// column is one of a table's, with the place of its first feature.
type column struct {
	*schema.Column
	first int
}

// mark is the feature that is 1 where the cell is missing, if the column is Marked.
func (c column) mark() int { return c.first + c.Width() - 1 }

// input is the column's name as the training data had it.
func (c column) input() string { return cmp.Or(c.Header, c.Name) }

// addTable adds an input for each column that the scores depend on, in the training data's order.
func (e *exporter) addTable() error {
	missingWords := cell.NewMissing(e.model.Table.MissingWords)
	var columns, crosses, numbers, logs []column
	for first, c := range e.model.Table.Spans() {
		if c.Of != nil {
			crosses = append(crosses, column{c, first})
			continue
		}
		columns = append(columns, column{c, first})
		if of, doc := describeInput(c, missingWords); doc != "" {
			name := column{c, first}.input()
			if name == "" || e.taken[name] {
				return fmt.Errorf("each input needs a name of its own, and a column is named %q", name)
			}
			e.input(e.unique(name), of, 1, doc)
		}
	}
	categories, days, values := make([]*categories, len(columns)), make([]string, len(columns)), make([]string, len(columns))
	for i, c := range columns {
		switch {
		case c.Role == schema.RoleText:
			categories[i] = e.addCategories(c, missingWords, partsOf(crosses, i))
		case c.Role == schema.RoleOffset:
			e.terms = append(e.terms, c.input())
		case c.Role == schema.RoleExposure:
			e.terms = append(e.terms, e.op("Log", c.input()))
		case c.Role == schema.RoleDate || c.Trend != nil:
			days[i], values[i] = e.addTime(c, missingWords.Numbers())
		case c.Curve != nil:
			values[i] = e.addSmooth(c, missingWords.Numbers())
		case c.Log:
			logs = append(logs, c)
		case c.Role == schema.RoleNumber:
			numbers = append(numbers, c)
		}
	}
	e.addValues(numbers, missingWords.Numbers())
	e.addValues(logs, missingWords.Numbers())
	value := func(i int) string {
		if values[i] == "" {
			values[i], _ = e.number(columns[i], missingWords.Numbers())
		}
		return values[i]
	}
	for _, c := range crosses {
		switch {
		case c.IsInterval():
			e.addInterval(c, days[c.Of[0]], days[c.Of[1]])
		case c.IsInteraction():
			e.addInteraction(c, columns, categories, value)
		default:
			e.addCross(c, categories[c.Of[0]], categories[c.Of[1]])
		}
	}
	return nil
}

// describeInput returns no doc string for a column that is no input.
func describeInput(c *schema.Column, missingWords cell.Missing) (of elementType, doc string) {
	switch c.Role {
	case schema.RoleNumber:
		doc = "The cell's number, not its logarithm: 12% is 0.12, true is 1 and false is 0. NaN is a missing cell."
		if c.DashIsZero {
			doc += " A dash among these sums of money is 0."
		}
	case schema.RoleDate:
		doc = "Days since 1970-01-01 00:00 UTC, with the time of day as a fraction: Unix seconds / 86400. A time without a zone is " +
			"UTC. NaN is a missing cell."
		if c.Ticks == schema.SerialDays {
			doc = "A spreadsheet's serial date, as the training data had it: days since 1899-12-30. NaN is a missing cell."
		} else if c.Ticks > 0 {
			doc = fmt.Sprintf("The Unix time as the training data had it, with %.0f ticks in a day. NaN is a missing cell.", c.Ticks)
		}
	case schema.RoleOffset:
		doc = "The offset, which is added to the score. It cannot be missing."
	case schema.RoleExposure:
		doc = "The exposure itself, not its logarithm. It must be above 0, and cannot be missing."
	case schema.RoleText:
		doc = "The cell's text in UTF-8, without CSV's quotes. Spacing and Unicode form do not matter. An empty string is a missing cell."
		if c.Case == "" {
			doc += " Letter case does not matter."
		}
		if c.Codes || missingWords.HasNumbers() {
			doc += " To match a code or a missing value that is spelt otherwise, a number must have at most 15 digits, and no " +
				"exponent or decimal comma."
		}
		return stringType, doc
	case schema.RoleWords, schema.RoleLabel, schema.RoleWeight, schema.RoleIgnored, schema.RoleSlopes, schema.RoleProduct:
	}
	return float64Type, doc
}

// addValues adds the terms of columns of numbers, of which all or none are logarithms.
func (e *exporter) addValues(columns []column, missingNumbers []float64) {
	if len(columns) == 0 {
		return
	}
	var names []string
	var means, weights, marks []float64
	for _, c := range columns {
		names, means, weights = append(names, c.input()), append(means, c.Mean), append(weights, e.weights(c.first)...)
		marks = append(marks, e.weightsIf(c.Marked, c.mark())...)
	}
	x := e.join(names...)
	missing := e.isMissing(x, missingNumbers)
	if columns[0].Log {
		x = e.signedLog(x)
	}
	e.addProduct(e.op("Where", missing, e.constant(doubles(means, len(means))), x), weights)
	if slices.ContainsFunc(columns, func(c column) bool { return c.Marked }) {
		e.addProduct(e.cast(missing, float64Type), marks)
	}
}

func (e *exporter) signedLog(x string) string {
	return e.op("Mul", e.op("Sign", x), e.op("Log", e.op("Add", e.double(1), e.op("Abs", x))))
}

func (e *exporter) isMissing(x string, missingNumbers []float64) string {
	missing := e.op("IsNaN", x)
	for _, number := range missingNumbers {
		missing = e.op("Or", missing, e.op("Equal", x, e.double(number)))
	}
	return missing
}

// weightsIf gives zeros for a feature that the column does not have.
func (e *exporter) weightsIf(present bool, feature int) []float64 {
	if !present {
		return make([]float64, e.model.Outputs())
	}
	return e.weights(feature)
}
