package decimal

import (
	"math"
	"slices"
)

// Span is the text from From to before To.
type Span struct{ From, To int32 }

// shortCell bytes fit in a vector, and their digits in a float64.
const shortCell = 15

// ShortCells gives each cell its number, or NaN unless [Plain] reads all of it. It leaves out those that are
// longer than 15 bytes or may have spaces or quotes to take off, and appends their places to rest. The
// text needs [Slack] after its last cell.
func ShortCells(numbers []float64, rest []int32, text []byte, cells []Span, mark byte) []int32 {
	if len(cells) == 0 {
		return rest
	}
	return shortCells(numbers[:len(cells)], slices.Grow(rest, len(cells)), text, cells, mark)
}

// plainShortCells is [ShortCells].
func plainShortCells(numbers []float64, rest []int32, text []byte, cells []Span, mark byte) []int32 {
	for i, c := range cells {
		if c.To-c.From > shortCell || slices.ContainsFunc(text[c.From:c.To], func(b byte) bool { return b <= '"' }) {
			rest = append(rest, int32(i))
		} else if number, end, ok := Plain(text, int(c.From), mark); ok && end == int(c.To) {
			numbers[i] = number
		} else {
			numbers[i] = math.NaN()
		}
	}
	return rest
}
