package schema

import (
	"math"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// A table that package coded holds is profiled a column at a time, and each different cell only once.

// maxBatchWidth leaves a batch enough rows to be worth taking by columns.
const maxBatchWidth = 2048

// ByColumns reports whether the input is a table whose cells can be counted and encoded one by one.
func (d *Decoder) ByColumns() bool {
	return d.bindings != nil && len(d.stated.Table.Crosses) == 0 && d.stated.Table.Find(RoleWords) == nil &&
		!slices.ContainsFunc(d.bindings, func(b *binding) bool { return b.Width > maxBatchWidth })
}

// Uses says what a profile with this outlook, and then the rows, need of each of a file's columns.
func (d *Decoder) Uses(outlook *Outlook, file int) []raw.Use {
	b, columns := d.bindings[file], d.stated.Table.Columns
	uses := slices.Repeat([]raw.Use{{Column: -1}}, b.Width)
	for n, keys := range [][]int{d.groups, d.times} {
		if keys != nil {
			uses[keys[file]].Column = len(columns) + n
		}
	}
	for i, k := range b.Cells {
		if k >= 0 && columns[i].Role != RoleIgnored {
			uses[k] = raw.Use{Column: i, Spelled: columns[i].Role == RoleText || outlook.Verbatim[i]}
		}
	}
	return uses
}

// weighedBatch has what each row counts for in the label's profile and in the features'. Nil stands for all ones.
type weighedBatch struct {
	*raw.Batch
	forLabel, forFeatures []float64
}

// ProfileBatches is the profile that [Decoder.NewProfile] would make of the batches' records.
func (d *Decoder) ProfileBatches(outlook *Outlook, batches []*raw.Batch, trains func(*raw.Record) bool, forEach ForEach) *Profile {
	p, _ := d.NewProfile(outlook)
	profilers, counted := map[int]*profiler{}, map[*ColumnProfile]profiled{}
	for _, b := range batches {
		if profilers[b.File] == nil {
			f := d.newProfiler(p, b.File)
			for _, c := range slices.Concat(f.values, f.verbatim) {
				counted[c.ColumnProfile] = c
			}
			if profilers[b.File] = f; f.label != nil {
				counted[f.label.ColumnProfile] = *f.label
			}
		}
	}
	weighed := make([]weighedBatch, len(batches))
	forEach(len(batches), func(i int) { weighed[i] = profilers[batches[i].File].weigh(batches[i], trains) })
	forEach(len(p.Columns), func(i int) {
		if c, ok := counted[&p.Columns[i]]; ok {
			own := *c.ColumnProfile // which shares no cache line with another thread's
			c.ColumnProfile = &own
			d.profileColumn(&c, i, weighed, profilers[batches[0].File])
			p.Columns[i] = own
		}
	})
	return p
}

func (f *profiler) weigh(b *raw.Batch, trains func(*raw.Record) bool) weighedBatch {
	w, r := weighedBatch{Batch: b}, raw.Record{File: b.File, Piece: b.Piece}
	set := func(weights *[]float64, i int, weight float64) {
		if *weights == nil {
			*weights = slices.Repeat([]float64{1}, b.Rows)
		}
		(*weights)[i] = weight
	}
	for i := range b.Rows {
		weight := 1.0
		if r.Line = b.Lines[i]; f.labelCell >= 0 && isMissing(&f.missing, b.Alone(&r.Cells, f.labelCell, i), 0) {
			weight = 0
			set(&w.forLabel, i, 0)
		} else if !trains(&r) {
			weight = 0
		} else if f.weightCell >= 0 {
			if weight = b.Alone(&r.Cells, f.weightCell, i).List[0].Number; math.IsNaN(weight) {
				weight, _ = cell.Number(r.Cells.At(0), b.Mark) // reading the rows refuses a bad one
			}
		}
		if weight != 1 {
			set(&w.forFeatures, i, weight)
		}
	}
	return w
}

// tallied is a dictionary, with the rows that hold each entry.
type tallied struct {
	*raw.Values
	style cell.Style
	// plain counts the rows of weight 1. The others are in weighed, which is nil until there is one.
	plain   []int64
	weighed []Tally
}

func (d *Decoder) profileColumn(c *profiled, i int, batches []weighedBatch, f *profiler) {
	var dictionaries []tallied
	var numbers []float64
	var codes []uint32
	for _, b := range batches {
		k, weights := d.bindings[b.File].Cells[i], b.forFeatures
		if k < 0 {
			continue
		}
		if c.Role == RoleLabel {
			weights = b.forLabel
		}
		v := &b.Columns[k]
		n := slices.IndexFunc(dictionaries, func(t tallied) bool { return t.Values == v.Dictionary() })
		if n < 0 {
			n = len(dictionaries)
			dictionaries = append(dictionaries, tallied{Values: v.Dictionary(), style: b.StyleOf(k)})
			dictionaries[n].plain = make([]int64, len(v.Dictionary().Numbers))
		}
		switch t := &dictionaries[n]; {
		case v.Index != nil:
			t.addCodes(v.Index, weights)
		case weights == nil && !c.Log && !c.isTime && !f.missing.HasNumbers():
			numbers, codes = separate(v.Numbers, numbers, codes)
			c.addUsualNumbers(numbers)
			t.addCodes(codes, nil)
		default:
			f.addNumbers(c, t, v.Numbers, weights)
		}
	}
	for _, t := range dictionaries {
		f.addEntries(c, t)
	}
}

// ahead is how many entries of a dictionary are asked for from memory before they are needed.
const ahead = 16

func (f *profiler) addEntries(c *profiled, t tallied) {
	c.cell = 0
	c.Spellings.Counts.reserve(min(len(t.plain), MaxCategories))
	for code, rows := range t.plain {
		if code+ahead < len(t.plain) {
			c.Spellings.expect(xxhash.Sum64(t.At(code + ahead)))
		}
		n := Tally{rows, rows, float64(rows)}
		if t.weighed != nil {
			n.add(t.weighed[code])
		}
		if n.Rows == 0 {
			continue
		}
		number, wasSampled := t.Numbers[code], c.Spellings.sampled()
		if c.text = t.At(code); !c.Verbatim && !math.IsNaN(number) && !f.missing.IsNumber(number) {
			c.addNumber(number, n)
			c.addDigits(c.text, n.Rows)
		} else {
			c.hash = xxhash.Sum64(c.text)
			f.addCell(c, number, &t.style, n)
		}
		if c.Spellings.sampled() && !wasSampled {
			c.Spellings.Buckets.reserve(min(len(t.plain), 1<<c.Spellings.Bits))
		}
	}
}

func (t *Tally) add(n Tally) {
	t.Rows, t.Count, t.Weight = t.Rows+n.Rows, t.Count+n.Count, t.Weight+n.Weight
}

func (t *tallied) add(code uint32, weight float64) {
	if weight == 1 {
		t.plain[code]++
	} else if weight > 0 {
		if t.weighed == nil {
			t.weighed = make([]Tally, len(t.plain))
		}
		t.weighed[code].add(TallyOf(weight))
	}
}

func (t *tallied) addCodes(codes []uint32, weights []float64) {
	for i, weight := range weights {
		t.add(codes[i], weight)
	}
	for i, plain := 0, t.plain; weights == nil && i < len(codes); i++ {
		plain[codes[i]]++
	}
}

// separate parts a column's numbers from the codes of its other cells, without a branch on which a cell is.
func separate(cells, numbers []float64, codes []uint32) ([]float64, []uint32) {
	numbers, codes = slices.Grow(numbers[:0], len(cells))[:len(cells)], slices.Grow(codes[:0], len(cells))[:len(cells)]
	n := 0
	for i, cell := range cells {
		numbers[n], codes[i-n] = cell, raw.OtherPlace(cell)
		if math.Float64bits(cell)<<1 <= 0x7ff<<53 { // not NaN
			n++
		}
	}
	return numbers[:n], codes[:len(cells)-n]
}

// addUsualNumbers is addNumber and addUsualDigits for rows of weight 1, in a column that is taken as it stands.
func (t *ColumnProfile) addUsualNumbers(numbers []float64) {
	sum, lowest, highest, fractions := t.Sum, t.Lowest, t.Highest, t.Fractions
	var signs uint64
	for _, number := range numbers {
		signs |= math.Float64bits(number)
		if sum += number; number < lowest {
			lowest = number
		}
		if number > highest {
			highest = number
		}
		fractions = fractions || number != math.Trunc(number)
	}
	t.Numbers, t.Weight = t.Numbers+int64(len(numbers)), t.Weight+float64(len(numbers))
	t.Sum, t.Lowest, t.Highest, t.Fractions = sum, lowest, highest, fractions
	t.Quantities = t.Quantities || fractions || signs>>63 == 1
	// It only matters whether there is more than one length.
	for i := 0; i < len(numbers) && !t.Quantities && bits.OnesCount64(t.Lengths) < 2; i++ {
		t.addUsualDigits(numbers[i])
	}
}

// addNumbers counts the numbers, and tallies the other cells.
func (f *profiler) addNumbers(c *profiled, others *tallied, numbers, weights []float64) {
	n := TallyOf(1)
	for i, number := range numbers {
		if weights != nil {
			if !(weights[i] > 0) {
				continue
			}
			n = TallyOf(weights[i])
		}
		switch {
		case math.IsNaN(number):
			others.add(raw.OtherPlace(number), n.Weight)
		case f.missing.IsNumber(number):
			c.ColumnProfile.Missing++
		default:
			if c.addNumber(number, n); !c.Quantities {
				c.addUsualDigits(number)
			}
		}
	}
}

// addUsualDigits is addDigits for a number that has no text, or the one that it would be given.
func (t *ColumnProfile) addUsualDigits(number float64) {
	if math.Signbit(number) || number != math.Trunc(number) {
		t.Quantities = true
		return
	}
	// The binary exponent leaves two lengths to choose from, since log10(2) is 1233/4096.
	length := min(62, max(0, int(math.Float64bits(number)>>52)-1023)*1233>>12+1)
	if number >= powersOfTen[length] {
		length++
	}
	t.Lengths |= 1 << length
}

var powersOfTen = func() (powers [64]float64) {
	for i := range powers {
		powers[i] = math.Pow10(i)
	}
	return powers
}()
