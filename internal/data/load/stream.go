package load

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// Stream passes over files as a model sees them, in constant memory. Ranks and threads
// turn runs of rows into batches of type B, and rank 0 takes the batches in order.
// B must suit encoding/gob.
type Stream[B any] struct {
	Paths   []string
	Columns schema.Choice
	// Dialect overrules the one that the schema has kept.
	Dialect raw.Dialect
	Schema  *schema.Schema
	// FirstUnused says that the model gives its first feature no weight.
	FirstUnused bool
	// Keep names a table's columns whose text goes with each row.
	Keep    []string
	Threads int

	// Begin, if set, is told the names of the kept columns on rank 0, before any batch.
	Begin func(kept []string) error
	// NewAdder is called once for each thread.
	NewAdder func() func(batch *B, row *StreamRow)
	Take     func(batch *B) error

	// Cautions is set by Run, as in [Data].
	Cautions []string
}

// StreamRow is a row whose features count from 0, without those that the model lacks.
type StreamRow struct {
	schema.Row
	// Known says that the row has a label, for which the schema has this Target.
	Known  bool
	Target float64
	Kept   [][]byte
}

// streamPiece is what a piece of the input has become.
type streamPiece[B any] struct {
	Span source.Span
	Runs []streamRun[B]
	// Fault ends the stream after the runs. Line is within the piece, or 0.
	Fault string
	Line  int64
}

// streamRun is a batch of rows that are all empty, or of which none is.
type streamRun[B any] struct {
	Batch B
	Empty bool
	// Line is where it starts in its piece, and in its file once it is held.
	Line          int64
	Seen          rowCounts
	UnknownLabels occurrence
}

// Run makes the pass. All ranks call it together, and get the same error. The notes, on
// rank 0, tell the user what was found.
func (s *Stream[B]) Run(comm collective.Comm) (notes []string, err error) {
	l := newReader(comm, s.Threads, s.Dialect)
	l.emptyRows = true
	in, err := l.open(s.Paths, schema.Request{Known: s.Schema, Choice: s.Columns})
	if err != nil {
		return nil, err
	}
	defer in.Close()
	kept, names, err := schema.FindKept(in.Headers(), s.Keep)
	if err == nil && s.Begin != nil {
		err = cluster.OnRoot(comm, func() error { return s.Begin(names) })
	}
	if err != nil {
		return nil, err
	}
	order := &streamOrder[B]{in: in, take: s.Take}
	parse := func(emit func(*streamPiece[B]) error) error { return s.parse(l, in, kept, emit) }
	if comm.Size() == 1 {
		err = parse(order.add)
	} else {
		err = relay(comm, parse, order.add)
	}
	if err == nil {
		err = cluster.OnRoot(comm, func() error { return order.finish(l) })
	}
	// A matrix whose first column is empty, written from 0, looks as if it counted from 1.
	if seen := &order.seen; s.FirstUnused && s.Schema.FirstIndex == 1 && in.GuessesFirstIndex() && seen.HasIndex0 &&
		int(seen.End) < s.Schema.Features {
		l.caution("%s: the file is taken to count from 1, but it has the model's first feature, which training never saw, and lacks "+
			"its last; if it counts from 0, as scikit-learn writes it, give --first-index 0", in.Name())
	}
	s.Cautions = l.cautions
	return l.notes, err
}

// parse emits this rank's pieces in order, up to the first with a fault. Pieces are handed out
// in order but finish in any, so the threads take a few each and then sort them.
func (s *Stream[B]) parse(l *reader, in *input, kept [][]int, emit func(*streamPiece[B]) error) error {
	const piecesAThread = 8
	pieces := in.Read(l.comm.Rank(), l.comm.Size())
	defer pieces.Close()
	threads := make([]*streamThread[B], l.threads)
	for i := range threads {
		threads[i] = &streamThread[B]{in: in, conformer: in.Conformer(s.Schema), kept: kept, add: s.NewAdder()}
	}
	for {
		wave := make([]*streamPiece[B], piecesAThread*l.threads)
		var taken atomic.Int64
		cluster.OnThreads(l.threads, func(thread int) {
			for i := int(taken.Add(1)) - 1; i < len(wave); i = int(taken.Add(1)) - 1 {
				wave[i] = threads[thread].next(pieces)
			}
		})
		wave = slices.DeleteFunc(wave, func(p *streamPiece[B]) bool { return p == nil })
		if len(wave) == 0 {
			return nil
		}
		slices.SortFunc(wave, func(a, b *streamPiece[B]) int { return a.Span.Compare(b.Span) })
		for _, p := range wave {
			if err := emit(p); err != nil || p.Fault != "" {
				return err
			}
		}
	}
}

