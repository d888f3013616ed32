package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// Separators are those that are looked for, the likeliest to be meant first: where
// semicolons and commas both fit, the commas are decimal marks.
const Separators = "\t;|,"

// Layout is how one file is written.
type Layout struct {
	raw.Columns
	cell.Style
	Syntax
	// EmptyRows and FirstRules are those of the [raw.Hints].
	EmptyRows, FirstRules bool
	// Notes tell the user of the guesses that could be wrong.
	Notes []string
	// Header is the header as it is written, or empty if there is none.
	Header string
	// Start is the byte at which the data starts, after any title and header.
	Start int
}

// sampled is a record from the start of a file.
type sampled struct {
	cells, untrimmed [][]byte
	filled           int
	text             []byte
	end              int
	wellQuoted       bool
	line             int64
}

// Sniff finds the layout from whole lines at the start of a file. The text needs
// decimal.Slack of spare capacity. An error starts with its line number.
func Sniff(head []byte, hints raw.Hints) (*Layout, error) {
	l, candidates := &Layout{EmptyRows: hints.EmptyRows, FirstRules: hints.FirstRules}, Separators
	if !hints.OneFeature && !hints.FirstRules {
		candidates += " "
	}
	first, _, _ := bytes.Cut(head, []byte{'\n'})
	if said := bytes.Trim(bytes.TrimPrefix(first, byteOrderMark), "\"\r"); len(said) > 4 && cell.IsOneOf(said[:4], "sep=") &&
		strings.IndexByte(Separators+":", said[4]) >= 0 {
		candidates, l.Start = string(said[4]), len(first)+1
	}
	rows := l.chooseSyntax(head, cmp.Or(hints.Separator, candidates))
	if l.Separator == ' ' && hints.Separator == "" {
		l.Notes = append(l.Notes, "the cells are taken to be separated by spaces; --separator names another character")
	}
	if len(rows) == 0 {
		var r raw.Record
		if _, err := l.Each(head, l.Start, &r, func(*raw.Record) error { return nil }); err != nil {
			return nil, fmt.Errorf("%d: %w", r.Line, err)
		}
		l.Width = 0
		return l, nil
	}
	header := l.findHeader(rows, hints)
	data := header + 1
	for header < 0 && hints.Header == "" && data+1 < len(rows) && l.Width > 1 && len(rows[data].cells) == 1 &&
		kindOf(rows[data].cells[0]) == wordCell {
		data++
	}
	if header >= 0 {
		l.TitleLines = header
		if hints.Header == "" && slices.ContainsFunc(rows[header].cells, func(text []byte) bool { return kindOf(text) == valueCell }) {
			l.Notes = append(l.Notes, "the first row is taken for a header, although it holds numbers; if it is data, add --header no")
		}
		if err := l.readHeader(rows[header], rows[data:]); err != nil {
			return nil, fmt.Errorf("%d: %w", rows[header].line, err)
		}
	} else if data > 0 {
		l.Start, l.TitleLines = rows[data-1].end, data
	}
	l.trimWidth(rows[data:])
	var cells [][][]byte
	for _, row := range rows[data:] {
		cells = append(cells, row.cells)
	}
	l.Style = cell.GuessStyle(cells, l.Width, l.Separator == ';')
	return l, nil
}

// chooseSyntax takes the one that cuts the most records into the same number of cells.
func (l *Layout) chooseSyntax(head []byte, separators string) (rows []sampled) {
	escapes := !l.FirstRules && bytes.Contains(head, escapedQuote)
	best := -1
	for _, separator := range []byte(separators) {
		s := Syntax{Separator: separator}
		sample := s.takeSample(head, l.Start)
		if escapes {
			other := Syntax{separator, true}
			if escaped := other.takeSample(head, l.Start); countWellQuoted(escaped) > countWellQuoted(sample) {
				s, sample = other, escaped
			}
		}
		width, score := commonestWidth(sample)
		// Text is full of spaces, so they separate cells only where nothing else comes near.
		if separator == ' ' && best >= 0 && (score <= 2*best || 2*score <= len(sample)) {
			continue
		}
		if score > best || best == 0 && separator == ',' {
			best, rows, l.Syntax, l.Width = score, sample, s, width
		}
	}
	return rows
}

func commonestWidth(rows []sampled) (width, count int) {
	votes, width := map[int]int{}, 1
	for _, row := range rows {
		// Quotes left inside the cells show that quoted cells were cut.
		if n := len(row.cells); n > 1 && !slices.ContainsFunc(row.cells, isCutQuote) {
			votes[n]++
			if votes[n] > votes[width] {
				width = n
			}
		}
	}
	return width, votes[width]
}

func countWellQuoted(rows []sampled) (n int) {
	for _, row := range rows {
		if row.wellQuoted {
			n++
		}
	}
	return n
}

func isCutQuote(text []byte) bool {
	return bytes.Contains(text, []byte(`,"`)) || bytes.Contains(text, []byte(`;"`)) || bytes.Contains(text, []byte(`",`)) && text[0] == '"'
}

// takeSample splits the first records that are not empty.
func (s Syntax) takeSample(head []byte, i int) (rows []sampled) {
	const enoughRows, enoughCells, fewestRows = 2000, 100_000, 8
	r := &raw.Cells{}
	line := int64(1 + bytes.Count(head[:i], []byte{'\n'}))
	for cells := 0; i < len(head) && len(rows) < enoughRows && (cells < enoughCells || len(rows) < fewestRows); {
		next, lines, err := s.split(r, head, i, 0)
		if err != nil {
			break
		}
		if filled := countFilled(r); filled > 0 {
			row := sampled{filled: filled, text: written(r), end: next, line: line, wellQuoted: s.wellQuoted(r)}
			for k := range r.List {
				row.cells, row.untrimmed = append(row.cells, r.At(k)), append(row.untrimmed, r.Untrimmed(k))
			}
			rows, cells = append(rows, row), cells+len(r.List)
		}
		i, line = next, line+lines
	}
	return rows
}

// trimWidth drops last columns that have neither names nor cells: separators at the ends of lines.
func (l *Layout) trimWidth(data []sampled) {
	used := len(l.Names)
	for used > 0 && l.Names[used-1] == "" {
		used--
	}
	for _, row := range data {
		used = max(used, row.filled)
	}
	l.Width = min(l.Width, used)
	l.Names = l.Names[:min(l.Width, len(l.Names))]
}
