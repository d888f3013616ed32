package sgd

import (
	"slices"
	"testing"

	"localsgd/kernels/step"
)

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
