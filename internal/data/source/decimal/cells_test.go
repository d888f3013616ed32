package decimal

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestShortCellsMatchTheirTwinAndStrconv(t *testing.T) {
	draws := rand.New(rand.NewPCG(5, 5))
	for _, mark := range []byte{'.', ','} {
		var text []byte
		cells := make([]Span, 100_000)
		for i := range cells {
			cells[i].From = int32(len(text))
			for k := range draws.IntN(19) {
				kinds := "0123456789"
				if draws.IntN(8) == 0 || k == 0 && i%2 == 0 {
					kinds = "---....,,,,e/: \"\r\xc3"
				}
				text = append(text, kinds[draws.IntN(len(kinds))])
			}
			cells[i].To, text = int32(len(text)), append(text, ';')
		}
		text = append(text, make([]byte, Slack)...)
		got, want, numbers := make([]float64, len(cells)), make([]float64, len(cells)), 0
		rest := ShortCells(got, nil, text, cells, mark)
		if !slices.Equal(rest, plainShortCells(want, nil, text, cells, mark)) {
			t.Fatal("other cells are left")
		}
		for i, c := range cells {
			if _, left := slices.BinarySearch(rest, int32(i)); left {
				continue
			}
			cell := string(text[c.From:c.To])
			parsed, err := strconv.ParseFloat(strings.Replace(cell, string(mark), ".", 1), 64)
			if !math.IsNaN(got[i]) {
				numbers++
			}
			if math.Float64bits(got[i]) != math.Float64bits(want[i]) || !math.IsNaN(got[i]) && (err != nil || parsed != got[i]) {
				t.Fatalf("%q is %v, and its twin's %v", cell, got[i], want[i])
			}
		}
		if numbers < len(cells)/10 {
			t.Errorf("only %d cells were numbers", numbers)
		}
	}
}
