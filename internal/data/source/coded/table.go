// Package coded keeps a rank's share of a table in memory, so that its files are decoded only once although its
// categories must be counted before its rows can be encoded. Numbers are kept as they are, and any other cell as its
// number in a dictionary. Those numbers are provisional: package schema maps them to features once the ranks agree.
package coded

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
)

// Table is the rows that a [source.Reader] gave.
type Table struct {
	pieces []*piece
	// bytes is all its memory, which may not pass limit.
	bytes atomic.Int64
	limit float64

	lock         sync.Mutex
	dictionaries map[dictionaryID]*dictionary
}

type piece struct {
	span    source.Span
	batches []*raw.Batch
	slabs   []*slab
}

var errTooLarge = errors.New("the table does not fit in memory")

// Read keeps the cells that uses names for each file. It returns nil if they need more than so many bytes, or if
// the input has a fault, which reading it in the usual way will then report.
func Read(pieces source.Reader, uses func(file int) []raw.Use, threads int, limit float64) *Table {
	t := &Table{limit: limit, dictionaries: map[dictionaryID]*dictionary{}}
	parts := make([][]*piece, threads)
	var failed atomic.Bool
	cluster.OnThreads(threads, func(thread int) {
		c := &coder{table: t, thread: thread, uses: uses, file: -1}
		defer c.dropSlab()
		for scratch := (&source.Scratch{Batches: c.add, Unparsed: true}); !failed.Load(); {
			var err error
			c.piece = new(piece)
			if c.piece.span, err = pieces.Next(scratch, nil); errors.Is(err, io.EOF) {
				return
			}
			if parts[thread] = append(parts[thread], c.piece); err != nil {
				failed.Store(true)
			}
		}
	})
	t.pieces = slices.Concat(parts...)
	slices.SortFunc(t.pieces, func(a, b *piece) int { return a.span.Compare(b.span) })
	for _, d := range t.dictionaries {
		d.memory.Release()
	}
	if t.dictionaries = nil; failed.Load() {
		t.Release()
		return nil
	}
	return t
}

// Batches lists the rows in order.
func (t *Table) Batches() (batches []*raw.Batch) {
	for _, p := range t.pieces {
		batches = append(batches, p.batches...)
	}
	return batches
}

// Release frees the rows. The table may be nil.
func (t *Table) Release() {
	for i := 0; t != nil && i < len(t.pieces); i++ {
		t.pieces[i].release()
	}
}

func (p *piece) release() {
	for _, s := range p.slabs {
		s.drop()
	}
	p.slabs, p.batches = nil, nil
}

// Reader gives the pieces again. The last reader frees each as it goes.
func (t *Table) Reader(last bool) source.Reader { return &reader{Table: t, last: last} }

type reader struct {
	*Table
	last bool
	next atomic.Int64
}

func (r *reader) Next(scratch *source.Scratch, visit source.Visitor) (source.Span, error) {
	i := int(r.next.Add(1)) - 1
	if i >= len(r.pieces) {
		return source.Span{}, io.EOF
	}
	p := r.pieces[i]
	if r.last {
		defer p.release()
	}
	for _, b := range p.batches {
		if err := scratch.Pass(b, visit); err != nil {
			return p.span, err
		}
	}
	return p.span, nil
}

func (r *reader) Close() {}
