package model

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// Table scores the records of a table with a given header.
type Table struct {
	scorer *scorer
	width  int
}

// Table finds the model's columns in a header, by name and in any order. Other columns are
// left out, and the label need not be there. Columns go by position if the training data
// had no header, or if every name is empty.
//
// It indexes the model's categories, so call it once for a header, not for each record.
func (m *Model) Table(header []string) (*Table, error) {
	columns := &raw.Columns{Width: len(header)}
	if strings.Join(header, "") != "" {
		names := trimmed(header)
		names[0] = bytes.TrimPrefix(names[0], []byte("\ufeff")) // encoding/csv leaves it in
		if err := columns.AddNames(names); err != nil {
			return nil, err
		}
	}
	if columns.Width == 0 {
		return nil, errors.New("the header has no columns; for a table without names, give an empty name for each")
	}
	s := m.newScorer(raw.Header{Name: "the table", Columns: columns})
	if s.refusal != nil {
		return nil, s.refusal
	}
	return &Table{scorer: s, width: columns.Width}, nil
}

// Predict scores a record, which has a cell for each column of the header, as encoding/csv
// gives them. The result is that of the predict command on a comma-separated file of the
// header and this one record.
func (t *Table) Predict(record []string) (Prediction, error) {
	if len(record) != t.width {
		return Prediction{}, fmt.Errorf("the record has %d cell(s) and the header has %d", len(record), t.width)
	}
	texts := trimmed(record)
	cells := raw.Cells{
		Text: append(bytes.Join(texts, []byte{'\n'}), make([]byte, decimal.Slack)...), Style: cell.GuessStyle([][][]byte{texts}, t.width,
			false),
	}
	if len(cells.Text) > math.MaxInt32 {
		return Prediction{}, errors.New("the record is longer than the limit of 2 GiB")
	}
	from := int32(0)
	for _, text := range texts {
		to := from + int32(len(text))
		// As in a file, a code or a number that means missing is found by its value.
		number, end, ok := decimal.Plain(cells.Text, int(from), cmp.Or(cells.Mark, noMark))
		if !ok || end != int(to) {
			number = math.NaN()
		}
		cells.List, from = append(cells.List, raw.Cell{From: from, To: to, Number: number}), to+1
	}
	return t.scorer.predict(&raw.Record{Cells: cells})
}

// noMark is no byte of UTF-8, and so stands for a decimal mark that is not known.
const noMark = 0xff

func trimmed(cells []string) [][]byte {
	texts := make([][]byte, len(cells))
	for k, text := range cells {
		texts[k] = []byte(strings.TrimSpace(text))
	}
	return texts
}
