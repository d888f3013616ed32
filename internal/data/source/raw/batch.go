package raw

import (
	"errors"
	"math"
	"slices"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
)

// Batch is some consecutive rows of a table, by columns. A reader reuses its memory.
type Batch struct {
	File, Rows int
	// Piece is the rows' [Record.Piece], and Lines has each one's [Record.Line].
	Piece   int64
	Lines   []int64
	Columns []Vector
	cell.Style

	// Add gathers cells in tile, and Finish puts them in own.
	own  []Values
	tile Cells
}

// BatchRows is how many rows of a table's text make a batch that stays in the second-level cache, beside
// the dictionaries' slots. A wide table's may be larger, since each column of a batch has a cost of its own.
func BatchRows(width int) int {
	const cells, rows, mostCells = 1 << 13, 128, 1 << 15
	return max(1, cells/width, min(rows, mostCells/width))
}

// Use says what is needed of one of a file's columns.
type Use struct {
	// Column is the same for the columns of different files that are one, and -1 if it is not needed.
	Column int
	// Spelled says that even a number's text matters.
	Spelled bool
}

// Vector is a column of a batch. Row i is the cell Index[i] of Values, or, without an
// Index, the cell First+i. Without Values every cell is empty.
type Vector struct {
	*Values
	Index []uint32
	First int
	// Shared says that Values is a dictionary, which never changes, and which later batches may use too.
	Shared bool
	// Others, if set, is a dictionary of the cells for which Values has a NaN from [Other].
	Others *Values
}

// Other is the NaN that stands for a cell of [Vector.Others].
func Other(place uint32) float64 { return math.Float64frombits(0x7ff8<<48 | uint64(place)) }

// OtherPlace is the inverse of [Other].
func OtherPlace(nan float64) uint32 { return uint32(math.Float64bits(nan)) }

// Null is the index of an empty cell.
const Null = ^uint32(0)

// Values are cells, as a CSV file of the same table would have them.
type Values struct {
	// Numbers has each cell's [Cell.Number].
	Numbers []float64
	// Spans has each cell's place in Text. It is empty if no cell has text.
	Spans []Span
	Text  []byte
	// Quoted and Backslash are those of [Cells].
	Quoted, Backslash bool
	// Parse, if set, says that Numbers is yet to be filled in, and gives the numbers of any of the Spans.
	// Only a taker of batches who asks for it gets such values.
	Parse func(numbers []float64, spans []Span)
}

// Span is a cell's place in a text.
type Span = decimal.Span

// Reset makes room for n cells, and keeps the memory.
func (v *Values) Reset(n int) {
	v.Numbers, v.Spans, v.Text = slices.Grow(v.Numbers[:0], n)[:n], v.Spans[:0], v.Text[:0]
}

// SetText gives cell i what has been appended to Text.
func (v *Values) SetText(i int, text []byte) {
	if len(v.Spans) == 0 {
		v.Spans = append(v.Spans, make([]Span, len(v.Numbers))...)
	}
	v.Numbers[i], v.Spans[i], v.Text = math.NaN(), Span{From: int32(len(v.Text)), To: int32(len(text))}, text
}

// At is the text of cell i, as [Cells.At] gives it.
func (v *Values) At(i int) []byte {
	if len(v.Spans) == 0 || v.Spans[i].From == v.Spans[i].To {
		return spell(v.Numbers[i])
	}
	return bare(v.Text[v.Spans[i].From:v.Spans[i].To], v.Quoted, v.Backslash)
}

// Start empties the batch for so many rows of a binary format, whose columns the caller then fills in.
func (b *Batch) Start(rows, width int) {
	b.Rows, b.Lines, b.Columns = rows, b.Lines[:0], append(b.Columns[:0], make([]Vector, width)...)
	for i := range rows {
		b.Lines = append(b.Lines, int64(i+1))
	}
	if len(b.DateOrders) != width {
		b.Style = cell.Style{Mark: '.', DateOrders: make([]cell.DateOrder, width)}
	}
}

// Add appends a record's first cells, and reports whether the batch is now full. The text of the
// batch's earlier records must still be at the start of this one's. Rows = 0 empties the batch.
func (b *Batch) Add(r *Record, width int) (full bool) {
	list := r.Cells.List[:width]
	if b.Rows == 0 {
		b.Style, b.Lines, b.tile = r.Cells.Style, b.Lines[:0], Cells{List: b.tile.List[:0]}
	}
	b.tile.List, b.tile.Text, b.tile.Quoted, b.tile.Backslash = append(b.tile.List, list...), r.Cells.Text, r.Cells.Quoted,
		r.Cells.Backslash
	b.Rows, b.Lines = b.Rows+1, append(b.Lines, r.Line)
	return b.Rows >= BatchRows(width)
}

