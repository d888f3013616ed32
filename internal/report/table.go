package report

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"localsgd/internal/report/format"
)

// Table is rows of text. Columns of numbers are aligned to the right.
type Table struct {
	// Header may be nil.
	Header []string
	Rows   [][]string
	// Marked holds the rows to draw the eye to.
	Marked map[int]bool
	// Note stands under the table.
	Note string
	// A Folded table shows only its Title until it is opened, and is left out on the terminal.
	Folded bool
	Title  string
}

// Kind is the class in the page.
func (*Table) Kind() string { return "table" }

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Mark draws the eye to the last row.
func (t *Table) Mark() {
	if t.Marked == nil {
		t.Marked = map[int]bool{}
	}
	t.Marked[len(t.Rows)-1] = true
}

// NumericColumns holds the columns in which most cells start as numbers do.
// A table without a header is a list of facts, and has none.
func (t *Table) NumericColumns() map[int]bool {
	votes, numeric := map[int]int{}, map[int]bool{}
	for _, row := range t.Rows {
		for i, cell := range row {
			if digits := strings.TrimLeft(cell, "+-±~<> "); digits != "" && unicode.IsDigit(rune(digits[0])) {
				votes[i]++
			} else if digits != "" {
				votes[i]--
			}
			numeric[i] = t.Header != nil && votes[i] >= 0
		}
	}
	return numeric
}

// String lays the table out for a terminal.
func (t *Table) String() string {
	rows, first := t.Rows, 0
	if t.Header != nil {
		rows, first = append([][]string{t.Header}, rows...), 1
	}
	widths, numeric := map[int]int{}, t.NumericColumns()
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(format.Printable(cell)))
		}
	}
	var text strings.Builder
	for r, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cell = format.Printable(cell)
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
			cells[i] = cell + padding
			if numeric[i] {
				cells[i] = padding + cell
			}
		}
		if t.Marked[r-first] {
			cells = append(cells, "<--")
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	if t.Note != "" {
		text.WriteString(wrap(format.Printable(t.Note)))
	}
	return text.String()
}

// wrap breaks text into lines for a terminal.
func wrap(text string) string {
	const width = 100
	var out strings.Builder
	column := 0
	for word := range strings.FieldsSeq(text) {
		length := utf8.RuneCountInString(word)
		if column > 0 && column+1+length > width {
			out.WriteByte('\n')
			column = 0
		} else if column > 0 {
			out.WriteByte(' ')
			column++
		}
		out.WriteString(word)
		column += length
	}
	return out.String() + "\n"
}
