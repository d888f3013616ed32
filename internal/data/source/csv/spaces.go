package csv

import (
	"bytes"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }

// splitAtSpaces is split for a table whose cells lie between runs of spaces and tabs.
// Such a table writes an empty cell as "" or NA.
func (s Syntax) splitAtSpaces(r *raw.Cells, text []byte, i int, mark byte) (next int, lines int64, err error) {
	padded, cells := text[:len(text)+decimal.Slack], r.List[:0]
	for lines = 1; len(cells) < MaxColumns; {
		for isBlank(text[i]) {
			i++
		}
		if text[i] == '\n' && len(cells) > 0 {
			r.Text, r.List, r.Quoted, r.Backslash = text, cells, true, s.Backslash
			return i + 1, lines, nil
		}
		number, end, ok := decimal.Plain(padded, i, mark)
		if after := padded[end]; !ok || !isBlank(after) && after != '\n' {
			end = i
			if text[i] == '"' {
				if end = s.closeQuote(text, i+1); end < 0 {
					return len(text), lines, errOpenQuote
				}
				lines += int64(bytes.Count(text[i:end], []byte{'\n'}))
			}
			for !isBlank(text[end]) && text[end] != '\n' {
				end++
			}
			number = paddedNumber(padded, i, end, mark)
		}
		cells, i = append(cells, raw.Cell{From: int32(i), To: int32(end), Number: number}), end
	}
	return len(text), lines, errTooWide
}
