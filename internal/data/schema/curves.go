package schema

import (
	"fmt"
	"slices"

	"localsgd/internal/data/source/raw"
	"localsgd/internal/data/spline"
)

// Smoothing is what --smooth found of a table, beside the curves that its columns have.
type Smoothing struct {
	// Columns has the places of those that might have had a curve.
	Columns []int `json:"columns"`
	// L2 is the penalty that the curves' scales are meant for. Chosen says that it was found with them, and needs no search.
	L2     float64 `json:"l2"`
	Chosen bool    `json:"chosen,omitempty"`
}

// HasCurves reports whether some column has one. The table may be nil.
func (s *Table) HasCurves() bool {
	return s != nil && slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Curve != nil })
}

// CurveFeatures gives the column of each feature that is part of a curve, or is the line under one. The table may be nil.
func (s *Table) CurveFeatures() map[int]*Column {
	if !s.HasCurves() {
		return nil
	}
	columns := map[int]*Column{}
	for first, c := range s.Spans() {
		for k := range c.Curve.Size() {
			columns[first], columns[first+c.CurveStart()+k] = c, c
		}
	}
	return columns
}

// asFile lets a flag name the table's columns as it would a file's.
func (s *Table) asFile() *raw.Columns {
	file := &raw.Columns{Width: len(s.Columns)}
	for i := range s.Columns {
		file.Names = append(file.Names, s.Columns[i].Name)
	}
	return file
}

// SmoothColumns gives the places of the columns that the values of --smooth name, in order.
func (s *Table) SmoothColumns(names []string) (places []int, err error) {
	file := s.asFile()
	find := finder(file)
	for _, text := range names {
		if text == allColumns && find(text) < 0 {
			for i := range s.Columns {
				if s.Columns[i].IsValue() {
					places = append(places, i)
				}
			}
			continue
		}
		err = eachListed(file, find, "--smooth", []string{text}, func(i int) error {
			switch c := &s.Columns[i]; {
			case c.Role == RoleText || c.Identifier:
				return fmt.Errorf("--smooth needs numbers or dates, and the column %q is read as categories or identifiers; "+
					"give it to --numeric if it holds quantities, or leave it out", c.Name)
			case !c.IsValue():
				return fmt.Errorf("--smooth needs numbers or dates, and the column %q has the role %q; leave it out", c.Name, c.Role)
			}
			places = append(places, i)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(places)
	return slices.Compact(places), nil
}

// checkSmoothed refuses a --smooth that a known table was not trained with.
func (s *Table) checkSmoothed(names []string) error {
	if len(names) == 0 {
		return nil
	}
	places, err := s.SmoothColumns(names)
	for _, i := range places {
		if s.Smoothing == nil || !slices.Contains(s.Smoothing.Columns, i) {
			return fmt.Errorf("--smooth cannot change how the model reads the column %q; leave it out, or train a new model",
				s.Columns[i].Name)
		}
	}
	return err
}

// SetCurves gives the columns of a settled table their curves, of which some may be nil.
func (d *Decoder) SetCurves(found *Smoothing, curves []*spline.Curve, forEach ForEach) {
	d.stated.Table.Smoothing = found
	for k, i := range found.Columns {
		d.stated.Table.Columns[i].Curve = curves[k]
	}
	d.encoder = newEncoder(d, profiledData, forEach)
}

// Hold gives the first feature for a number or date. A column with a curve stays level beyond its training
// data, since the slope at the edge rests on few rows. A trend has bounds of its own.
func (c *Column) Hold(value float64) float64 {
	if c.Trend == nil && c.Curve != nil {
		return c.Curve.Hold(value)
	}
	return c.Trend.Hold(value)
}

// CurveStart is the place of the curve's first feature among the column's.
func (c *Column) CurveStart() int { return 1 + c.Calendar.size() }

func (c *columnEncoder) addCurve(row *Row, value float64) {
	if c.basis != nil {
		row.Index, row.Values = c.basis.Append(row.Index, row.Values, c.curveFirst, value)
	}
}
