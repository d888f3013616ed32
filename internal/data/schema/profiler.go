package schema

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// profiler counts the records of one file.
type profiler struct {
	file int
	// label has the label's column, if there is one to count. labelCell and weightCell are places in a record, or -1.
	label                 *profiled
	labelCell, weightCell int
	missing               cell.Missing
	choice                *Choice
	// The features are grouped by how their cells are counted.
	values, verbatim, words, crosses []profiled
	// sample says that the records are only the first few, which name no buckets.
	sample bool

	tokenizer
}

// profiled is a column, with where its cells are.
type profiled struct {
	*ColumnProfile
	*Column
	cell, second int
	// isTime says that a number may count [Ticks].
	isTime bool
	// The current record's cell, and its hash.
	text []byte
	hash uint64
}

func (d *Decoder) newProfiler(p *Profile, file int) *profiler {
	table, cells := d.stated.Table, d.bindings[file].Cells
	f := &profiler{file: file, labelCell: -1, weightCell: -1, missing: d.missing(), choice: &d.choice}
	for i := range p.Columns {
		c := profiled{ColumnProfile: &p.Columns[i], Column: table.at(i)}
		if c.Of != nil {
			if c.cell, c.second = cells[c.Of[0]], cells[c.Of[1]]; c.Role == RoleText {
				f.crosses = append(f.crosses, c)
			}
			continue
		}
		c.cell, c.isTime = cells[i], c.Ticks > 0 || d.meanings != nil && d.meanings[i] == aTime
		switch {
		case c.Role == RoleLabel:
			if f.labelCell = c.cell; c.cell >= 0 && !d.grows {
				f.label = &c
			}
		case c.Role == RoleWeight && !d.choice.Rules.AllRowsAlike:
			f.weightCell = c.cell
		case c.cell < 0 || !c.isFeature() || d.grows && !c.canGrow():
		case c.Role == RoleWords:
			f.words = append(f.words, c)
		case c.Verbatim:
			f.verbatim = append(f.verbatim, c)
		default:
			f.values = append(f.values, c)
		}
	}
	return f
}

// isMissing reports whether cell k is missing in any kind of column.
func isMissing(missing *cell.Missing, r *raw.Cells, k int) bool {
	if r.List[k].Plain() {
		return missing.IsNumber(r.List[k].Number)
	}
	return missing.IsMissing(r.At(k))
}

// add counts a record. Like training, it passes over one that has no label.
func (f *profiler) add(r *raw.Cells, trains bool) {
	if !f.hasLabel(r) {
		return
	}
	if f.label != nil {
		f.addValue(f.label, r, TallyOf(1))
	}
	if weight := f.weight(r); trains && weight > 0 {
		f.addFeatures(r, TallyOf(weight))
	}
}

func (f *profiler) hasLabel(r *raw.Cells) bool {
	return f.labelCell < 0 || !isMissing(&f.missing, r, f.labelCell)
}

func (f *profiler) weight(r *raw.Cells) float64 {
	k := f.weightCell
	switch {
	case k < 0:
		return 1
	case r.List[k].Plain():
		return r.List[k].Number
	}
	weight, _ := cell.Number(r.At(k), r.Mark) // reading the rows refuses a bad one
	return weight
}

func (f *profiler) addFeatures(r *raw.Cells, n Tally) {
	for i := range f.verbatim {
		c := &f.verbatim[i]
		c.text = r.At(c.cell)
		c.hash = xxhash.Sum64(c.text)
		c.Spellings.expect(c.hash)
	}
	for i := range f.values {
		f.addValue(&f.values[i], r, n)
	}
	for i := range f.verbatim {
		c := &f.verbatim[i]
		f.addCell(c, r.List[c.cell].Number, &r.Style, n)
	}
	for i := range f.words {
		f.addWords(&f.words[i], r, n)
	}
	for i := range f.crosses {
		if c := &f.crosses[i]; !isMissing(&f.missing, r, c.cell) && !isMissing(&f.missing, r, c.second) {
			c.text = appendPair(c.text[:0], r.At(c.cell), r.At(c.second))
			c.Words += n.Rows
			c.Spellings.add(c.text, xxhash.Sum64(c.text), true, n)
		}
	}
}

// addValue counts a cell of a column whose numbers are not counted as they are spelled.
func (f *profiler) addValue(c *profiled, r *raw.Cells, n Tally) {
	at := r.List[c.cell]
	if at.Plain() && !f.missing.IsNumber(at.Number) {
		c.addNumber(at.Number, n)
		if !c.Quantities {
			c.addPlainDigits(r, c.cell)
		}
		return
	}
	c.text = r.At(c.cell)
	c.hash = xxhash.Sum64(c.text)
	f.addCell(c, at.Number, &r.Style, n)
}