// streamThread parses pieces on one thread.
type streamThread[B any] struct {
	in        *input
	conformer *schema.Conformer
	kept      [][]int // for each file
	add       func(*B, *StreamRow)

	scratch source.Scratch
	row     StreamRow
	runs    []streamRun[B]
}

// next returns nil after the last piece.
func (t *streamThread[B]) next(pieces source.Reader) *streamPiece[B] {
	t.runs = nil
	at, err := pieces.Next(&t.scratch, t.take)
	if errors.Is(err, io.EOF) {
		return nil
	}
	p := &streamPiece[B]{Span: at, Runs: t.runs}
	if onLine, ok := errors.AsType[*source.LineError](err); ok {
		p.Fault, p.Line = onLine.Cause.Error(), onLine.Line
	} else if err != nil {
		p.Fault = err.Error()
	}
	return p
}

func (t *streamThread[B]) take(r *raw.Record) error {
	row := &t.row
	// An empty row has no label, and so needs no weight.
	if err := t.in.Decode(r, &row.Row); err != nil && !r.Empty {
		return err
	}
	dropped, err := t.conformer.ForScoring(&row.Row)
	if err != nil {
		return err
	}
	if len(t.runs) == 0 || t.runs[len(t.runs)-1].Empty != r.Empty {
		t.runs = append(t.runs, streamRun[B]{Empty: r.Empty, Line: r.Line})
	}
	run := &t.runs[len(t.runs)-1]
	run.Seen.Beyond += int64(dropped)
	run.Seen.addRow(&row.Row, 0)
	row.Known = false
	if row.HasLabel {
		if row.Target, err = t.conformer.Target(row.Label); err != nil {
			run.UnknownLabels.add(&row.Row, 0)
		}
		row.Known = err == nil && row.Weight >= 0
	}
	row.Kept = row.Kept[:0]
	for _, k := range t.kept[r.File] {
		row.Kept = append(row.Kept, r.Cells.At(k))
	}
	t.add(&run.Batch, row)
	return nil
}

// streamOrder takes all pieces in order. It holds back empty rows until a row with
// cells follows in the same file, since those at a file's end are padding.
type streamOrder[B any] struct {
	in   *input
	take func(*B) error

	file          int
	lines         int64 // of the file so far
	held          []streamRun[B]
	seen          rowCounts
	unknownLabels occurrence
}

func (o *streamOrder[B]) add(p *streamPiece[B]) error {
	if p.Span.File != o.file {
		o.endFile()
		o.file = p.Span.File
	}
	for _, run := range p.Runs {
		run.Line += o.lines
		o.held = append(o.held, run)
		if !run.Empty {
			if err := o.release(); err != nil {
				return err
			}
		}
	}
	name := o.in.Files[o.file].Name
	switch {
	case p.Line > 0:
		return fault.Input("%s:%d: %s", name, o.lines+p.Line, p.Fault)
	case p.Fault != "":
		return source.Unreadable(name, errors.New(p.Fault))
	}
	o.lines += p.Span.Lines
	o.seen.Skipped.Add(p.Span.Skipped)
	return nil
}

func (o *streamOrder[B]) release() error {
	for i := range o.held {
		run := &o.held[i]
		if run.Empty {
			if c := o.in.Stated().Table.Find(schema.RoleOffset, schema.RoleExposure); c != nil {
				return fault.Input("%s:%d: the row is empty, and the model needs the column %q; fill it in, or remove the row",
					o.in.Files[o.file].Name, run.Line, c.Name)
			}
		}
		o.seen.merge(run.Seen)
		if o.unknownLabels.Count == 0 {
			o.unknownLabels.Label = run.UnknownLabels.Label
		}
		o.unknownLabels.Count += run.UnknownLabels.Count
		if err := o.take(&run.Batch); err != nil {
			return err
		}
	}
	o.held = o.held[:0]
	return nil
}

func (o *streamOrder[B]) endFile() {
	for _, run := range o.held {
		o.seen.Skipped.Empty += run.Seen.Rows
	}
	o.held, o.lines = nil, 0
}

func (o *streamOrder[B]) finish(l *reader) error {
	o.endFile()
	if o.seen.Rows == 0 {
		return fault.Input("%s: there are no rows of data", o.in.Name())
	}
	if o.unknownLabels.Count > 0 {
		l.note("%s: %d row(s) have a label that the model does not know, such as %s, and are left out of the figures",
			o.in.Name(), o.unknownLabels.Count, o.unknownLabels.Label.Quoted())
	}
	l.noteCounts(o.in, &o.seen)
	return nil
}
