package schema

import (
	"math"
	"slices"

	"localsgd/internal/data/source/raw"
)

// Lookups has the features of every entry of some batches' dictionaries.
type Lookups map[*raw.Values]*lookup

type lookup struct {
	// features has each entry's one feature, whose value is 1, or else isOther plus its place in others.
	features []uint32
	others   []otherEntry
	// all has the features of the others, one after another.
	all Row
}

const isOther = 1 << 31

type otherEntry struct {
	from, to        uint32
	missing, unseen uint8
	faulty          bool
}

// LookUp encodes each entry of the dictionaries of batches that package coded holds.
func (d *Decoder) LookUp(batches []*raw.Batch, forEach ForEach) Lookups {
	lookups := Lookups{}
	var work []func()
	var sizes []int
	for _, b := range batches {
		for i, k := range d.bindings[b.File].Cells {
			c := &d.encoder.columns[i]
			if k < 0 || !c.isFeature() || lookups[b.Columns[k].Dictionary()] != nil {
				continue
			}
			entries, l := b.Columns[k].Dictionary(), new(lookup)
			lookups[entries], sizes = l, append(sizes, len(entries.Numbers))
			work = append(work, func() {
				d.encoder.lookUp(l, c, &raw.Batch{Columns: []raw.Vector{{Values: entries}}, Style: b.StyleOf(k)})
			})
		}
	}
	forEach.largestFirst(len(work), func(i int) int { return sizes[i] }, func(i int) { work[i]() })
	return lookups
}

func (e *encoder) lookUp(l *lookup, c *columnEncoder, entries *raw.Batch) {
	l.features = make([]uint32, len(entries.Columns[0].Numbers))
	var r raw.Cells
	row := &l.all
	for code := range l.features {
		if c.isText && code+ahead < len(l.features) {
			c.places.expect(c.key(entries.Columns[0].At(code + ahead)))
		}
		from := len(row.Index)
		row.Missing, row.Unseen = 0, 0
		err := e.addAlone(row, entries.Alone(&r, 0, code), c)
		if err == nil && row.Missing+row.Unseen == 0 && len(row.Index) == from+1 && row.Values[from] == 1 {
			l.features[code], row.Index, row.Values = row.Index[from], row.Index[:from], row.Values[:from]
			continue
		}
		l.features[code] = isOther | uint32(len(l.others))
		l.others = append(l.others, otherEntry{uint32(from), uint32(len(row.Index)), uint8(row.Missing), uint8(row.Unseen), err != nil})
	}
}

// addAlone adds the one cell of r, whatever it is.
func (e *encoder) addAlone(row *Row, r *raw.Cells, c *columnEncoder) error {
	if c.isText && !isMissing(&e.missing, r, 0) {
		if place := c.places.get(c.key(r.At(0))); place > 0 {
			row.add(c.first+uint32(place)-1, 1)
			return nil
		}
	}
	return e.addCell(row, r, c, 0)
}

// TakesNumbers reports whether a [BatchDecoder] needs no lookups for most rows: the features are all plain numbers.
func (d *Decoder) TakesNumbers() bool {
	return d.ByColumns() &&
		!slices.ContainsFunc(d.encoder.columns, func(c columnEncoder) bool { return c.isFeature() && !c.direct && !c.curved })
}

// BatchDecoder makes the usual rows straight from a batch's columns. It belongs to one thread.
type BatchDecoder struct {
	*Decoder
	Lookups Lookups

	batch *raw.Batch
	// suits is false if all the batch's rows are unusual.
	suits    bool
	features []batchColumn
	// others are the label, the weight and the offsets.
	others []batchColumn
	// room is the most features that a row can have.
	room  int
	alone raw.Cells
	// found holds the columns' features.
	found []uint32
	// touched keeps the loads of touch from being optimised away.
	touched uint64
}

type batchColumn struct {
	numbers []float64
	// found has what the lookup gives for each row of a column of codes.
	found []uint32
	*lookup
	first uint32
	// direct says that a plain number is the feature's value, or the label.
	direct bool
	column *columnEncoder
	cell   int
}

// Start turns to another batch.
func (d *BatchDecoder) Start(b *raw.Batch) {
	e, cells := d.encoder, d.bindings[b.File].Cells
	d.batch, d.features, d.others, d.room = b, d.features[:0], d.others[:0], 1
	d.found = slices.Grow(d.found[:0], len(cells)*b.Rows)
	d.suits = !e.totals && len(e.columns) == len(cells)
	for i, k := range cells {
		column := &e.columns[i]
		if k < 0 || column.Role == RoleIgnored {
			continue
		}
		c, v := batchColumn{first: column.first, direct: column.direct, column: column, cell: k}, &b.Columns[k]
		switch c.lookup = d.Lookups[v.Dictionary()]; {
		case !column.isFeature():
			c.direct = column.Role == RoleLabel && !e.missing.HasNumbers()
			d.others = append(d.others, c)
			continue
		case v.Values == nil || v.Index != nil && c.lookup == nil:
			d.suits = false
		case v.Index != nil:
			d.found = appendFound(d.found, c.features, v.Index)
			c.found = d.found[len(d.found)-b.Rows:]
		default:
			c.numbers = v.Numbers[v.First:][:b.Rows]
			if c.lookup != nil { // the batch was decoded long ago, and rows would wait for each line of each column
				d.touched += touch(c.numbers)
			}
			d.suits = d.suits && (!column.digits || !anyPadded(v, b.Rows))
		}
		if d.features, d.room = append(d.features, c), d.room+1; !column.isText {
			d.room += int(column.end - column.first)
		}
	}
}