// addCell counts the rows that hold the column's current text. The number is NaN unless that is a plain one.
func (f *profiler) addCell(c *profiled, number float64, style *cell.Style, n Tally) {
	t, plain := c.ColumnProfile, !math.IsNaN(number)
	if t.Spellings.addKnownWord(c.hash, n) {
		t.Words += n.Rows
		return
	}
	isWord := false
	switch {
	case f.missing.IsMissing(c.text) || plain && f.missing.IsNumber(number):
		t.Missing += n.Rows
		return
	case plain:
		c.addNumber(number, n)
		c.addDigits(c.text, n.Rows)
	case cell.IsSurelyWord(c.text):
		t.Words, isWord = t.Words+n.Rows, true
	case f.addPlaceholder(t, c.text, n):
	case !f.addNumberOrDate(c, style, n):
		t.Words, isWord = t.Words+n.Rows, true
	case !t.Verbatim:
		return
	}
	t.Spellings.add(c.text, c.hash, isWord, n)
}

// addPlaceholder counts a cell that is a category among words, and among numbers is missing,
// zero or refused.
func (f *profiler) addPlaceholder(t *ColumnProfile, text []byte, n Tally) bool {
	switch {
	case cell.IsDash(text):
		t.Dashes, t.DashWeight = t.Dashes+n.Rows, t.DashWeight+n.Weight
	case !f.missing.IsPlaceholder(text):
		return false
	}
	t.Placeholders += n.Rows
	return true
}

func (f *profiler) addWords(c *profiled, r *raw.Cells, n Tally) {
	if isMissing(&f.missing, r, c.cell) {
		c.ColumnProfile.Missing += n.Rows
		return
	}
	c.Words += n.Rows
	hashes := f.hash(r.At(c.cell))
	if !f.sample {
		c.WordCounts.add(hashes, n.Count)
	}
	for _, bucket := range slices.Compact(bucketsFor(hashes, c.Spellings.Bits)) {
		c.Spellings.Buckets.add(bucket, uint64(n.Count))
	}
}

func (c *profiled) addNumber(value float64, n Tally) {
	if c.Log {
		value = signedLog(value)
	}
	t := c.ColumnProfile
	t.Numbers, t.Sum, t.Weight = t.Numbers+n.Rows, t.Sum+n.Weight*value, t.Weight+n.Weight
	if value < t.Lowest { // min and max are slower, for the sake of NaN
		t.Lowest = value
	}
	if value > t.Highest {
		t.Highest = value
	}
	if !t.Fractions {
		t.Fractions = value != math.Trunc(value)
	}
	if c.isTime {
		if ticks := ticksOf(value); ticks > 0 {
			t.UnixTimes.add(ticks.days(value), n.Rows)
		}
	}
}

// addDigits notes how a number is written.
func (t *ColumnProfile) addDigits(text []byte, rows int64) {
	t.Quantities = t.Quantities || !cell.IsDigits(text)
	t.Lengths |= 1 << min(len(text), 63)
	if cell.IsPadded(text) {
		t.Padded += rows
	}
}

// addPlainDigits is addDigits for a plain number, without a branch on its length.
func (t *ColumnProfile) addPlainDigits(r *raw.Cells, k int) {
	const wordBytes = 8
	if from, to := int(r.List[k].From), int(r.List[k].To); from < to && from+wordBytes <= len(r.Text) && !mayBePadded(r.Text, int32(from)) {
		if _, count := decimal.Digits(r.Text, from); count == to-from {
			t.Lengths |= 1 << count
			return
		}
	}
	t.addDigits(r.At(k), 1)
}

// addNumberOrDate counts the cell if it is one. As labels, true, false and dates are the names of classes.
func (f *profiler) addNumberOrDate(c *profiled, style *cell.Style, n Tally) bool {
	t, isLabel := c.ColumnProfile, c.Role == RoleLabel
	value, ok := cell.Truth(c.text)
	if ok = ok && !isLabel; !ok {
		value, ok = cell.MaybeNumber(c.text, style.Mark)
	}
	if ok || !f.choice.Rules.NoDashZeros && cell.IsZeroMoney(c.text) {
		c.addNumber(value, n)
		c.addDigits(c.text, n.Rows)
		if cell.HasCurrency(c.text) {
			t.Money += n.Rows
		}
		return true
	}
	m := cell.ReadMoment(c.text)
	if !m.OK() || isLabel {
		return false
	}
	t.Dates, t.Weight = t.Dates+n.Rows, t.Weight+n.Weight
	t.Votes.Add(m, n.Rows)
	if days, ok := m.In(dateOrder(f.choice.Dates, style, c.cell, c.DateOrder)); ok {
		m.Days = [2]float64{days, days}
	}
	for order, days := range m.Days {
		t.Days[order], t.Lowest = t.Days[order]+n.Weight*days, min(t.Lowest, days)
		t.Times[order].add(days, n.Rows)
	}
	return true
}
