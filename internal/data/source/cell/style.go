package cell

import "bytes"

// Style is how a table writes its numbers and dates.
type Style struct {
	// Mark is the decimal mark, or 0 if the first rows do not show it.
	Mark byte
	// DateOrders has each column's, as far as the first rows show.
	DateOrders []DateOrder
}

// GuessStyle lets the numbers and dates that can be read only one way decide for the rest.
// If there are none the mark is a point, unless doubtful is set or a number has a comma.
func GuessStyle(rows [][][]byte, width int, doubtful bool) (s Style) {
	points, commas := 0, 0
	votes := make([]OrderVotes, width)
	for _, row := range rows {
		for k, text := range row[:min(width, len(row))] {
			if !bytes.ContainsAny(text, ".,/-") {
				continue
			}
			_, pointOK := readWithMark(text, '.')
			_, commaOK := readWithMark(text, ',')
			switch {
			case pointOK && commaOK:
				doubtful = doubtful || bytes.IndexByte(text, ',') >= 0
			case pointOK:
				points++
			case commaOK:
				commas++
			default:
				votes[k].Add(ReadMoment(text), 1)
			}
		}
	}
	switch {
	case commas > points:
		s.Mark = ','
	case points > 0 || !doubtful:
		s.Mark = '.'
	}
	for k := range votes {
		s.DateOrders = append(s.DateOrders, votes[k].Winner())
	}
	return s
}
