package csv

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

type cellKind int

const (
	missingCell cellKind = iota
	valueCell            // a number, a truth value or a date
	wordCell
)

func kindOf(text []byte) cellKind {
	if cell.IsMissing(text) || cell.IsPlaceholder(text) {
		return missingCell
	}
	_, truth := cell.Truth(text)
	if _, err := cell.Number(text, 0); err == nil || errors.Is(err, cell.ErrAmbiguous) || truth || cell.ReadMoment(text).OK() {
		return valueCell
	}
	return wordCell
}

// findHeader passes over titles, which are short or mostly empty. It returns -1 for none.
func (l *Layout) findHeader(rows []sampled, hints raw.Hints) int {
	if hints.Header == "no" {
		return -1
	}
	const deepest = 50
	names := map[string]bool{}
	for _, name := range hints.Names {
		if kindOf([]byte(name)) == wordCell {
			names[cell.NameKey(name)] = true
		}
	}
	for i, row := range rows[:min(deepest, len(rows))] {
		present, known := 0, 0
		for _, text := range row.cells {
			present += min(len(text), 1)
			if len(names) > 0 && names[cell.NameKey(string(text))] {
				known++
			}
		}
		short := len(row.cells) < l.Width-1 ||
			len(row.cells) == l.Width-1 && (l.Width == 2 || i+1 < len(rows) && isHeader(rows[i+1], rows[i+2:]))
		comment := bytes.HasPrefix(row.text, []byte("#")) && i+1 < len(rows) && isHeader(rows[i+1], rows[i+2:])
		if short || comment || 2*present <= l.Width && (present == 1 || i+1 < len(rows) && rows[i+1].filled > row.filled) {
			continue
		}
		if hints.Header == "yes" || !hints.FirstRules && (namesByPosition(row, rows[i+1:]) || repeatsNames(row, hints)) {
			return i
		}
		if known > 0 && 2*known >= min(present, len(names)) || isHeader(row, rows[i+1:]) && !hasCategory(row, hints.Categories) {
			return i
		}
		break
	}
	if hints.Header == "yes" {
		return 0
	}
	return -1
}

// namesByPosition finds the header of a pandas frame that was made from an array and then
// given a column, as in 0,1,label. Its words occur nowhere below.
func namesByPosition(row sampled, below []sampled) bool {
	numbered := 0
	for numbered < len(row.cells) && string(row.cells[numbered]) == strconv.Itoa(numbered) {
		numbered++
	}
	if numbered == 0 || numbered == len(row.cells) {
		return false
	}
	for k := numbered; k < len(row.cells); k++ {
		values, recurs := examineColumn(row.cells[k], k, below)
		// A column of names or identifiers has no repeats either, so only a label's name will do there.
		if kindOf(row.cells[k]) != wordCell || recurs > 0 ||
			values == 0 && !cell.IsOneOf(row.cells[k], "label", "target", "class", "y") && (numbered == 1 || !hasRepeats(k, below)) {
			return false
		}
	}
	return true
}

// hasRepeats reports whether column k has at least two rows for each of its values.
func hasRepeats(k int, rows []sampled) bool {
	values := map[string]bool{}
	for _, row := range rows {
		if k < len(row.cells) {
			values[string(row.cells[k])] = true
		}
	}
	return len(rows) > 0 && 2*len(values) <= len(rows)
}

// repeatsNames reports whether a row is the start of the training data's header, such as 0,1 of 0,1,label.
func repeatsNames(row sampled, hints raw.Hints) bool {
	first := slices.Index(hints.Names, string(row.cells[0]))
	return hints.Complete && first >= 0 && len(row.cells) > 1 && len(hints.Names)-first >= len(row.cells) &&
		slices.EqualFunc(row.cells, hints.Names[first:][:len(row.cells)],
			func(text []byte, name string) bool { return string(text) == name })
}

// hasCategory reports whether a row starts as the training data's rows did, which tells
// a few rows of words from a header.
func hasCategory(row sampled, categories [][]string) bool {
	const examined = 4
	return slices.ContainsFunc(categories, func(column []string) bool {
		return slices.ContainsFunc(row.cells[:min(examined, len(row.cells))],
			func(text []byte) bool { return cell.IsOneOf(text, column...) })
	})
}

// isHeader looks for words above values, or else for words that occur nowhere below.
// A header may hold numbers too, such as years or the positions that pandas writes.
func isHeader(row sampled, below []sampled) bool {
	const examined = 50
	below = below[:min(examined, len(below))]
	var words, aboveValues, recurring int
	var numbers []int
	for k, text := range row.cells {
		switch kindOf(text) {
		case missingCell:
		case valueCell:
			number, err := strconv.Atoi(string(text))
			if err != nil && !cell.ReadMoment(text).OK() {
				return false
			} else if err == nil {
				numbers = append(numbers, number)
			}
		case wordCell:
			values, recurs := examineColumn(text, k, below)
			words, aboveValues, recurring = words+1, aboveValues+values, recurring+recurs
		}
	}
	counting := len(numbers) > 0
	for k := 1; k < len(numbers); k++ {
		step := numbers[k] - numbers[k-1]
		counting = counting && step > 0 && step == numbers[1]-numbers[0]
	}
	if len(numbers) == 0 {
		return aboveValues > 0 || words > 0 && recurring == 0 && 2*words > row.filled
	}
	positions := len(numbers) > 2 && numbers[0] == 0 && numbers[1] == 1
	years := len(numbers) > 1 && words > 0 && numbers[0] >= 1900 && numbers[1] == numbers[0]+1 && numbers[1] <= 2100
	return counting && (aboveValues > 0 && len(numbers)+aboveValues > 2 || (positions || years) && recurring == 0)
}

// examineColumn says, as 0 or 1, whether column k is mostly values and whether it repeats the word.
func examineColumn(word []byte, k int, below []sampled) (values, recurs int) {
	balance := 0
	for _, row := range below {
		if k >= len(row.cells) {
			continue
		}
		if kind := kindOf(row.cells[k]); kind == valueCell {
			balance++
		} else if kind == wordCell {
			balance--
		}
		if bytes.EqualFold(row.cells[k], word) {
			recurs = 1
		}
	}
	return min(max(balance, 0), 1), recurs
}

func (l *Layout) readHeader(header sampled, data []sampled) error {
	l.Header, l.Start = string(header.text), header.end
	widest := 0
	for _, row := range data {
		if len(row.cells) == l.Width {
			widest = max(widest, row.filled)
		}
	}
	if len(header.cells) == l.Width-1 && widest == l.Width {
		l.Names = []string{""} // R names no column of row names
	}
	if err := l.AddNames(header.cells); err != nil {
		return err
	}
	l.KeepSpacing(header.untrimmed[:len(header.cells)])
	return nil
}
