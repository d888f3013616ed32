package schema

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// Profile counts what each column of a schema holds, or each index of LIBSVM rows.
// Parts of an input may be profiled apart and merged in any order.
type Profile struct {
	// Columns has the table's columns, and then its crosses.
	Columns []ColumnProfile
	// IDs counts the rows that have each index, or each bucket if they are hashed.
	IDs keyTable
}

// ColumnProfile counts the cells of one column.
type ColumnProfile struct {
	// Spellings counts the words. Free text has only its Buckets.
	Spellings spellings
	// Verbatim says that numbers and dates go into Spellings too.
	Verbatim bool

	Missing, Placeholders, Numbers, Dates, Words int64
	// Sum and Lowest are of the numbers.
	Sum, Lowest float64
	// Days adds up the dates, read day first and month first. They count in Lowest too.
	Days  [2]float64
	Votes cell.OrderVotes

	// Quantities says that some number is not written as digits alone. Until one is, Padded
	// counts the numbers with a leading zero, and Lengths has a bit for each length.
	Quantities bool
	Padded     int64
	Lengths    uint64
	// Money counts the numbers with a currency sign, and Dashes the placeholders that are 0 among those.
	Money, Dashes int64
}

// Outlook is what a profile of some or all of the rows says about how to read them next.
type Outlook struct {
	// Plain says that every cell that matters is a number, with nothing about it to settle.
	Plain bool
	// Verbatim marks the columns whose numbers may turn out to be categories, so that they
	// must be counted as they are spelled. Digits marks those that hold nothing but digits.
	Verbatim, Digits []bool
}

// Outlook sums up a profile.
func (d *Decoder) Outlook(p *Profile) *Outlook {
	o := &Outlook{Plain: d.bindings != nil && !d.grows}
	for i := range p.Columns {
		t, c := &p.Columns[i], d.stated.Table.at(i)
		doubtful := t.Words > 0 || t.padded() || t.values() == 0 && t.Missing+t.Placeholders > 0
		o.Plain = o.Plain && !doubtful && !c.hasVocabulary() && t.Missing+t.Placeholders+t.Dates+t.Money == 0
		o.Verbatim, o.Digits = append(o.Verbatim, doubtful && d.guesses(i)), append(o.Digits, !t.Quantities && d.guesses(i))
	}
	return o
}

// guesses reports whether column i is a feature whose kind is left to its cells.
func (d *Decoder) guesses(i int) bool {
	return !d.grows && i < len(d.stated.Table.Columns) && d.stated.Table.Columns[i].isFeature() && !d.declared[i]
}

// Incomplete reports whether the table must be profiled again, with this profile's outlook.
// That happens only if a column's first rows give no sign of what follows.
func (d *Decoder) Incomplete(p *Profile) bool {
	for i := range p.Columns {
		if t := &p.Columns[i]; d.guesses(i) && !t.Verbatim && (t.mixed() || t.codes() && !d.choice.Rules.NoCodes) {
			return true
		}
	}
	return false
}

// NewProfile returns an empty profile, and the function that adds a record to it.
// The outlook is nil if nothing has been seen yet.
func (d *Decoder) NewProfile(outlook *Outlook) (*Profile, func(*raw.Record) error) {
	if d.bindings == nil {
		return d.newIDProfile()
	}
	table := d.stated.Table
	p := &Profile{Columns: make([]ColumnProfile, table.size())}
	for i := range p.Columns {
		t, c := &p.Columns[i], table.at(i)
		t.Lowest, t.Verbatim, t.Spellings.Bits = math.Inf(1), c.Role == RoleText || outlook != nil && outlook.Verbatim[i], d.hashBits(c)
	}
	var counter *profiler
	return p, func(r *raw.Record) error {
		if counter == nil || counter.file != r.File {
			counter = d.newProfiler(p, r.File)
		}
		counter.add(&r.Cells)
		return nil
	}
}

// Merge adds another part of the input.
func (p *Profile) Merge(other *Profile, forEach ForEach) {
	p.IDs.merge(&other.IDs)
	forEach(len(p.Columns), func(i int) { p.Columns[i].merge(&other.Columns[i]) })
}

// ForEach calls work(0) to work(n-1), in any order or at once.
type ForEach func(n int, work func(i int))

func (t *ColumnProfile) merge(other *ColumnProfile) {
	t.Missing, t.Placeholders, t.Words = t.Missing+other.Missing, t.Placeholders+other.Placeholders, t.Words+other.Words
	t.Numbers, t.Dates, t.Lowest, t.Sum = t.Numbers+other.Numbers, t.Dates+other.Dates, min(t.Lowest, other.Lowest), t.Sum+other.Sum
	t.Quantities, t.Padded, t.Lengths = t.Quantities || other.Quantities, t.Padded+other.Padded, t.Lengths|other.Lengths
	t.Money, t.Dashes = t.Money+other.Money, t.Dashes+other.Dashes
	for k := range t.Days {
		t.Days[k], t.Votes[k] = t.Days[k]+other.Days[k], t.Votes[k]+other.Votes[k]
	}
	if !other.Spellings.sampled() { // free text has buckets without a sample
		t.Spellings.Buckets.merge(&other.Spellings.Buckets)
	}
	t.Spellings.merge(&other.Spellings)
}

// profiler counts the records of one file.
type profiler struct {
	file    int
	label   int // its place in a record
	missing cell.Missing
	reading reading
	// The columns are grouped by how their cells are counted.
	values, verbatim, words, crosses []profiled

	tokenizer
}

// reading is what, besides the text, decides whether a cell is a value.
type reading struct {
	dates       cell.DateOrder
	noDashZeros bool
}

