// Package csv splits CSV and its kin into cells, as people and spreadsheets write them.
// [Sniff] finds a file's [Layout] from its first lines. It is pure Go.
//
// encoding/csv is not used because it can neither start in the middle of a file nor
// read numbers as it goes, which is most of the work.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// MaxColumns is the limit on a table's width.
const MaxColumns = 1_000_000

var byteOrderMark = []byte("\ufeff")

var (
	errOpenQuote  = errors.New(`a quote opens in this row and never closes; write a quote inside a quoted cell as ""`)
	errStrayQuote = errors.New(`a quote opens in this row and closes in the middle of a cell on a later line; ` +
		`write a quote inside a quoted cell as ""`)
	errTooWide = fmt.Errorf("the row has more than %d cells, the limit; write such data in LIBSVM format", MaxColumns)
)

// Syntax is what cuts text into cells.
type Syntax struct {
	// Separator is a space for any run of spaces and tabs.
	Separator byte
	// Backslash says that a quote inside quotes is written \", and not doubled.
	Backslash bool
}

// markBeside is the decimal mark to look for outside quotes.
func (s Syntax) markBeside(mark byte) byte {
	if mark == 0 || mark == s.Separator {
		return 0xff // no byte of UTF-8
	}
	return mark
}

// split reads the record that starts at text[i], and returns where the next starts
// and how many lines it took. The text ends in "\n", and has decimal.Slack of spare capacity.
func (s Syntax) split(r *raw.Cells, text []byte, i int, mark byte) (next int, lines int64, err error) {
	padded, cells := text[:len(text)+decimal.Slack], r.List[:0]
	if bytes.HasPrefix(text[i:], byteOrderMark) { // any line of files that were joined may have one
		i += len(byteOrderMark)
	}
	separator, mark := s.Separator, s.markBeside(mark)
	if separator == ' ' {
		return s.splitAtSpaces(r, text, i, mark)
	}
	if wordy(r.List) {
		var done bool
		if cells, i, done = splitBare(cells, padded, i, separator, mark); done {
			r.Text, r.List, r.Quoted, r.Backslash = text, cells, true, s.Backslash
			return i, 1, nil
		}
	}
	for lines = 1; len(cells) < MaxColumns; {
		number, end, ok := decimal.Plain(padded, i, mark)
		if after := padded[end]; !ok || after != separator && after != '\n' {
			var inside int64
			if end, inside, err = s.cellEnd(text, i); err != nil {
				return len(text), lines, err
			}
			number, lines = paddedNumber(padded, i, end, mark), lines+inside
		}
		cells, i = append(cells, raw.Cell{From: int32(i), To: int32(end), Number: number}), end+1
		if padded[end] == '\n' {
			r.Text, r.List, r.Quoted, r.Backslash = text, cells, true, s.Backslash
			return i, lines, nil
		}
	}
	return len(text), lines, errTooWide
}

// cellEnd finds the separator or line end after the cell at text[i], and counts the
// line breaks inside the cell.
func (s Syntax) cellEnd(text []byte, i int) (end int, lines int64, err error) {
	for text[i] == ' ' {
		i++
	}
	if text[i] == '"' {
		closed := s.closeQuote(text, i+1)
		if closed < 0 {
			return 0, 0, errOpenQuote
		}
		lines, i = int64(bytes.Count(text[i:closed], []byte{'\n'})), closed
	}
	for end = i; text[end] != s.Separator && text[end] != '\n'; {
		end++
	}
	if lines > 0 && len(bytes.TrimSpace(text[i:end])) > 0 {
		return 0, 0, errStrayQuote
	}
	return end, lines, nil
}

// paddedNumber reads a plain number between spaces or quotes, or returns NaN.
func paddedNumber(text []byte, from, to int, mark byte) float64 {
	for from < to && text[from] == ' ' {
		from++
	}
	for from < to && (text[to-1] == ' ' || text[to-1] == '\r') {
		to--
	}
	if to-from > 2 && text[from] == '"' && text[to-1] == '"' {
		from, to = from+1, to-1
	}
	if number, end, ok := decimal.Plain(text, from, mark); ok && end == to {
		return number
	}
	return math.NaN()
}

