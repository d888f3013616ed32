package decimal

// shortCells has no branch on what a short cell holds, since a column may mix numbers, words and empty cells at random.
func shortCells(numbers []float64, rest []int32, text []byte, cells []Span, mark byte) []int32 {
	if !hasAVX2 {
		return plainShortCells(numbers, rest, text, cells, mark)
	}
	n := len(rest)
	return rest[:n+shortCellsAVX2(&numbers[0], &rest[:n+1][n], &text[0], &cells[0], len(cells), mark)]
}

//go:noescape
func shortCellsAVX2(numbers *float64, rest *int32, text *byte, cells *Span, n int, mark byte) (left int)
