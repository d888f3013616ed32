package csv

import (
	"slices"

	"golang.org/x/sys/cpu"
)

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// appendEnds does what [Grid.findEnds] would with whole blocks of text that has no quotes, and returns where they stop.
func appendEnds(ends []int32, text []byte, from int, separator byte) ([]int32, int) {
	const stretch, overrun = 256 * blockBytes, 8
	for hasAVX2 && from+blockBytes <= len(text) {
		n, size := len(ends), min(stretch, (len(text)-from)&^(blockBytes-1))
		ends = slices.Grow(ends, size+overrun)
		ends, from = ends[:n+listEndsAVX2(&ends[:n+1][n], &text[0], from, from+size, separator)], from+size
	}
	return ends, from
}

//go:noescape
func listEndsAVX2(ends *int32, text *byte, from, to int, separator byte) (n int)