// closeQuote returns the place after the quote that ends a quoted cell, or -1.
func (s Syntax) closeQuote(text []byte, i int) int {
	if s.Backslash {
		return closeEscapedQuote(text, i)
	}
	for {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return -1
		}
		i += n + 1
		if i == len(text) || text[i] != '"' {
			return i
		}
		i++
	}
}

// openQuote finds the next quote that starts a cell, or the end of the text. Any
// other quote is an ordinary character, as in 5" disk.
func openQuote(text []byte, i int, separator byte) int {
	for ; ; i++ {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		i += n
		before := bytes.TrimRight(text[:i], " ")
		if bytes.HasSuffix(before, []byte{separator}) || separator == ' ' && i > 0 && isBlank(text[i-1]) {
			return i
		}
		before = bytes.TrimSuffix(before, byteOrderMark)
		if len(before) == 0 || before[len(before)-1] == '\n' {
			return i
		}
	}
}

// Boundaries are where records end in a stretch of text.
type Boundaries struct {
	// First and Last are the places after the first and last record's end; 0 for none.
	First, Last int
	// Open says that the text ends inside a quoted cell.
	Open bool
}

// Boundaries scans text that begins at the start of a line, which may be inside a
// quoted cell. Only quotes are looked at, so it is far quicker than reading the cells.
func (l *Layout) Boundaries(text []byte, inside bool) (b Boundaries) {
	for i := 0; i <= len(text); inside = true {
		if inside {
			i = l.closeQuote(text, i)
			if i < 0 {
				b.Open = true
				break
			}
		}
		quote := openQuote(text, i, l.Separator)
		if n := bytes.LastIndexByte(text[i:quote], '\n'); n >= 0 {
			b.Last = i + n + 1
			if b.First == 0 {
				b.First = i + bytes.IndexByte(text[i:], '\n') + 1
			}
		}
		i = quote + 1
	}
	return b
}

// countFilled is the number of cells up to the last that is not empty.
func countFilled(r *raw.Cells) int {
	n := len(r.List)
	for n > 0 && !r.List[n-1].Plain() && len(bytes.Trim(r.At(n-1), "\x1a")) == 0 { // DOS ends a file with ^Z
		n--
	}
	return n
}

// written is the whole record as the file has it.
func written(r *raw.Cells) []byte {
	return bytes.TrimSpace(r.Text[r.List[0].From:r.List[len(r.List)-1].To])
}

// fits reports whether a record with so many filled cells has the table's width.
func (l *Layout) fits(r *raw.Cells, filled int) bool {
	return filled <= l.Width && len(r.List) >= l.Width
}

// Each passes the rows of data in whole lines of text, from byte start on, to visit. It counts
// what it leaves out: empty rows, comments and repeats of the header. After an error, record.Line
// is its line. The text needs decimal.Slack of spare capacity.
func (l *Layout) Each(text []byte, start int, record *raw.Record, visit func(*raw.Record) error) (skipped raw.Skipped, err error) {
	r := &record.Cells
	r.Style = l.Style
	record.Line = 1 + int64(bytes.Count(text[:start], []byte{'\n'}))
	escapes := !l.FirstRules && bytes.Contains(text, escapedQuote)
	for i := start; i < len(text); {
		var next int
		var lines int64
		if escapes {
			next, lines, err = l.splitEitherWay(r, text, i)
		} else {
			next, lines, err = l.split(r, text, i, l.Mark)
		}
		if err != nil {
			return skipped, err
		}
		filled := countFilled(r)
		fits := l.fits(r, filled)
		record.Empty = filled == 0 && (l.Width > 1 || text[i] != '"') // a lone missing cell is written ""
		switch {
		case record.Empty && (!fits || !l.EmptyRows || l.Width == 0):
			skipped.Empty++
		case text[i] == '#' && (!fits || l.FirstRules && text[i+1] == ' '):
			skipped.Comments++
		case !r.List[filled-min(filled, 1)].Plain() && l.Header != "" && string(written(r)) == l.Header:
			skipped.Headers++
		case fits:
			err = visit(record)
		default:
			err = fmt.Errorf("the row has %d cell(s) and the table has %d columns; put quotes around a cell that holds %q, "+
				"and remove lines that are not data, or name another --separator",
				len(r.List), l.Width, l.Separator)
		}
		if err != nil {
			return skipped, err
		}
		i, record.Line = next, record.Line+lines
	}
	return skipped, nil
}
