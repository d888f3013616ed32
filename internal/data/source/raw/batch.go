package raw

import (
	"errors"
	"math"
	"slices"

	"localsgd/internal/data/source/cell"
)

// Batch is some consecutive rows of a table, by columns. A reader reuses its memory.
type Batch struct {
	File, Rows int
	// Lines has each row's [Record.Line].
	Lines   []int64
	Columns []Vector
	cell.Style

	// own holds the cells that Add has gathered, and tile those that Each hands out.
	own  []Values
	tile Cells
}

// Vector is a column of a batch. Row i is the cell Index[i] of Values, or, without an
// Index, the cell First+i. Without Values every cell is empty.
type Vector struct {
	*Values
	Index []uint32
	First int
	// Shared says that Values is a dictionary, which never changes, and which later batches may use too.
	Shared bool
}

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
}

// Span is the text from From to before To.
type Span struct{ From, To int32 }

// Reset makes room for n cells, and keeps the memory.
func (v *Values) Reset(n int) {
	v.Numbers, v.Spans, v.Text = slices.Grow(v.Numbers[:0], n)[:n], v.Spans[:0], v.Text[:0]
}

// SetText gives cell i what has been appended to Text.
func (v *Values) SetText(i int, text []byte) {
	if len(v.Spans) == 0 {
		v.Spans = append(v.Spans, make([]Span, len(v.Numbers))...)
	}
	v.Numbers[i], v.Spans[i], v.Text = math.NaN(), Span{int32(len(v.Text)), int32(len(text))}, text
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
	const cellsInCache = 1 << 15
	list := r.Cells.List[:width]
	room := max(1, cellsInCache/len(list))
	if b.Rows == 0 {
		b.File, b.Style, b.Lines, b.tile = r.File, r.Cells.Style, b.Lines[:0], Cells{List: b.tile.List[:0]}
	}
	b.tile.List, b.tile.Text, b.tile.Quoted, b.tile.Backslash = append(b.tile.List, list...), r.Cells.Text, r.Cells.Quoted,
		r.Cells.Backslash
	b.Rows, b.Lines = b.Rows+1, append(b.Lines, r.Line)
	return b.Rows >= room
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
			numbers[i], spans[i] = c.Number, Span{c.From, c.To}
		}
		*v = Values{numbers, spans, b.tile.Text, b.tile.Quoted, b.tile.Backslash}
		b.Columns = append(b.Columns, Vector{Values: v})
	}
}

// Each passes the rows of a binary format's batch to visit. After an error, record.Line is its row.
func (b *Batch) Each(record *Record, visit func(*Record) error) error {
	// Columns are turned into rows a tile at a time, which stays in the cache.
	const tileCells, fewestRows = 2 << 10, 8
	width, tile := len(b.Columns), &b.tile
	record.Cells = Cells{Style: b.Style}
	for done, most := 0, max(fewestRows, tileCells/width); done < b.Rows; done += most {
		rows := min(most, b.Rows-done)
		tile.List, tile.Text = slices.Grow(tile.List[:0], rows*width)[:rows*width], tile.Text[:0]
		for k := range b.Columns {
			if err := b.fill(tile.List[k:], &b.Columns[k], done, rows); err != nil {
				record.Line = b.Lines[done]
				return err
			}
		}
		for i := range rows {
			record.Line, record.Cells.List, record.Cells.Text = b.Lines[done+i], tile.List[i*width:][:width], tile.Text
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill writes a column's cells into a tile.
func (b *Batch) fill(cells []Cell, v *Vector, first, rows int) error {
	width := len(b.Columns)
	if v.Values != nil && v.Index == nil && len(v.Spans) == 0 {
		for i, number := range v.Numbers[v.First+first:][:rows] {
			cells[i*width] = Cell{Number: number}
		}
		return nil
	}
	for i := range rows {
		switch at := v.Place(first + i); {
		case at == Null:
			cells[i*width] = Cell{Number: math.NaN()}
		case len(v.Spans) == 0:
			cells[i*width] = Cell{Number: v.Numbers[at]}
		default:
			start, text := len(b.tile.Text), v.Text[v.Spans[at].From:v.Spans[at].To]
			if start+len(text) > MaxText {
				return ErrLongCells
			}
			b.tile.Text = append(b.tile.Text, text...)
			cells[i*width] = Cell{From: int32(start), To: int32(len(b.tile.Text)), Number: v.Numbers[at]}
		}
	}
	return nil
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