// appendFound looks up a whole column, so that its cache misses overlap.
func appendFound(found, features, codes []uint32) []uint32 {
	column := found[len(found):][:len(codes)]
	for i, code := range codes {
		column[i] = features[code]
	}
	return found[:len(found)+len(codes)]
}

// touch brings numbers into the cache.
func touch(numbers []float64) (sum uint64) {
	const inALine = 8
	for i := 0; i < len(numbers); i += inALine {
		sum += math.Float64bits(numbers[i])
	}
	return sum
}

func anyPadded(v *raw.Vector, rows int) bool {
	return len(v.Spans) > 0 && slices.ContainsFunc(v.Spans[v.First:][:rows], func(s raw.Span) bool { return mayBePadded(v.Text, s.From) })
}

// Decode fills in the batch's row i as [Decoder.Decode] would. It returns false for a row that
// is unusual, as any with a fault is, and so must be left to that function.
func (d *BatchDecoder) Decode(i int, row *Row) bool {
	if !d.DecodeLabel(i, row) {
		return false
	}
	row.Index, row.Values = slices.Grow(row.Index, d.room), slices.Grow(row.Values, d.room)
	for rest := d.features; ; rest = rest[1:] {
		if rest = addUsual(row, rest, i); len(rest) == 0 {
			return true
		}
		if c := &rest[0]; c.column.curved && c.numbers != nil && !math.IsNaN(c.numbers[i]) {
			held := c.column.Curve.Hold(c.numbers[i])
			row.add(c.first, held)
			c.column.addCurve(row, held)
		} else if d.encoder.addAlone(row, d.batch.Alone(&d.alone, rest[0].cell, i), rest[0].column) != nil {
			return false
		}
	}
}

// Numbers appends the batch's column for each feature, if they are all numbers, and otherwise none. Some may be NaN.
func (d *BatchDecoder) Numbers(columns [][]float64) [][]float64 {
	for _, c := range d.features {
		if !c.direct || c.numbers == nil || len(d.features) != int(d.encoder.features) {
			return columns[:0]
		}
		columns = append(columns, c.numbers)
	}
	return columns
}

// DecodeLabel is [BatchDecoder.Decode] for all but the features.
func (d *BatchDecoder) DecodeLabel(i int, row *Row) bool {
	if !d.suits {
		return false
	}
	e, file := d.encoder, d.batch.File
	row.Reset()
	row.Missing, row.Unseen, row.Beyond, row.MissingLabel, row.End, row.Blank = 0, 0, 0, "", e.features, false
	var err error
	for k := 0; k < len(d.others) && err == nil; k++ {
		c := &d.others[k]
		if values, at := d.batch.Columns[c.cell].Cell(i); c.direct && at != raw.Null && !math.IsNaN(values.Numbers[at]) {
			row.Label.Number, row.HasLabel = values.Numbers[at], true
		} else {
			err = e.addCell(row, d.batch.Alone(&d.alone, c.cell, i), c.column, 0)
		}
	}
	if err == nil && d.groups != nil {
		row.Group, err = d.groupOf(d.batch.Alone(&d.alone, d.groups[file], i), 0)
	}
	if err == nil && d.times != nil {
		row.Time, err = d.timeOf(d.batch.Alone(&d.alone, d.times[file], i), 0, &e.missing)
	}
	return err == nil && row.HasLabel
}

// addUsual takes columns for as long as row i has a direct number or a sound entry of a
// dictionary, and returns the rest. It calls nothing, so that its loop stays in registers.
func addUsual(row *Row, columns []batchColumn, i int) (rest []batchColumn) {
	n, index := len(row.Index), row.Index[:cap(row.Index)]
	values := row.Values[:min(len(index), cap(row.Values))]
	index = index[:len(values)]
	for ; len(columns) > 0; columns = columns[1:] {
		c := &columns[0]
		var feature uint32
		if uint(i) < uint(len(c.found)) {
			feature = c.found[i]
		} else if number := c.numbers[i]; c.direct && !math.IsNaN(number) {
			index[n], values[n] = c.first, number
			if math.Float64bits(number)<<1 != 0 { // an integer test needs no branch
				n++
			}
			continue
		} else if c.lookup != nil && math.IsNaN(number) {
			feature = c.features[raw.OtherPlace(number)]
		} else {
			break
		}
		if feature < isOther {
			index[n], values[n] = feature, 1
			n++
			continue
		}
		other := &c.others[feature-isOther]
		if other.faulty {
			break
		}
		for k := other.from; k < other.to; k, n = k+1, n+1 {
			index[n], values[n] = c.all.Index[k], c.all.Values[k]
		}
		row.Missing, row.Unseen = row.Missing+int(other.missing), row.Unseen+int(other.unseen)
	}
	row.Index, row.Values = index[:n], values[:n]
	return columns
}
