package matrix

import (
	"testing"

	"localsgd/kernels/rows"
)

// A search calls these for every block of rows and every move, so any garbage shows in a rank's peak memory.
func TestProductsWithColumnsLeaveNoGarbage(t *testing.T) {
	m := New(rows.Layout{Features: 4, Precision: rows.Float32}, 1, "")
	columns, v, numbers := [][]float32{make([]float32, 64), make([]float32, 64)}, make([]float64, 32), make([]float64, 2)
	if n := testing.AllocsPerRun(100, func() {
		m.ColumnDots(numbers, columns, 0, v)
		m.AddColumns(v, columns, 0, numbers)
	}); n >= 1 {
		t.Errorf("%v allocations a call", n)
	}
}
