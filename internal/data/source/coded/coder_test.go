package coded

import (
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"

	"localsgd/internal/data/source"
	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

const testColumns, testRows, testPieces = 3, 700, 150

// cellsOf makes up a column of a piece, from so many texts that the dictionaries grow while others use them.
func cellsOf(piece int64, column int) *raw.Values {
	draws, v := rand.New(rand.NewPCG(uint64(piece), uint64(column))), new(raw.Values)
	for range testRows {
		from := len(v.Text)
		v.Text = strconv.AppendInt(append(v.Text, 'k'), draws.Int64N(60_000), 10)
		v.Numbers, v.Spans = append(v.Numbers, math.NaN()), append(v.Spans, raw.Span{From: int32(from), To: int32(len(v.Text))})
	}
	return v
}

type madeUp struct{ next atomic.Int64 }

func (m *madeUp) Close() {}

func (m *madeUp) Next(scratch *source.Scratch, _ source.Visitor) (source.Span, error) {
	piece := m.next.Add(1) - 1
	if piece >= testPieces {
		return source.Span{}, io.EOF
	}
	b := &raw.Batch{Piece: piece, Rows: testRows, Lines: make([]int64, testRows)}
	b.DateOrders = make([]cell.DateOrder, testColumns)
	for column := range testColumns {
		b.Columns = append(b.Columns, raw.Vector{Values: cellsOf(piece, column)})
	}
	return source.Span{Offset: piece}, scratch.Batches(b)
}

func TestThreadsThatShareDictionariesGiveEachTextOneCode(t *testing.T) {
	uses := func(int) []raw.Use {
		return []raw.Use{{Column: 0, Spelled: true}, {Column: 1}, {Column: 2, Spelled: true}}
	}
	table := Read(new(madeUp), uses, teamThreads, math.Inf(1))
	defer table.Release()
	if n := len(table.Batches()); n != testPieces {
		t.Fatalf("%d batches, want %d", n, testPieces)
	}
	for column := range testColumns {
		codes := map[string]uint32{}
		for _, b := range table.Batches() {
			v, cells := &b.Columns[column], cellsOf(b.Piece, column)
			for i := range b.Rows {
				var code uint32
				if v.Index != nil {
					code = v.Index[i]
				} else {
					code = raw.OtherPlace(v.Numbers[i])
				}
				got, want := string(v.Dictionary().At(int(code))), string(cells.At(i))
				if earlier, met := codes[want]; got != want || met && code != earlier {
					t.Fatalf("column %d: %q has the code %d, of %q, and earlier had %d", column, want, code, got, earlier)
				}
				codes[want] = code
			}
		}
	}
}
