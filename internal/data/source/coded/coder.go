package coded

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/pages"
)

// coder adds one thread's batches to a table.
type coder struct {
	table  *Table
	thread int
	uses   func(file int) []raw.Use
	piece  *piece
	slab   *slab

	file    int
	columns []column
	// postponed are the batch's columns whose dictionaries were locked, and waits says that their turn has come.
	postponed []int
	waits     bool
	// The rest is memory for one column of a batch.
	keys                []key
	rows, places, codes []uint32
}

// column is what a coder remembers of one of its file's columns.
type column struct {
	raw.Use
	id dictionaryID
	*dictionary
	// translation has the codes of a file's own dictionary, which is looked up only once.
	translated  *raw.Values
	translation []uint32
}

// dictionaryID keeps apart the cells whose text may mean different things.
type dictionaryID struct {
	column, team int
	mark         byte
	dates        cell.DateOrder
	backslash    bool
}

// teamThreads share their dictionaries. More would wait for each other, and fewer would repeat each other's entries.
const teamThreads = 4

func (c *coder) add(from *raw.Batch) error {
	if from.File != c.file {
		c.file, c.columns = from.File, c.columns[:0]
		for _, use := range c.uses(from.File) {
			c.columns = append(c.columns, column{Use: use})
		}
	}
	to := &raw.Batch{File: from.File, Piece: from.Piece, Rows: from.Rows, Style: from.Style, Columns: make([]raw.Vector, len(c.columns))}
	to.Lines = allocate[int64](c, from.Rows)
	copy(to.Lines, from.Lines)
	c.piece.batches = append(c.piece.batches, to)
	c.table.bytes.Add(int64(len(c.columns)) * int64(unsafe.Sizeof(raw.Vector{})+unsafe.Sizeof(raw.Values{})))
	// Threads go round the columns in opposite ways, so that one never follows another from lock to lock. Where
	// they meet, one leaves the column until last: waking a thread takes longer than coding a column does.
	c.postponed, c.waits = c.postponed[:0], false
	for k := range c.columns {
		if c.thread%2 == 1 {
			k = len(c.columns) - 1 - k
		}
		column, v := &c.columns[k], &from.Columns[k]
		if column.Column < 0 {
			continue
		}
		backslash := v.Values != nil && v.Backslash
		c.findDictionary(column, dictionaryID{column.Column, c.thread / teamThreads, from.Mark, from.DateOrders[k], backslash})
		if column.Spelled || v.Shared {
			to.Columns[k] = raw.Vector{Values: &column.Values, Index: allocate[uint32](c, from.Rows), Shared: true}
			clear(to.Columns[k].Index) // so that no page fault comes while a dictionary is locked
		} else {
			to.Columns[k] = raw.Vector{Values: &raw.Values{Numbers: allocate[float64](c, from.Rows)}, Others: &column.Values}
		}
		if err := c.fill(&to.Columns[k], column, v); errors.Is(err, errBusy) {
			c.postponed = append(c.postponed, k)
		} else if err != nil {
			return err
		}
	}
	c.waits = true
	for _, k := range c.postponed {
		if err := c.fill(&to.Columns[k], &c.columns[k], &from.Columns[k]); err != nil {
			return err
		}
	}
	if float64(c.table.bytes.Load()) > c.table.limit {
		return errTooLarge
	}
	return nil
}

var errBusy = errors.New("another thread has the dictionary")

// fill codes a column of a batch. After errBusy it can be called again.
func (c *coder) fill(to *raw.Vector, column *column, from *raw.Vector) error {
	if to.Shared {
		return c.codeAll(to.Index, column, from)
	}
	return c.keepNumbers(to.Numbers, column, from)
}

func (c *coder) findDictionary(column *column, id dictionaryID) {
	if column.dictionary != nil && column.id == id {
		return
	}
	c.table.lock.Lock()
	defer c.table.lock.Unlock()
	if c.table.dictionaries[id] == nil {
		c.table.dictionaries[id] = newDictionary()
	}
	column.id, column.dictionary, column.translated = id, c.table.dictionaries[id], nil
}

// code looks up the values at some places.
func (c *coder) code(codes []uint32, d *dictionary, v *raw.Values, places []uint32) error {
	const stretch = 512 // whose slots stay in the first-level cache
	for done := 0; done < len(places); done += stretch {
		part := places[done:min(done+stretch, len(places))]
		c.keys = slices.Grow(c.keys[:0], len(part))[:len(part)]
		makeKeys(c.keys, v, part)
		if c.waits || done > 0 {
			d.Lock()
		} else if !d.TryLock() {
			return errBusy
		}
		before := d.bytes()
		d.lookUp(codes[done:], c.keys, v, part)
		if d.isCrowded() {
			c.table.bytes.Add(d.bytes() - before)
			room := d.prepareRoom()
			before = d.bytes()
			d.moveTo(room)
		}
		all, text := c.table.bytes.Add(d.bytes()-before), len(d.Text)
		d.Unlock()
		if float64(all) > c.table.limit || text > raw.MaxText {
			return errTooLarge
		}
	}
	return nil
}

