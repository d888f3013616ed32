package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"localsgd/internal/data/source/cell"
)

// A word is no stray if a tenth of the cells are words, and the column has only a few
// values, as in 2, 3, 4, 5more.
const (
	wordyShare = 10
	fewValues  = 12
)

func (t *ColumnProfile) values() int64 { return t.Numbers + t.Dates }

func (t *ColumnProfile) mixed() bool {
	return t.values() > 0 && (t.Words > t.values() || t.Words >= wordyShare && wordyShare*t.Words >= t.Words+t.values())
}

func (t *ColumnProfile) padded() bool { return t.Padded > 0 && !t.Quantities }

// codes reports whether the numbers are written as codes are: in digits alone, with leading
// zeros that fill one width or are too many to be slips.
func (t *ColumnProfile) codes() bool {
	const paddedShare = 20
	return t.padded() && t.Words+t.Dates == 0 && (bits.OnesCount64(t.Lengths) == 1 || paddedShare*t.Padded >= t.Numbers)
}

// longTailed reports whether so many of a column's n categories are rare that they are pooled.
func (t *ColumnProfile) longTailed(n int) bool {
	const many = 20
	return t.Spellings.sampled() || n > many && 2*int64(n) > t.Words+t.values()
}

// identifies reports whether nine cells in ten hold a value that no other has.
func (t *ColumnProfile) identifies() bool {
	return t.longTailed(t.Spellings.Counts.Len) && 10*t.Spellings.singles() >= 9*(t.Words+t.values()+t.Placeholders)
}

// sentences reports whether the column's different texts have three words or more on average.
func (t *ColumnProfile) sentences() bool {
	return bytes.Count(t.Spellings.Text, []byte{' '}) >= 2*max(1, t.Spellings.Counts.Len)
}

// verdict is what settling one column has to tell.
type verdict struct {
	// merged and apart are examples of two spellings that count as one, and of two that do not.
	merged, apart                           string
	codes, coded, dashes, sentences, totals bool
	// mixed says that the column holds numbers, although many of its cells are words.
	mixed bool
	// serialDays says that its quantities may be dates.
	serialDays bool
	err        error
}

// settleTable gives each feature its kind, by what most of its cells are. The odd cell of
// another kind is left for the encoder to refuse, with its line.
func (d *Decoder) settleTable(p *Profile, forEach ForEach) (notes []string, err error) {
	table, verdicts := d.stated.Table, make([]verdict, len(p.Columns))
	if err := d.checkLabelByCells(p); err != nil {
		return nil, err
	}
	settle := func(i int) { verdicts[i] = d.settleColumn(i, &p.Columns[i]) }
	texts := func(i int) int { return p.Columns[i].Spellings.Counts.Len }
	forEach.largestFirst(len(table.Columns), texts, settle)
	table.settleInteractions()
	forEach(len(table.Crosses), func(i int) { settle(len(table.Columns) + i) })
	named := func(has func(c *Column, v verdict) bool) (names []string) {
		for i, v := range verdicts {
			if has(table.at(i), v) {
				names = append(names, table.at(i).Name)
			}
		}
		return names
	}
	table.addIntervals()
	d.encoder = newEncoder(d, profiledData, forEach)
	d.encoder.totals = verdicts[0].totals
	for i, v := range verdicts {
		if v.err != nil {
			return nil, v.err
		}
		if v.merged != "" && table.at(i).Of == nil {
			notes = append(notes, d.caution(fmt.Sprintf("in the column %q, spellings such as %s count as one", table.at(i).Name, v.merged)))
		}
		if v.apart != "" && table.at(i).Of == nil && d.choice.Case != CaseKeep {
			notes = append(notes, fmt.Sprintf("in the column %q, spellings such as %s are both common, and stay apart; "+
				"--case ignore joins them", table.at(i).Name, v.apart))
		}
		d.encoder.columns[i].mixed = v.mixed
	}
	if names := named(func(_ *Column, v verdict) bool { return v.codes }); names != nil {
		notes = append(notes, fmt.Sprintf("numbers with leading zeros are taken for codes, and so for categories, in %s; "+
			"--numeric makes them quantities", quoteAll(names)))
	}
	if names := named(func(c *Column, v verdict) bool { return v.coded && !c.Identifier }); names != nil {
		notes = append(notes, fmt.Sprintf("whole numbers under the name of a code are taken for categories in %s; "+
			"--numeric makes them quantities", quoteAll(names)))
	}
	if names := named(func(_ *Column, v verdict) bool { return v.dashes }); names != nil {
		notes = append(notes, fmt.Sprintf("a dash among sums of money is read as 0 in %s; --missing=- makes it a missing cell",
			quoteAll(names)))
	}
	if names := named(func(_ *Column, v verdict) bool { return v.serialDays }); names != nil {
		notes = append(notes, fmt.Sprintf("the numbers in %s are read as quantities, but may be a spreadsheet's dates that lost their "+
			"format; if so, format them as dates, or put \"date\" in the column's name", quoteAll(names)))
	}
	var advice []string
	if names := named(func(c *Column, _ verdict) bool { return c.Identifier }); names != nil {
		advice = append(advice, fmt.Sprintf("columns whose values hardly ever repeat look like identifiers or free text, and are left "+
			"out: %s (--categorical or --numeric keeps one)",
			strings.Join(quoteEach(names), ", ")))
	}
	if names := named(func(_ *Column, v verdict) bool { return v.sentences }); names != nil {
		advice = append(advice, "to learn from the words of free text, give --text "+ShellWord(strings.Join(names, ",")))
	}
	switch text := strings.Join(advice, "; "); {
	case text != "" && table.Features() == 0:
		return nil, errors.New("no column is left for features: " + text)
	case text != "":
		notes = append(notes, d.caution(text))
	}
	return notes, nil
}

