package csv

import (
	"bytes"

	"localsgd/internal/data/source/raw"
)

// Spark writes a quote inside a quoted cell as \" where others write "". Yet "C:\dir\" and
// "a\""b" are standard CSV, so a backslash is an escape only where the row fails without it.

var escapedQuote = []byte(`\"`)

// closeEscapedQuote is closeQuote where a backslash takes the next character as it is.
func closeEscapedQuote(text []byte, i int) int {
	for ; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return -1
}

// wellQuoted reports whether every quoted cell ends with its closing quote.
func (s Syntax) wellQuoted(r *raw.Cells) bool {
	for _, c := range r.List {
		text := bytes.TrimSpace(r.Text[c.From:c.To])
		if len(text) > 0 && text[0] == '"' && s.closeQuote(text, 1) != len(text) {
			return false
		}
	}
	return true
}

// splitEitherWay is split for text that holds \". It tries the file's way of quoting first.
func (l *Layout) splitEitherWay(r *raw.Cells, text []byte, i int) (next int, lines int64, err error) {
	for _, backslash := range []bool{l.Backslash, !l.Backslash} {
		s := Syntax{l.Separator, backslash}
		if next, lines, err = s.split(r, text, i, l.Mark); err == nil && l.fits(r, countFilled(r)) && s.wellQuoted(r) {
			return next, lines, nil
		}
	}
	return l.split(r, text, i, l.Mark)
}
