package schema

import (
	"strings"

	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
)

// FindKept finds the columns that --keep lists in each file, and gives their names in the first.
func FindKept(headers []raw.Header, lists []string) (kept [][]int, names []string, err error) {
	kept = make([][]int, len(headers))
	for i, h := range headers {
		if len(lists) == 0 || h.Columns != nil && h.Columns.Width == 0 {
			continue
		}
		if h.Columns == nil {
			return nil, nil, fault.Input("%s: --keep copies the columns of a table, and this is not one; leave it out", h.Name)
		}
		find := finder(h.Columns)
		for _, list := range lists {
			texts := []string{list}
			if find(list) < 0 { // a name may hold a comma
				texts = strings.Split(list, ",")
			}
			for _, text := range texts {
				first, last, ok := resolve(h.Columns, find, text)
				if !ok {
					return nil, nil, fault.Input("%s: --keep %q names no column; %s", h.Name, text, listColumns(h.Columns))
				}
				for k := first; k <= last; k++ {
					kept[i] = append(kept[i], k)
				}
			}
		}
		if names == nil {
			for _, k := range kept[i] {
				names = append(names, h.Columns.Name(k))
			}
		}
	}
	return kept, names, nil
}

// FeatureColumns is the number of columns that make features.
func (s *Table) FeatureColumns() (n int) {
	for i := range s.Columns {
		if s.Columns[i].isFeature() {
			n++
		}
	}
	return n
}
