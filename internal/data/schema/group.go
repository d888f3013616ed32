package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// findKeys finds the columns that name the rows' groups and give their times.
func (d *Decoder) findKeys(headers []raw.Header, choice Choice) (err error) {
	d.groupFlag = cmp.Or(choice.GroupFlag, "--group")
	switch {
	case choice.Group == "":
	case headers[0].Columns == nil && headers[0].Matrix == nil && choice.Group == queryColumn:
		d.groups = make([]int, len(headers))
	case headers[0].Columns == nil:
		return fmt.Errorf("%s: %s chooses a column of a table, or %s in LIBSVM, and this file has no %q; give a table, or leave it out",
			headers[0].Name, d.groupFlag, queryColumn, choice.Group)
	default:
		d.groups, err = findInEach(headers, d.groupFlag, choice.Group)
	}
	if err == nil && choice.Time != "" && headers[0].Columns != nil {
		d.times, err = findInEach(headers, "--time", choice.Time)
	}
	return err
}

// findInEach finds a column in each table: as the user gave it in the first, and in the others by the name that it has there.
func findInEach(headers []raw.Header, flag, column string) (places []int, err error) {
	for _, h := range headers {
		k, last, ok := resolve(h.Columns, finder(h.Columns), column)
		if h.Columns.Width > 0 && (!ok || k != last) {
			return nil, fmt.Errorf("%s: %s %q names no column; %s", h.Name, flag, column, listColumns(h.Columns))
		}
		if ok && h.Columns.Names != nil {
			column = h.Columns.Name(k)
		}
		places = append(places, k)
	}
	return places, nil
}

// queryColumn is the name under which LIBSVM rows give their group.
const queryColumn = "qid"

// queryOf is the group of a LIBSVM row. Large ids stay apart, as they would not as float64s.
func (d *Decoder) queryOf(r *raw.Row) (uint64, error) {
	if len(r.Query) == 0 {
		return 0, fmt.Errorf("%s asks for the row's %s, and it has none; add %s:N after the label", d.groupFlag, queryColumn, queryColumn)
	}
	hash := fnv.New64a()
	hash.Write(bytes.TrimLeft(r.Query, "0"))
	return hash.Sum64(), nil
}

// groupOf hashes cell k. Spellings of one number or category are one group.
func (d *Decoder) groupOf(r *raw.Cells, k int) (uint64, error) {
	if r.List[k].Plain() {
		return math.Float64bits(r.List[k].Number), nil
	}
	text := r.At(k)
	if cell.IsMissing(text) {
		return 0, fmt.Errorf("the row's cell in the column of %s is missing; name its group, or remove the row", d.groupFlag)
	}
	if number, err := cell.Number(text, r.Mark); err == nil {
		return math.Float64bits(number), nil
	}
	hash := fnv.New64a()
	hash.Write([]byte(cell.Key(string(text))))
	return hash.Sum64(), nil
}

// timeOf reads cell k as a number, or as days since 1970.
func (d *Decoder) timeOf(r *raw.Cells, k int, missing *cell.Missing) (float64, error) {
	if isMissing(missing, r, k) {
		return 0, errors.New("the row's cell in the column of --time is missing; give its time, or remove the row")
	}
	if r.List[k].Plain() {
		return r.List[k].Number, nil
	}
	text := r.At(k)
	days, err := cell.Days(text, dateOrder(d.choice.Dates, &r.Style, k, ""))
	if err == nil {
		return days, nil
	}
	if number, notNumber := cell.Number(text, r.Mark); notNumber == nil {
		return number, nil
	}
	if !cell.ReadMoment(text).OK() {
		return 0, fmt.Errorf("the row's cell in the column of --time is %q; give --time a column of dates or numbers", text)
	}
	return 0, fmt.Errorf("--time: %w", err)
}