// Takes reports whether Add can take a record: its cells must be quoted as the others are.
func (b *Batch) Takes(r *Record) bool { return b.Rows == 0 || r.Cells.Backslash == b.tile.Backslash }

// Finish turns the records that were added into columns.
func (b *Batch) Finish() {
	list, width := b.tile.List, len(b.tile.List)/b.Rows
	b.own, b.Columns = slices.Grow(b.own[:0], width)[:width], b.Columns[:0]
	for k := range b.own {
		v := &b.own[k]
		numbers, spans := slices.Grow(v.Numbers[:0], b.Rows)[:b.Rows], slices.Grow(v.Spans[:0], b.Rows)[:b.Rows]
		for i, at := 0, k; i < len(numbers); i, at = i+1, at+width {
			c := &list[at]
			numbers[i], spans[i] = c.Number, Span{From: c.From, To: c.To}
		}
		*v = Values{Numbers: numbers, Spans: spans, Text: b.tile.Text, Quoted: b.tile.Quoted, Backslash: b.tile.Backslash}
		b.Columns = append(b.Columns, Vector{Values: v})
	}
}

// Each passes the rows to visit. After an error, record.Line is its row's.
func (b *Batch) Each(record *Record, visit func(*Record) error) (err error) {
	for i := 0; i < b.Rows && err == nil; i++ {
		if err = b.Fill(record, i); err == nil {
			err = visit(record)
		}
	}
	return err
}

// Fill makes a record of row i. Its text must be the record's own to overwrite.
func (b *Batch) Fill(r *Record, i int) error {
	r.File, r.Piece, r.Line = b.File, b.Piece, b.Lines[i]
	list, text := slices.Grow(r.Cells.List[:0], len(b.Columns))[:len(b.Columns)], r.Cells.Text[:0]
	for k := range list {
		values, at := b.Columns[k].Cell(i)
		switch {
		case at == Null:
			list[k] = Cell{Number: math.NaN()}
		case len(values.Spans) == 0 || values.Spans[at].From == values.Spans[at].To:
			list[k] = Cell{Number: values.Numbers[at]}
		case len(text)+int(values.Spans[at].To-values.Spans[at].From) > MaxText:
			return ErrLongCells
		default:
			from := len(text)
			text = append(text, values.At(int(at))...)
			list[k] = Cell{From: int32(from), To: int32(len(text)), Number: values.Numbers[at]}
		}
	}
	r.Cells = Cells{List: list, Text: text, Style: b.Style}
	return nil
}

// Alone makes a record whose only cell is row i's in column k, and returns it.
func (b *Batch) Alone(r *Cells, k, i int) *Cells {
	values, at := b.Columns[k].Cell(i)
	r.List, r.Style = append(r.List[:0], Cell{Number: math.NaN()}), b.StyleOf(k)
	if at != Null {
		if r.List[0].Number = values.Numbers[at]; len(values.Spans) > 0 {
			r.List[0].From, r.List[0].To = values.Spans[at].From, values.Spans[at].To
			r.Text, r.Quoted, r.Backslash = values.Text, values.Quoted, values.Backslash
		}
	}
	return r
}

// StyleOf is that of a table with only column k.
func (b *Batch) StyleOf(k int) cell.Style {
	return cell.Style{Mark: b.Mark, DateOrders: b.DateOrders[k : k+1]}
}

// Dictionary is the cells that the column may share with later batches, or nil.
func (v *Vector) Dictionary() *Values {
	if v.Shared {
		return v.Values
	}
	return v.Others
}

// Cell finds row i's cell. Its place may be Null.
func (v *Vector) Cell(i int) (among *Values, place uint32) {
	if place = v.Place(i); v.Others != nil && math.IsNaN(v.Numbers[place]) {
		return v.Others, OtherPlace(v.Numbers[place])
	}
	return v.Values, place
}

// Place is where row i's cell is among the values, or Null.
func (v *Vector) Place(i int) uint32 {
	switch {
	case v.Values == nil:
		return Null
	case v.Index != nil:
		return v.Index[i]
	}
	return uint32(v.First + i)
}

// MaxText is the limit on the text of a few rows, in bytes.
const MaxText = 512 << 20

// ErrLongCells reports rows that are past that limit.
var ErrLongCells = errors.New("the rows from here on hold more than 512 MiB of text, the limit; leave documents and images out of the file")
