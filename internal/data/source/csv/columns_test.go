package csv

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

func TestAGridHasTheCellsOfTheRecords(t *testing.T) {
	usual := []string{"", "7", "007", "-3.25", "1.5", "0.12345678901234567", "123456789", "1e5", "é", "68fd1e64",
		`"a,b"`, `"4"`, `"a""b"`, " 2 "}
	odd := []string{`"`, `5" disk`, ` "a,b"`, "\"a\nb\"", `"a\"b"`, `"a"b"c`, "#", ",", "\n", "\r", "\ufeff", "x,y,z\n", "\x1a", "-", "."}
	layout := &Layout{
		Columns: raw.Columns{Width: 3}, Style: cell.Style{Mark: '.'}, Syntax: Syntax{Separator: ','}, Header: "x,y,z",
	}
	draws, cut := rand.New(rand.NewPCG(1, 1)), 0
	const trials = 5000
	var grid Grid
	for trial := range trials {
		var lines strings.Builder
		usual := usual[:len(usual)-trial%2*4] // text without quotes is cut in another way
		for k := range 3 * (1 + draws.IntN(12)) {
			if draws.IntN(40) == 0 {
				lines.WriteString(odd[draws.IntN(len(odd))])
			}
			lines.WriteString(usual[draws.IntN(len(usual))] + []string{",", ",", "\n", ",", ",", "\r\n"}[k%6])
		}
		text := slices.Grow([]byte("x,y,z\n"+lines.String()), decimal.Slack)
		if !grid.Cut(layout, text, 6, int64(bytes.Count(text, []byte{'\n'}))) {
			continue
		}
		cut++
		var rows []string
		add := func(r *raw.Record) error { //nolint:unparam // a visitor's form
			for k, c := range r.Cells.List {
				rows = append(rows, fmt.Sprintf("%d %q %v", r.Line, r.Cells.At(k), c.Number))
			}
			return nil
		}
		_, err := layout.Each(text, 6, new(raw.Record), add)
		want := slices.Clone(rows)
		rows = nil
		_ = grid.Each(new(raw.Batch), false, func(b *raw.Batch) error { return b.Each(new(raw.Record), add) })
		if err != nil || !slices.Equal(rows, want) {
			t.Fatalf("%q: got %q, want %q and %v", text, rows, want, err)
		}
	}
	if cut < trials/3 {
		t.Errorf("only %d texts were taken", cut)
	}
}
