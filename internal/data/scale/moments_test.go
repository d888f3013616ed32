package scale

import (
	"math/rand/v2"
	"slices"
	"testing"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/kernels/simd"
)

// The values are small whole numbers, so the order of a sum changes no bit.
func TestCountedOnesGiveTheMomentsOfAPlainLoop(t *testing.T) {
	const columns = 2 * cachedColumns
	draws, want := rand.New(rand.NewPCG(1, 2)), make([]simd.Moments, columns)
	got := &partialStats{columns: make([]simd.Moments, columns), ClassWeight: make([]float64, 1)}
	for row := range 5000 {
		index := []uint32{draws.Uint32N(3), 3 + draws.Uint32N(100), 200 + draws.Uint32N(columns-200)}
		values, h := []float64{1, 1, 1}, packed.Header{Weight: float64(1 + row%7/6)}
		for k, column := range index {
			if row%2 == 1 {
				values[k] = []float64{1, 1, -1, 5}[draws.IntN(4)]
			}
			x, m := values[k], &want[column]
			m.Present, m.Sum, m.Squares, m.Largest = m.Present+h.Weight, m.Sum+h.Weight*x, m.Squares+h.Weight*x*x, max(m.Largest, x, -x)
		}
		h.Shape(index, 32<<(row%3/2))
		got.add(packed.Put(make([]byte, h.Size()), &h, index, values), row%2 == 0, &schema.Schema{Task: schema.Regression}, true)
	}
	if got.finish(); !slices.Equal(got.columns, want) {
		t.Errorf("the first columns have %v, want %v", got.columns[:4], want[:4])
	}
}
