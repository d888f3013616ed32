package csv

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// FuzzRecords holds the splitter to encoding/csv wherever that accepts the text, and
// the scan for boundaries to the splitter everywhere.
func FuzzRecords(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2", "\"a\nb\",\"c\"\"d\"\r\n,\n", "5\" disk, \"x,y\"\n\"", "\ufeff\"a\n\",1", "\"a\"b,\"\n\"c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		text := slices.Grow([]byte(input+"\n"), decimal.Slack)
		r := &raw.Cells{}
		var got [][]string
		ends := []int{0}
		for i := 0; i < len(text); {
			next, _, err := Syntax{Separator: ','}.split(r, text, i, '.')
			if err != nil {
				break
			}
			var cells []string
			for k := range r.List {
				cells = append(cells, string(r.At(k)))
			}
			if len(bytes.TrimSuffix(text[i:next-1], []byte("\r"))) > 0 {
				got = append(got, cells)
			}
			i, ends = next, append(ends, next)
		}
		checkBoundaries(t, text[:ends[len(ends)-1]], ends)

		reader := csv.NewReader(bytes.NewReader(text))
		reader.FieldsPerRecord = -1
		want, err := reader.ReadAll()
		same := func(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }
		if err == nil && !strings.Contains(input, "\ufeff") &&
			!slices.EqualFunc(got, want, func(a, b []string) bool { return slices.EqualFunc(a, b, same) }) {
			t.Errorf("got %q, and encoding/csv gives %q", got, want)
		}
	})
}

// checkBoundaries scans a line at a time, as the smallest pieces would.
func checkBoundaries(t *testing.T, text []byte, ends []int) {
	layout, offset, inside := &Layout{Syntax: Syntax{Separator: ','}}, 0, false
	for line := range bytes.Lines(text) {
		b := layout.Boundaries(line, inside)
		offset, inside = offset+len(line), b.Open
		if ended := slices.Contains(ends, offset); b.Open == ended || ended != (b.First == len(line)) || b.First != b.Last {
			t.Fatalf("the line %q gives %+v, and records end at %v", line, b, ends)
		}
	}
}
