package scale

import (
	"localsgd/collective"
)

// Numbers has one number for each column.
type Numbers struct {
	whole []float32
}

// Of gives those of the columns that this rank names. All ranks call it together.
func (n *Numbers) Of(_ collective.Comm, columns []uint32) []float64 {
	values := make([]float64, len(columns))
	for i, column := range columns {
		values[i] = float64(n.whole[column])
	}
	return values
}
