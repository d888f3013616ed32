package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// addValue adds the features of cell k, which is among numbers or dates.
func (e *encoder) addValue(row *Row, r *raw.Cells, c *columnEncoder, k int) error {
	value, err := e.readValue(r, c, k)
	switch {
	case err != nil:
		return err
	case math.IsNaN(value):
		return e.addMissing(row, c)
	case c.digits && cell.IsPadded(r.At(k)):
		return errBadGuess
	case c.Log:
		value = signedLog(value)
	}
	held := c.Hold(value)
	row.add(c.first, held)
	if c.Calendar.size() > 0 {
		c.Calendar.addTo(row, c.first+1, value)
	}
	c.addCurve(row, held)
	return nil
}

// readValue gives a number, or days since 1970, or NaN for a placeholder.
func (e *encoder) readValue(r *raw.Cells, c *columnEncoder, k int) (float64, error) {
	value := r.List[k].Number
	if r.List[k].Plain() && c.Role != RoleDate {
		return value, nil
	}
	if c.Ticks > 0 && !r.List[k].Plain() {
		if number, ok := cell.MaybeNumber(r.At(k), r.Mark); ok {
			value = number
		}
	}
	if c.Ticks > 0 && !math.IsNaN(value) {
		if ticksOf(value) != c.Ticks {
			return 0, fmt.Errorf("%s is not a time in the training data's unit; mend the cell, or train with the column in --numeric",
				decimal.Quote(r.At(k)))
		}
		return c.Ticks.days(value), nil
	}
	switch text := r.At(k); {
	case c.isZero(text):
		return 0, nil
	case e.missing.IsPlaceholder(text):
		return math.NaN(), nil
	case c.Role != RoleDate:
		return e.readNumber(c, text, r.Mark)
	case e.trainedOrder:
		return cell.Days(text, cmp.Or(e.dates, c.DateOrder))
	default:
		return cell.Days(text, dateOrder(e.dates, &r.Style, k, c.DateOrder))
	}
}

// addInterval adds the days between two dates, or their mean if one is missing.
func (e *encoder) addInterval(row *Row, r *raw.Cells, b *binding, c *columnEncoder) {
	days := [2]float64{math.NaN(), math.NaN()}
	for n, i := range c.Of {
		if k := b.Cells[i]; !isMissing(&e.missing, r, k) {
			days[n], _ = e.readValue(r, &e.columns[i], k) // the date's own column reports a fault
		}
	}
	if interval := days[1] - days[0]; math.IsNaN(interval) {
		row.add(c.first, c.Mean)
	} else {
		row.add(c.first, interval)
	}
}

// isZero reports an accountant's zero.
func (c *Column) isZero(text []byte) bool {
	return c.DashIsZero && (cell.IsDash(text) || cell.IsZeroMoney(text))
}

func signedLog(x float64) float64 { return math.Copysign(math.Log1p(math.Abs(x)), x) }

// dateOrder is the user's, or else what the file shows, or else the training data's.
func dateOrder(given cell.DateOrder, style *cell.Style, k int, trained cell.DateOrder) cell.DateOrder {
	if given == "" && k < len(style.DateOrders) {
		given = style.DateOrders[k]
	}
	return cmp.Or(given, trained)
}

func (e *encoder) addMissing(row *Row, c *columnEncoder) error {
	if e.purpose == guessedData {
		return errBadGuess
	}
	row.Missing++
	if c.IsValue() {
		row.add(c.first, c.Mean)
		c.addCurve(row, c.Mean)
	}
	if c.Marked {
		row.add(c.end-1, 1)
	}
	return nil
}

func (e *encoder) readNumber(c *columnEncoder, text []byte, mark byte) (float64, error) {
	if value, ok := cell.Truth(text); ok {
		return value, nil
	}
	if e.purpose == guessedData && cell.HasCurrency(text) {
		return 0, errBadGuess
	}
	value, err := cell.Number(text, mark)
	switch {
	case !errors.Is(err, decimal.ErrNotNumber):
		return value, err
	case e.purpose == newData:
		return 0, fmt.Errorf("%w, and the column holds numbers; mend the cell, or leave it empty or name it with --missing if it is "+
			"missing", err)
	case c.mixed:
		return 0, fmt.Errorf("%w, and the column holds numbers for the most part; if they are codes, give --categorical %s; "+
			"otherwise mend the cells, name them with --missing, or leave the column out with --ignore", err, ShellWord(c.Name))
	}
	return 0, fmt.Errorf("%w, and the column holds numbers; mend the cell, name it with --missing if it is missing, give "+
		"--categorical %s if the numbers are codes, or leave the column out with --ignore", err, ShellWord(c.Name))
}