func (d *Decoder) settleColumn(i int, t *ColumnProfile) (v verdict) {
	c, guessed := d.stated.Table.at(i), d.guesses(i)
	switch {
	case c.Role == RoleLabel:
		return d.settleLabel(c, t)
	case !c.isFeature():
		return v
	case c.Role == RoleWords:
		c.Missing, c.HashBits, c.MinCount = t.Missing, t.Spellings.Bits, d.choice.MinCount
		c.Buckets, _ = bucketsOf(&t.Spellings.Buckets, c.MinCount)
	case c.Role == RoleText:
		c.Codes = t.Numbers > t.Words
		v = d.settleCategories(c, t, false)
	case t.Words+t.values() == 0:
		*c = Column{Name: c.Name, Role: RoleIgnored}
	case guessed && t.codes() && !d.choice.Rules.NoCodes && !t.identifies():
		c.Codes = true
		v = d.settleCategories(c, t, true)
		v.codes = true
	case guessed && d.mayBeSerial(i, t) && t.identifies(), guessed && d.isCoded(i, t) && t.Numbers > 2 && t.Spellings.singles() == t.Numbers:
		c.Role, c.Identifier, v.totals = RoleIgnored, true, i == 0 && t.hasLoneTotal()
	case guessed && d.isCoded(i, t) && t.Numbers >= t.Words:
		c.Codes = true
		v = d.settleCategories(c, t, true)
		v.coded, v.totals = true, i == 0 && t.hasLoneTotal()
	case guessed && t.Words > 0 && t.seasons() && t.Verbatim:
		v = d.settleCategories(c, t, true)
	case guessed && (t.Words > t.values() || t.mixed() && (t.fewValues() || !t.Quantities && t.Dates == 0 && t.identifies())):
		v = d.settleCategories(c, t, true)
		v.totals = i == 0 && t.hasLoneTotal()
	default:
		v.mixed, v.dashes = t.mixed(), d.settleValues(c, t)
		if guessed && !d.choice.Rules.PlainColumns {
			t.settleTimes(c, d.timeColumn != nil && c.Name == d.timeColumn.Name)
			v.serialDays = c.Role == RoleNumber && t.mayBeSerialDays()
		}
	}
	if c.Role == RoleIgnored && d.stated.Table.isCrossed(i) { // the user wants it, even if it is empty or looks like an identifier
		c.Identifier, c.Codes = false, t.Numbers > t.Words
		v = d.settleCategories(c, t, false)
	}
	c.Marked = c.Missing > 0 && (d.choice.MarkMissing || !d.choice.NoMarkMissing && !d.choice.Rules.PlainColumns)
	return v
}

func (t *ColumnProfile) fewValues() bool {
	return !t.Spellings.sampled() && t.Spellings.Counts.Len <= fewValues
}

var season = regexp.MustCompile(`^\d{4}[-/]\d\d$`)

// seasons reports a column such as 2011-12 and 2012-13, of which only some could be months.
func (t *ColumnProfile) seasons() bool {
	for text := range t.Spellings.all() {
		if !season.Match(text) {
			return false
		}
	}
	return t.Dates > 0 && t.Numbers == 0 && t.mixed()
}

// times are those of a column whose dates are in some order.
func (t *ColumnProfile) times(order cell.DateOrder) (all times) {
	if all = t.Times[0]; order == cell.MonthFirst {
		all = t.Times[1]
	}
	all.merge(t.UnixTimes)
	return all
}

