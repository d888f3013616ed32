package libsvm

import (
	"bytes"
	"fmt"
	"slices"
	"sort"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// FirstIndex reads the comment in which scikit-learn says how a file counts, at the file's start.
func FirstIndex(head []byte) (first int, ok bool) {
	for line := range bytes.Lines(bytes.TrimPrefix(head, []byte("\ufeff"))) {
		switch line = bytes.TrimSpace(line); {
		case string(line) == "# Column indices are zero-based":
			return 0, true
		case string(line) == "# Column indices are one-based":
			return 1, true
		case len(line) > 0 && line[0] != '#':
			return 0, false
		}
	}
	return 0, false
}

// longEntry reads a plain entry at text[i] whose index has more digits than
// decimal.Entries takes, and returns where it ends. For anything else it returns i.
func longEntry(text []byte, i int, row *raw.Row) int {
	const safe = (1<<64 - 10) / 10 // the last few indices are left to parseEntry
	if text[i] != ' ' && text[i] != '\t' {
		return i
	}
	id, colon := uint64(0), i+1
	for ; text[colon]-'0' < 10 && id <= safe; colon++ {
		id = 10*id + uint64(text[colon]-'0')
	}
	if colon == i+1 || text[colon] != ':' {
		return i
	}
	value, end, ok := decimal.Plain(text, colon+1, '.')
	if after := text[end]; !ok || after != ' ' && after != '\t' && after != '\r' && after != '\n' {
		return i
	}
	addEntry(row, id, value)
	return end
}

// addEntry keeps Index as long as Values. Once an index does not fit there, IDs follows it.
func addEntry(row *raw.Row, id uint64, value float64) {
	if id >= raw.MaxFeatures {
		catchUp(row)
		row.IDs = append(row.IDs, id)
	}
	row.Index, row.Values = append(row.Index, uint32(id)), append(row.Values, value)
}

func catchUp(row *raw.Row) {
	for _, index := range row.Index[len(row.IDs):] {
		row.IDs = append(row.IDs, uint64(index))
	}
}

// byID sorts a row's IDs together with its values.
type byID raw.Row

func (r *byID) Len() int           { return len(r.IDs) }
func (r *byID) Less(a, b int) bool { return r.IDs[a] < r.IDs[b] }
func (r *byID) Swap(a, b int) {
	r.IDs[a], r.IDs[b], r.Values[a], r.Values[b] = r.IDs[b], r.IDs[a], r.Values[b], r.Values[a]
}

// tidyIDs is [raw.Row.Tidy] for a row with IDs.
func tidyIDs(row *raw.Row) error {
	catchUp(row)
	if !slices.IsSorted(row.IDs) {
		sort.Sort((*byID)(row))
	}
	row.Lowest, row.End = uint32(min(row.IDs[0], raw.MaxFeatures-1)), raw.MaxFeatures
	kept := 0
	for k, id := range row.IDs {
		if k+1 < len(row.IDs) && id == row.IDs[k+1] {
			return fmt.Errorf("feature %d appears twice; keep one value, or their sum", id)
		}
		if row.Values[k] != 0 {
			row.IDs[kept], row.Values[kept] = id, row.Values[k]
			kept++
		}
	}
	row.Index, row.IDs, row.Values = row.Index[:0], row.IDs[:kept], row.Values[:kept]
	return nil
}