// counting returns n places from first on.
func (c *coder) counting(first, n int) []uint32 {
	c.places = slices.Grow(c.places[:0], n)[:n]
	for i := range c.places {
		c.places[i] = uint32(first + i)
	}
	return c.places
}

func (c *coder) codeAll(codes []uint32, column *column, v *raw.Vector) error {
	switch {
	case v.Values == nil:
		return nil
	case v.Index == nil:
		return c.code(codes, column.dictionary, v.Values, c.counting(v.First, len(codes)))
	case !v.Shared:
		return c.code(codes, column.dictionary, v.Values, v.Index)
	case column.translated != v.Values:
		// The first code is that of raw.Null, which is -1.
		n := len(v.Numbers)
		column.translated, column.translation = nil, append(column.translation[:0], make([]uint32, 1+n)...)
		if err := c.code(column.translation[1:], column.dictionary, v.Values, c.counting(0, n)); err != nil {
			return err
		}
		column.translated = v.Values
	}
	for i, at := range v.Index {
		codes[i] = column.translation[at+1]
	}
	return nil
}

// keepNumbers codes only the cells that their number does not stand for.
func (c *coder) keepNumbers(numbers []float64, column *column, v *raw.Vector) error {
	if v.Values != nil && v.Parse != nil {
		v.Parse(v.Numbers, v.Spans)
		v.Parse = nil
	}
	c.rows, c.places = c.rows[:0], c.places[:0]
	values, empty := cmp.Or(v.Values, new(raw.Values)), math.Float64bits(raw.Other(0))
	cells, spans := values.Numbers, values.Spans
	for i := range numbers {
		at, number, length := v.Place(i), math.NaN(), 0
		if at < uint32(len(cells)) {
			number = cells[at]
		}
		if at < uint32(len(spans)) {
			length = int(spans[at].To - spans[at].From)
		}
		// Empty cells and the lengths of numbers come at random, so the only branch is on what is rare.
		bits, isNaN := math.Float64bits(number), count(math.IsNaN(number))
		if isNaN&count(length > 0)|unusual(number, length) != 0 {
			c.rows, c.places = append(c.rows, uint32(i)), append(c.places, at)
		}
		numbers[i] = math.Float64frombits(bits ^ (bits^empty)&-isNaN)
	}
	c.codes = slices.Grow(c.codes[:0], len(c.rows))[:len(c.rows)]
	err := c.code(c.codes, column.dictionary, v.Values, c.places)
	for n, i := range c.rows {
		numbers[i] = raw.Other(c.codes[n])
	}
	return err
}

// leastOfLength is the least whole number that needs so many characters. Longer ones may have been rounded.
var leastOfLength = [...]float64{0, 0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, math.Inf(1)}

// unusual is 1 for a whole number that is not written as its digits alone, such as 007 or 7.0: that tells codes from quantities.
func unusual(number float64, length int) uint64 {
	least := leastOfLength[min(length, len(leastOfLength)-1)]
	return count(number >= 0) & count(number < least) & (count(number == float64(int64(number))) | count(number >= 1<<63))
}

// count compiles to no branch.
func count(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

// slab is memory for the batches of several pieces, and is given back with the last of them.
type slab struct {
	*pages.Mapping
	used  int
	users atomic.Int32
}

func (s *slab) drop() {
	if s.users.Add(-1) == 0 {
		s.Release()
	}
}

func (c *coder) dropSlab() {
	if c.slab != nil {
		c.slab.drop()
	}
}

// allocate gives the coder's piece room for n numbers.
func allocate[T uint32 | int64 | float64](c *coder, n int) []T {
	const smallest, largest, alignment = 64 << 10, 4 << 20, 8
	size := (n*int(unsafe.Sizeof(T(0))) + alignment - 1) &^ (alignment - 1)
	if c.slab == nil || c.slab.used+size > len(c.slab.Data) {
		room := smallest
		if c.slab != nil {
			room = min(8*len(c.slab.Data), largest)
		}
		c.dropSlab()
		c.slab = &slab{Mapping: pages.Map(max(size, room))}
		c.slab.users.Add(1)
		c.table.bytes.Add(int64(len(c.slab.Data)))
	}
	if used := c.piece.slabs; len(used) == 0 || used[len(used)-1] != c.slab {
		c.slab.users.Add(1)
		c.piece.slabs = append(c.piece.slabs, c.slab)
	}
	c.slab.used += size
	return unsafe.Slice((*T)(unsafe.Pointer(&c.slab.Data[c.slab.used-size])), n)
}