// settleTimes gives a calendar and bounds to a column of dates or Unix times, and bounds to any other that --time names.
func (t *ColumnProfile) settleTimes(c *Column, isTime bool) {
	if c.Ticks = t.ticks(c.Name); c.Ticks > 0 {
		c.Role, c.Mean = RoleDate, c.Ticks.days(c.Mean)
	}
	if c.Role == RoleDate {
		new(t.times(c.DateOrder)).settle(c)
	} else if isTime {
		c.Trend = trendOver(t.Lowest, t.Highest)
	}
}

func isTotal(text []byte) bool { return cell.IsOneOf(text, "total", "totals", "grand total", "sum") }

func (t *ColumnProfile) hasLoneTotal() bool {
	for text, count := range t.Spellings.all() {
		if count == 1 && isTotal(text) {
			return true
		}
	}
	return false
}

// settleValues reports whether any dash is read as zero.
func (d *Decoder) settleValues(c *Column, t *ColumnProfile) (dashes bool) {
	c.Missing, c.DashIsZero = t.Missing+t.Placeholders, t.Money > 0 && !d.choice.Rules.NoDashZeros
	sum, weight, lowest := t.Sum+t.Days[0], t.Weight, t.Lowest
	if dashes = c.DashIsZero && t.Dashes > 0; dashes {
		weight, lowest, c.Missing = weight+t.DashWeight, min(lowest, 0), c.Missing-t.Dashes
	}
	if t.Dates > t.Numbers && !c.Log {
		c.Role, c.DateOrder = RoleDate, cmp.Or(d.choice.Dates, t.Votes.Winner())
		if c.DateOrder == cell.MonthFirst {
			sum = t.Sum + t.Days[1]
		}
	}
	// The last bits of a sum depend on how the table was cut up, and are rounded away.
	// A mean too large for that comes from a value that reading the rows will refuse.
	if above := float64(float32(sum/weight - lowest)); math.Abs(above) <= math.MaxFloat32 {
		c.Mean = lowest + above
	}
	return dashes
}

// settleCategories makes a column categorical. One that the user did not ask for may be
// refused, or left out as an identifier.
func (d *Decoder) settleCategories(c *Column, t *ColumnProfile, guessed bool) (v verdict) {
	letterCase := d.letterCase()
	if t.Spellings.sampled() && letterCase == CaseAuto { // the buckets have been counted without it
		letterCase = CaseIgnore
	}
	found := t.categories(letterCase, c.Codes && d.stated.Table.IsRevised())
	categories := found.categories
	longTailed := t.longTailed(len(categories))
	identifies := longTailed && t.identifies()
	if guessed {
		v.err, v.sentences = checkUnits(c, categories), longTailed && t.sentences()
		if !d.choice.Rules.NoDoubts {
			v.err = cmp.Or(v.err, t.checkMark(c))
		}
		if identifies {
			c.Role, c.Identifier, c.Codes = RoleIgnored, true, false
			return v
		}
	}
	c.Role, c.Missing, c.MinCount, c.Case, v.apart = RoleText, t.Missing, d.choice.MinCount, found.letterCase, found.apart
	if c.MinCount == 0 && longTailed && !identifies {
		c.MinCount = 2 // a category that is seen once tells no more than one that is new
	}
	if t.Spellings.sampled() || d.choice.HashBits > 0 {
		if c.Case != "" {
			c.Case, t.Spellings.KeepsCase = CaseKeep, true
		}
		c.HashBits, v.err = t.Spellings.Bits, cmp.Or(v.err, t.checkText(c))
		c.Buckets, c.Pooled = bucketsOf(new(t.Spellings.buckets()), c.MinCount)
		return v
	}
	c.Categories, v.merged = namesOf(categories, c.MinCount), found.merged
	c.Pooled = len(c.Categories) < len(categories)
	if c.Codes && d.stated.Table.IsRevised() {
		sortCodes(c.Categories)
	}
	return v
}

// checkText refuses another encoding in a column that is hashed, where any bytes would find a bucket.
func (t *ColumnProfile) checkText(c *Column) error {
	var first []byte
	for text := range t.Spellings.all() {
		if cell.CheckText(text) != nil && (first == nil || bytes.Compare(text, first) < 0) {
			first = text
		}
	}
	if err := cell.CheckText(first); err != nil {
		return fmt.Errorf("column %q: %w", c.Name, err)
	}
	return nil
}

// bucketsOf lists the buckets with at least a count, and reports whether there are others.
func bucketsOf(counts *keyTable, least int64) (buckets []uint32, rare bool) {
	for bucket, count := range counts.all() {
		if int64(count) >= least {
			buckets = append(buckets, uint32(bucket))
		}
	}
	slices.Sort(buckets)
	return buckets, len(buckets) < counts.Len
}
