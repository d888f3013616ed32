package decimal

// cellBlock holds some cells between two short loops. In one long loop, few cells would be under way at once.
type cellBlock struct {
	// digits has each cell's, after leading zeros.
	digits [blockCells][16]byte //nolint:unused // the assembly uses it
	// numbers has what they are to be divided by, which is NaN for a word, and then the quotients.
	numbers [blockCells]float64
}

const blockCells = 128

// shortCells has no branch on what a short cell holds, since a column may mix numbers, words and empty cells at random.
func shortCells(numbers []float64, rest []int32, text []byte, cells []Span, mark byte) []int32 {
	if !hasAVX2 || len(cells) == 1 { // which is not worth clearing a block for
		return plainShortCells(numbers, rest, text, cells, mark)
	}
	var block cellBlock
	for done := 0; done < len(cells); done += blockCells {
		n, before := min(blockCells, len(cells)-done), len(rest)
		rest = rest[:before+alignCellsAVX2(&block, &rest[:before+1][before], &text[0], &cells[done], n, mark)]
		for i := before; i < len(rest); i++ {
			rest[i] += int32(done)
		}
		divideCellsAVX2(&block, n)
		copy(numbers[done:], block.numbers[:n])
	}
	return rest
}

//go:noescape
func alignCellsAVX2(block *cellBlock, rest *int32, text *byte, cells *Span, n int, mark byte) (left int)

//go:noescape
func divideCellsAVX2(block *cellBlock, n int)
