package schema

import (
	"math"
	"slices"

	"localsgd/internal/data/source/cell"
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

// Tally is what some rows count for.
type Tally struct {
	// Count is the number of plain rows that they stand for: each one's weight, rounded, and at least 1.
	Rows, Count int64
	Weight      float64
}

// TallyOf is that of one row, whose weight is above 0.
func TallyOf(weight float64) Tally {
	const mostRows = 1 << 24 // far above any --min-count, and safe to add up
	return Tally{1, int64(max(1, min(weight+0.5, mostRows))), weight}
}

// ColumnProfile counts the cells of one column in the training rows.
type ColumnProfile struct {
	// Spellings counts the words. Free text has only its Buckets.
	Spellings spellings
	// WordCounts counts the words and pairs of free text.
	WordCounts wordSketch
	// Verbatim says that numbers and dates go into Spellings too.
	Verbatim bool

	Missing, Placeholders, Numbers, Dates, Words int64
	// Sum, Lowest and Highest are of the numbers. Sums are weighted, and Weight is that of the numbers and dates.
	Sum, Weight, Lowest, Highest float64
	// Fractions says that some number is not whole.
	Fractions bool
	// Days adds up the dates, read day first and month first. They count in Lowest too.
	Days  [2]float64
	Votes cell.OrderVotes
	// Times has the dates in both readings too, and UnixTimes the numbers of a column that is named like a time.
	Times     [2]times
	UnixTimes times

	// Quantities says that some number is not written as digits alone. Until one is, Padded
	// counts the numbers with a leading zero, and Lengths has a bit for each length, or for two at least.
	Quantities bool
	Padded     int64
	Lengths    uint64
	// Money counts the numbers with a currency sign, and Dashes the placeholders that are 0 among those.
	Money, Dashes int64
	DashWeight    float64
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
	o := &Outlook{Plain: d.bindings != nil && !d.grows && d.timeColumn == nil && d.checkLabelByCells(p) == nil}
	for i := range p.Columns {
		t, c := &p.Columns[i], d.stated.Table.at(i)
		doubtful := t.Words > 0 || t.padded() || t.values() == 0 && t.Missing+t.Placeholders > 0 ||
			d.guesses(i) && (d.isCoded(i, t) || d.mayBeSerial(i, t))
		o.Plain = o.Plain && !doubtful && !c.hasVocabulary() && t.Missing+t.Placeholders+t.Dates+t.Money == 0 &&
			t.ticks(c.Name) == 0 && (!d.guesses(i) || !t.mayBeSerialDays())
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
		t := &p.Columns[i]
		if d.guesses(i) && !t.Verbatim && (t.mixed() || t.codes() && !d.choice.Rules.NoCodes || d.isCoded(i, t) || d.mayBeSerial(i, t)) {
			return true
		}
	}
	return false
}

// NewProfile returns an empty profile, and the function that adds a record to it. Of a record
// that is not trained on, only the label counts. The outlook is nil if nothing has been seen yet.
func (d *Decoder) NewProfile(outlook *Outlook) (*Profile, func(r *raw.Record, trains bool) error) {
	if d.bindings == nil {
		return d.newIDProfile()
	}
	table := d.stated.Table
	p := &Profile{Columns: make([]ColumnProfile, table.size())}
	for i := range p.Columns {
		t, c := &p.Columns[i], table.at(i)
		t.Lowest, t.Highest, t.Verbatim = math.Inf(1), math.Inf(-1), c.Role == RoleText || outlook != nil && outlook.Verbatim[i]
		t.Spellings.Bits, t.Spellings.KeepsCase = d.hashBits(c), c.Case == CaseKeep || !d.grows && d.letterCase() == CaseKeep
	}
	var counter *profiler
	return p, func(r *raw.Record, trains bool) error {
		if counter == nil || counter.file != r.File {
			counter = d.newProfiler(p, r.File)
			counter.sample = outlook == nil
		}
		counter.add(&r.Cells, trains)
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

// largestFirst leaves the small jobs for the end, so that the threads finish together.
func (forEach ForEach) largestFirst(n int, size func(i int) int, work func(i int)) {
	order, sizes := make([]int, n), make([]int, n)
	for i := range order {
		order[i], sizes[i] = i, size(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return sizes[b] - sizes[a] })
	forEach(n, func(k int) { work(order[k]) })
}

func (t *ColumnProfile) merge(other *ColumnProfile) {
	t.Missing, t.Placeholders, t.Words = t.Missing+other.Missing, t.Placeholders+other.Placeholders, t.Words+other.Words
	t.Numbers, t.Dates, t.Lowest, t.Sum = t.Numbers+other.Numbers, t.Dates+other.Dates, min(t.Lowest, other.Lowest), t.Sum+other.Sum
	t.Quantities, t.Padded, t.Lengths = t.Quantities || other.Quantities, t.Padded+other.Padded, t.Lengths|other.Lengths
	t.Money, t.Dashes = t.Money+other.Money, t.Dashes+other.Dashes
	t.Weight, t.DashWeight = t.Weight+other.Weight, t.DashWeight+other.DashWeight
	t.Highest, t.Fractions = max(t.Highest, other.Highest), t.Fractions || other.Fractions
	t.UnixTimes.merge(other.UnixTimes)
	t.WordCounts.merge(other.WordCounts)
	for k := range t.Days {
		t.Days[k], t.Votes[k] = t.Days[k]+other.Days[k], t.Votes[k]+other.Votes[k]
		t.Times[k].merge(other.Times[k])
	}
	if !other.Spellings.sampled() { // free text has buckets without a sample
		t.Spellings.Buckets.merge(&other.Spellings.Buckets)
	}
	t.Spellings.merge(&other.Spellings)
}
