// Package libsvm parses the text format of LIBSVM and SVMlight. It is pure Go.
//
//	label[:weight] [qid:n] index:value ... [# comment]
package libsvm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// Each passes the rows in whole lines of text to visit. After an error, r.Line is its line.
// The text needs decimal.Slack of spare capacity.
func Each(text []byte, r *raw.Record, visit func(*raw.Record) error) error {
	padded := text[:len(text)+decimal.Slack]
	r.Line = 0
	for start := 0; start < len(text); {
		r.Line++
		end := start + bytes.IndexByte(text[start:], '\n')
		found, err := parseLine(padded[start:], end-start, &r.Row)
		if found && err == nil {
			err = visit(r)
		}
		if err != nil {
			return err
		}
		start = end + 1
	}
	return nil
}

// parseLine reads text[:end], and reports whether it holds a row.
func parseLine(text []byte, end int, row *raw.Row) (found bool, err error) {
	first, i := nextToken(text[:end], 0)
	if first == nil {
		return false, nil
	}
	row.Reset()
	if indented := text[0] == ' ' || text[0] == '\t'; indented && bytes.IndexByte(first, ':') >= 0 {
		i = 0 // the row has no label
	} else if err := parseLabel(first, row); err != nil {
		return false, err
	}
	// An entry takes at least four bytes.
	row.Index, row.Values = slices.Grow(row.Index, min(end/4+1, 1<<16)), slices.Grow(row.Values, min(end/4+1, 1<<16))
	for i < end {
		// Nearly every entry takes this fast path.
		i, row.Index, row.Values = decimal.Entries(text, i, row.Index, row.Values)
		if i == end {
			break
		}
		if next := longEntry(text, i, row); next > i {
			i = next
			continue
		}
		var token []byte
		token, i = nextToken(text[:end], i)
		if token != nil {
			if err := parseEntry(token, row); err != nil {
				return false, err
			}
		}
	}
	if len(row.IDs) > 0 {
		return true, tidyIDs(row)
	}
	return true, row.Tidy()
}

// nextToken returns the next word of a line, or nil and the line's end.
func nextToken(line []byte, i int) (token []byte, end int) {
	// A byte-order mark may start any line of files that were joined.
	separates := func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\x1a' }
	rest := bytes.TrimLeftFunc(line[i:], separates)
	if len(rest) == 0 || rest[0] == '#' {
		return nil, len(line)
	}
	n := bytes.IndexFunc(rest, func(r rune) bool { return r == '#' || separates(r) })
	if n < 0 {
		n = len(rest)
	}
	return rest[:n], len(line) - len(rest) + n
}

func parseLabel(token []byte, row *raw.Row) (err error) {
	if !utf8.Valid(token) || bytes.ContainsFunc(token, unicode.IsControl) {
		return fmt.Errorf("the label %s is not UTF-8 text; is this a LIBSVM file?", decimal.Quote(token))
	}
	if bytes.ContainsAny(token, ",;") {
		return fmt.Errorf("the label %s is a list or has a decimal comma; a row takes one label, followed by a space", decimal.Quote(token))
	}
	label, weight, weighted := bytes.Cut(token, []byte{':'})
	if len(label) == 0 {
		return fmt.Errorf("%s has no label before its colon", decimal.Quote(token))
	}
	if weighted {
		if row.Weight, err = decimal.Parse(weight); err != nil {
			return fmt.Errorf("the row's weight %w", err)
		}
		row.HasWeight = true
		if len(label) >= len("2147483647") {
			if id, err := strconv.ParseUint(string(label), 10, 64); err == nil {
				row.LabelID = id
			}
		}
	}
	row.HasLabel = true
	row.Label.Number, err = decimal.Parse(label)
	if errors.Is(err, decimal.ErrNotNumber) {
		row.Label.Text = string(label)
	} else if err != nil {
		return fmt.Errorf("the label %w", err)
	}
	return nil
}

func parseEntry(token []byte, row *raw.Row) error {
	name, number, ok := bytes.Cut(token, []byte{':'})
	if !ok {
		return fmt.Errorf("%s is not of the form index:value (a table needs commas, semicolons or tabs between its cells)",
			decimal.Quote(token))
	}
	if bytes.EqualFold(name, []byte("qid")) {
		row.Query = number
		return nil
	}
	feature, err := strconv.ParseUint(string(name), 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return fmt.Errorf("the index in %s is not a whole number of 0 or more", decimal.Quote(token))
	}
	if err != nil {
		return fmt.Errorf("the index in %s is past the limit of 64 bits; renumber or hash the features", decimal.Quote(token))
	}
	value, err := decimal.Parse(number)
	if err != nil {
		return fmt.Errorf("feature %d: %w", feature, err)
	}
	addEntry(row, feature, value)
	return nil
}
