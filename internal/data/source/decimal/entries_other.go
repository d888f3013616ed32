//go:build !amd64

package decimal

func shortEntries(_ []byte, i int, index []uint32, values []float64) (int, []uint32, []float64) {
	return i, index, values
}

var shortCells = plainShortCells