// profiled is a column, with where its cells are.
type profiled struct {
	*ColumnProfile
	*Column
	cell, second int
	// The current record's cell, and its hash.
	text []byte
	hash uint64
}

func (d *Decoder) newProfiler(p *Profile, file int) *profiler {
	table, cells := d.stated.Table, d.bindings[file].Cells
	f := &profiler{file: file, missing: d.missing(), reading: reading{d.choice.Dates, d.choice.Rules.NoDashZeros}}
	for i := range p.Columns {
		c := profiled{ColumnProfile: &p.Columns[i], Column: table.at(i)}
		if c.Of != nil {
			c.cell, c.second = cells[c.Of[0]], cells[c.Of[1]]
			f.crosses = append(f.crosses, c)
			continue
		}
		c.cell = cells[i]
		if c.Role == RoleLabel {
			f.label = c.cell
		}
		switch {
		case c.cell < 0 || !c.isFeature() && c.Role != RoleLabel || d.grows && !c.hasVocabulary():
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
func (f *profiler) add(r *raw.Cells) {
	if f.label >= 0 && isMissing(&f.missing, r, f.label) {
		return
	}
	for i := range f.verbatim {
		c := &f.verbatim[i]
		c.text = r.At(c.cell)
		c.hash = xxhash.Sum64(c.text)
		c.Spellings.expect(c.hash)
	}
	for i := range f.values {
		c := &f.values[i]
		if at := r.List[c.cell]; at.Plain() && !f.missing.IsNumber(at.Number) {
			c.addNumber(at.Number)
			if !c.Quantities {
				c.addPlainDigits(r, c.cell)
			}
			continue
		}
		c.text = r.At(c.cell)
		c.hash = xxhash.Sum64(c.text)
		f.addCell(c, r)
	}
	for i := range f.verbatim {
		f.addCell(&f.verbatim[i], r)
	}
	for i := range f.words {
		f.addWords(&f.words[i], r)
	}
	for i := range f.crosses {
		if c := &f.crosses[i]; !isMissing(&f.missing, r, c.cell) && !isMissing(&f.missing, r, c.second) {
			c.text = appendPair(c.text[:0], r.At(c.cell), r.At(c.second))
			c.Words++
			c.Spellings.add(c.text, xxhash.Sum64(c.text), true)
		}
	}
}

func (f *profiler) addCell(c *profiled, r *raw.Cells) {
	t, at := c.ColumnProfile, &r.List[c.cell]
	if t.Spellings.addKnownWord(c.hash) {
		t.Words++
		return
	}
	isWord := false
	switch {
	case f.missing.IsMissing(c.text) || at.Plain() && f.missing.IsNumber(at.Number):
		t.Missing++
		return
	case at.Plain():
		c.addNumber(at.Number)
		c.addDigits(c.text)
	case cell.IsSurelyWord(c.text):
		t.Words, isWord = t.Words+1, true
	case f.addPlaceholder(t, c.text):
	case !f.addValue(c, r):
		t.Words, isWord = t.Words+1, true
	case !t.Verbatim:
		return
	}
	t.Spellings.add(c.text, c.hash, isWord)
}

// addPlaceholder counts a cell that is a category among words, and among numbers is missing,
// zero or refused.
func (f *profiler) addPlaceholder(t *ColumnProfile, text []byte) bool {
	switch {
	case cell.IsDash(text):
		t.Dashes++
	case !f.missing.IsPlaceholder(text):
		return false
	}
	t.Placeholders++
	return true
}

func (f *profiler) addWords(c *profiled, r *raw.Cells) {
	if isMissing(&f.missing, r, c.cell) {
		c.ColumnProfile.Missing++
		return
	}
	c.Words++
	for _, bucket := range slices.Compact(f.buckets(r.At(c.cell), c.Spellings.Bits)) {
		c.Spellings.Buckets.add(bucket, 1)
	}
}

func (c *profiled) addNumber(value float64) {
	if c.Log {
		value = signedLog(value)
	}
	t := c.ColumnProfile
	t.Numbers, t.Sum = t.Numbers+1, t.Sum+value
	if value < t.Lowest { // min is slower, for the sake of NaN
		t.Lowest = value
	}
}

// addDigits notes how a number is written.
func (t *ColumnProfile) addDigits(text []byte) {
	t.Quantities = t.Quantities || !cell.IsDigits(text)
	t.Lengths |= 1 << min(len(text), 63)
	if cell.IsPadded(text) {
		t.Padded++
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
	t.addDigits(r.At(k))
}

// addValue counts a number or date, if the cell is one. As labels, true, false and
// dates are the names of classes.
func (f *profiler) addValue(c *profiled, r *raw.Cells) bool {
	t, isLabel := c.ColumnProfile, c.Role == RoleLabel
	value, ok := cell.Truth(c.text)
	if ok = ok && !isLabel; !ok {
		value, ok = cell.MaybeNumber(c.text, r.Mark)
	}
	if ok || !f.reading.noDashZeros && cell.IsZeroMoney(c.text) {
		c.addNumber(value)
		c.addDigits(c.text)
		if cell.HasCurrency(c.text) {
			t.Money++
		}
		return true
	}
	m := cell.ReadMoment(c.text)
	if !m.OK() || isLabel {
		return false
	}
	t.Dates++
	t.Votes.Add(m)
	if days, ok := m.In(dateOrder(f.reading.dates, r, c.cell, "")); ok {
		m.Days = [2]float64{days, days}
	}
	t.Days[0], t.Days[1], t.Lowest = t.Days[0]+m.Days[0], t.Days[1]+m.Days[1], min(t.Lowest, m.Days[0], m.Days[1])
	return true
}
