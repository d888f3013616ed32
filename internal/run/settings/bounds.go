package settings

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"localsgd/internal/sys/fault"
)

// Constraint is one value of --bounds or --monotone.
type Constraint struct {
	// Columns is the text that names them.
	Columns   string
	Low, High float64
	Monotone  bool
}

// Constraints lists those of both flags.
func (v *Values) Constraints() (all []Constraint, err error) {
	for _, text := range v.Monotone {
		columns, way := cutLast(text)
		c := Constraint{columns, 0, math.Inf(1), true}
		if way = strings.ToLower(way); way == "down" {
			c.Low, c.High = math.Inf(-1), 0
		}
		if way != "up" && way != "down" || strings.Trim(columns, ", ") == "" {
			return nil, fault.Input("--monotone cannot be %q: use COLUMN:up or COLUMN:down", text)
		}
		all = append(all, c)
	}
	for _, text := range v.Bounds {
		c, err := parseBounds(text)
		if err != nil {
			return nil, fault.Input("--bounds cannot be %q: %w", text, err)
		}
		all = append(all, c)
	}
	return all, nil
}

func parseBounds(text string) (Constraint, error) {
	rest, high := cutLast(text)
	columns, low := cutLast(rest)
	end := func(text string, open float64) float64 {
		if text == "" {
			return open
		} else if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number
		}
		return math.NaN()
	}
	c := Constraint{Columns: columns, Low: end(low, math.Inf(-1)), High: end(high, math.Inf(1))}
	switch {
	case strings.Trim(columns, ", ") == "" || math.IsNaN(c.Low) || math.IsNaN(c.High):
		return c, errors.New("use COLUMN:LOW:HIGH, as in age:0:0.5; an end that is empty or inf is open")
	case c.Low > c.High || math.IsInf(c.Low, 1) || math.IsInf(c.High, -1):
		return c, errors.New("no weight lies between its ends; give the lower one first")
	}
	return c, nil
}

// cutLast splits at the last colon, since a column's name may hold one.
func cutLast(text string) (before, after string) {
	at := strings.LastIndex(text, ":")
	return text[:max(0, at)], strings.TrimSpace(text[at+1:])
}

func (v *Values) checkConstraints() error {
	_, err := v.Constraints()
	return err
}
