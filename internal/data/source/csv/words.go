package csv

import (
	"encoding/binary"
	"math"
	"math/bits"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// splitBare splits as many of a record's cells as have no quotes or spaces in front, for a
// table with words or missing values. It finds where a cell ends before it asks whether that is a
// number, since trying a hexadecimal id as one costs more than all the rest. It returns
// where the next cell starts, and whether that is in the next record.
func splitBare(cells []raw.Cell, padded []byte, i int, separator, mark byte) (_ []raw.Cell, next int, done bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// The lowest bit of the result is in the first byte that ends a cell.
	ends := func(word uint64) uint64 {
		a, b := word^ones*uint64(separator), word^ones*'\n'
		return ((a-ones)&^a | (b-ones)&^b) & highs
	}
	for len(cells) < MaxColumns && padded[i] != '"' && padded[i] != ' ' {
		first := binary.LittleEndian.Uint64(padded[i:])
		end, found := i, ends(first)
		for found == 0 {
			end += 8
			found = ends(binary.LittleEndian.Uint64(padded[end:]))
		}
		end += bits.TrailingZeros64(found) >> 3
		number := math.NaN()
		if !hasLetter(first, end-i) && end > i {
			if whole, count := decimal.Digits(padded, i); count == end-i {
				number = float64(int64(whole))
			} else {
				number = paddedNumber(padded, i, end, mark)
			}
		}
		cells, i = append(cells, raw.Cell{From: int32(i), To: int32(end), Number: number}), end+1
		if padded[end] == '\n' {
			return cells, i, true
		}
	}
	return cells, i, false
}

// hasLetter looks at up to n bytes of a word. Letters, and all beyond ASCII, have one of a byte's top two bits set.
func hasLetter(word uint64, n int) bool { return word&(1<<(8*uint(n))-1)&0xc0c0c0c0c0c0c0c0 != 0 }

// wordy reports whether a quarter of a record's cells are no numbers, so that the next is better split by [splitBare].
func wordy(cells []raw.Cell) bool {
	const examined = 64
	words, step := 0, len(cells)/examined+1
	for k := 0; k < len(cells); k += step {
		if !cells[k].Plain() {
			words++
		}
	}
	return 4*words*step >= len(cells) && words > 0
}
