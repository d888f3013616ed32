package schema

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"math"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// findGroups finds in each file the column whose cells name the rows' groups: as the user
// gave it in the first, and in the others by the name that it has there.
func (d *Decoder) findGroups(headers []raw.Header, choice Choice) error {
	column := choice.Group
	d.groupFlag = cmp.Or(choice.GroupFlag, "--group")
	for _, h := range headers {
		if h.Columns == nil && h.Matrix == nil && column == queryColumn {
			d.groups = append(d.groups, 0)
			continue
		}
		if h.Columns == nil {
			return fmt.Errorf("%s: %s chooses a column of a table, or %s in LIBSVM, and this file has no %q; give a table, or leave "+
				"it out", h.Name, d.groupFlag, queryColumn, column)
		}
		k, last, ok := resolve(h.Columns, finder(h.Columns), column)
		if h.Columns.Width > 0 && (!ok || k != last) {
			return fmt.Errorf("%s: %s %q names no column; %s", h.Name, d.groupFlag, column, listColumns(h.Columns))
		}
		if ok && h.Columns.Names != nil {
			column = h.Columns.Name(k)
		}
		d.groups = append(d.groups, k)
	}
	return nil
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
