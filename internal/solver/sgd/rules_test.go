package sgd

import (
	"math"
	"slices"
	"testing"

	"localsgd/internal/solver"
	"localsgd/kernels/step"
)

func TestScheduleLists(t *testing.T) {
	list, err := solver.ParseList("1, 4x2,4,10")
	if err != nil {
		t.Fatal(err)
	}
	var lengths []int64
	for round := range int64(6) {
		lengths = append(lengths, list.Next(solver.Progress{Rounds: round}))
	}
	if !slices.Equal(lengths, []int64{1, 4, 4, 4, 10, 10}) || list.String() != "1,4x3,10" || list.StepsIn(6) != 33 || list.StepsIn(2) != 5 {
		t.Errorf("%v gives rounds of %v, and %d steps in six", list, lengths, list.StepsIn(6))
	}
	for _, bad := range []string{"", "0", "-1", "4,", "4x0", "x4", "1.5", "99999999999999999999"} {
		if _, err := solver.ParseList(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestDecays(t *testing.T) {
	for text, want := range map[string][2]float64{ // steps 1 and 16 from 2
		"constant": {2, 2}, "sqrt": {2, 0.5}, "power:0.75": {2, 0.25}, "power:1": {2, 0.125}, "inverse:0.25": {2, 0.25},
	} {
		decay, err := ParseDecay(text)
		rates := make([]float64, 16)
		decay.fill(rates, 2, 0)
		if err != nil || rates[0] != want[0] || math.Abs(rates[15]-want[1]) > 1e-15 {
			t.Errorf("%s gives %v and %v (%v), want %v", text, rates[0], rates[15], err, want)
		}
	}
	for _, bad := range []string{"power", "power:2", "power:nan", "inverse:0", "sqrt:2", "linear"} {
		if _, err := ParseDecay(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func visitedRows(order Sampling, rows int, position int64, n int) []uint32 {
	s := newSampler(order, 1, 3, rows, 64, func(pass []step.Visit) {
		for row := range pass {
			pass[row].Row = uint32(row)
		}
	})
	var visited []uint32
	for len(visited) < n {
		take := min(n-len(visited), 1+len(visited)%64)
		for _, visit := range s.from(position+int64(len(visited)), take)[:take] {
			visited = append(visited, visit.Row)
		}
	}
	return visited
}

func TestASamplerCanStartAnywhere(t *testing.T) {
	for _, order := range []Sampling{Shuffle, Replace, Cyclic} {
		for _, rows := range []int{1, 7, 500} {
			if !slices.Equal(visitedRows(order, rows, 0, 2000)[777:], visitedRows(order, rows, 777, 2000-777)) {
				t.Errorf("%s over %d rows depends on where it starts", order, rows)
			}
		}
	}
}

func TestEachPassVisitsEachRowOnce(t *testing.T) {
	inOrder, shuffled := visitedRows(Cyclic, 300, 0, 300), visitedRows(Shuffle, 300, 0, 600)
	first, second := shuffled[:300], shuffled[300:]
	if !slices.IsSorted(inOrder) || inOrder[299] != 299 || slices.Equal(first, second) || slices.Equal(first, inOrder) {
		t.Error("cyclic must keep the file's order, and shuffle must find a new one each pass")
	}
	for _, pass := range [][]uint32{first, second} {
		if !slices.Equal(slices.Sorted(slices.Values(pass)), inOrder) {
			t.Error("a pass misses a row")
		}
	}
	// 300 draws with replacement reach 1 - 1/e of 300 rows, give or take 5.
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(visitedRows(Replace, 300, 0, 300))))); distinct < 170 || distinct > 210 {
		t.Errorf("%d distinct rows in 300 draws", distinct)
	}
}
