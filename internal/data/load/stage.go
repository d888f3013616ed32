package load

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/kernels/simd"
)

// stageOptions says what is done to rows before they are staged.
type stageOptions struct {
	// With a known schema, features count from 0 and labels are targets from the
	// start. Otherwise both stay as the file has them until [loader.conform].
	known *schema.Schema
	// fixedWidth drops the features that the known schema lacks.
	fixedWidth bool
	transform  *Transform
	// newSink, if set, gives each piece a sink that takes its rows, and none is staged.
	newSink func(thread int) Sink
}

// decodeError marks a fault in a row that other roles for the columns might mend.
type decodeError struct{ error }

func (e decodeError) Unwrap() error { return e.error }

// stage holds the rows that this rank has parsed, and what all ranks have seen.
type stage struct {
	*input
	pieces []*piece    // this rank's, in order
	spans  []pieceSize // every rank's, in order
	// held is the memory that this rank's pieces take.
	held int64
	rowCounts
}

// pieceSize is what other ranks need to know of a piece.
type pieceSize struct {
	Span source.Span
	Rows int64
}

// piece holds the rows of one piece of the input.
type piece struct {
	pieceSize
	firstRow int64
	extents  []extent
	// A spilled piece has no extents. While it is being dealt, its rows are in loaded.
	spilled *spilledPiece
	loaded  *[]byte
	// names are the text labels of the thread that staged it; see [labelNames].
	names *labelNames
	sink  Sink
}

// each visits the rows, with their numbers among all rows.
func (p *piece) each(visit func(row int64, r packedRow)) {
	const prefetchBytes = 2048
	row := p.firstRow
	walk := func(data []byte) {
		for ; len(data) > 0; row++ {
			r := packedAt(data)
			size := headerBytes + len(r.body)
			// A row's place follows from the header before it, so unaided each would wait for memory.
			if ahead := min(size, prefetchBytes); len(data) > prefetchBytes+size {
				simd.Prefetch(&data[prefetchBytes+size-ahead], ahead)
			}
			data = data[size:]
			visit(row, r)
		}
	}
	if p.loaded != nil {
		walk(*p.loaded)
	} else if p.spilled != nil {
		p.spilled.visit(walk)
	}
	for _, e := range p.extents {
		walk(e.slab.Data[e.from:e.to])
	}
}

// load keeps the rows that each visits in memory until the piece is released.
func (p *piece) load() {
	if p.spilled != nil {
		p.loaded = p.spilled.read()
	}
}

func (p *piece) release() {
	for _, e := range p.extents {
		e.slab.drop()
	}
	if p.loaded != nil {
		pieceBuffers.Put(p.loaded)
	}
	p.extents, p.spilled, p.loaded = nil, nil, nil
}

func (s *stage) each(visit func(row int64, r packedRow)) {
	for _, p := range s.pieces {
		p.each(visit)
	}
}

func (s *stage) release() {
	if s != nil {
		for _, p := range s.pieces {
			p.release()
		}
	}
}

// position is a line of the input. Its true number is known only once all the
// pieces before it have been counted.
type position struct {
	Span source.Span
	Line int64 // within the piece, from 1; 0 for none in particular
}

func (p position) before(q position) bool {
	order := p.Span.Compare(q.Span)
	return order < 0 || order == 0 && p.Line < q.Line
}

// locate writes a position as file:line.
func (s *stage) locate(at position) string {
	name, line := s.Files[at.Span.File].Name, at.Line
	if line == 0 {
		return name
	}
	for _, t := range s.spans {
		if t.Span.File == at.Span.File && t.Span.Offset < at.Span.Offset {
			line += t.Span.Lines
		}
	}
	return fmt.Sprintf("%s:%d", name, line)
}

// passResult is what a thread or a rank has to tell after a pass.
type passResult struct {
	Pieces []pieceSize
	Counts rowCounts
	// Fault is the first thing that went wrong, if any.
	Fault   string
	FaultAt position
	// Decoding says that the fault is a [decodeError].
	Decoding bool
	// FarIndex says that some fault, first or not, is [schema.ErrFarIndex].
	FarIndex bool
}

func (r *passResult) merge(other passResult) {
	r.Pieces = append(r.Pieces, other.Pieces...)
	r.Counts.merge(other.Counts)
	r.FarIndex = r.FarIndex || other.FarIndex
	if other.Fault != "" && (r.Fault == "" || other.FaultAt.before(r.FaultAt)) {
		r.Fault, r.FaultAt, r.Decoding = other.Fault, other.FaultAt, other.Decoding
	}
}

// stage parses this rank's share of the input. If any rank meets a fault, all
// return the one that comes first in the files.
func (l *loader) stage(in *input, how stageOptions) (*stage, error) {
	l.dropStaged() // any earlier stage has been released
	pieces := in.Read(l.comm.Rank(), l.comm.Size())
	defer pieces.Close()
	stagers := make([]*stager, l.Threads)
	var failed atomic.Bool
	var held atomic.Int64
	cluster.OnThreads(l.Threads, func(thread int) {
		s := l.newStager(in, how, &held)
		stagers[thread], s.thread = s, thread
		defer s.finish()
		for !failed.Load() {
			err := s.stagePiece(pieces)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				failed.Store(true)
			}
		}
	})

	staged := &stage{input: in, held: held.Load()}
	var mine, all passResult
	for _, s := range stagers {
		staged.pieces = append(staged.pieces, s.pieces...)
		mine.merge(s.passResult)
	}
	for _, r := range cluster.Gather(l.comm, mine) {
		all.merge(r)
	}
	staged.rowCounts, staged.spans = all.Counts, all.Pieces
	staged.number()
	if err := staged.check(all); err != nil {
		staged.release()
		return nil, err
	}
	return staged, nil
}

// number puts the pieces in order, and gives each the number of its first row.
func (s *stage) number() {
	slices.SortFunc(s.spans, func(a, b pieceSize) int { return a.Span.Compare(b.Span) })
	slices.SortFunc(s.pieces, func(a, b *piece) int { return a.Span.Compare(b.Span) })
	mine, row := s.pieces, int64(0)
	for _, t := range s.spans {
		if len(mine) > 0 && mine[0].Span == t.Span {
			mine[0].firstRow, mine = row, mine[1:]
		}
		row += t.Rows
	}
}

func (s *stage) check(all passResult) error {
	switch {
	case all.FarIndex:
		return schema.ErrFarIndex
	case all.Decoding:
		return decodeError{fault.Input("%s: %s", s.locate(all.FaultAt), all.Fault)}
	case all.Fault != "":
		return fault.Input("%s: %s", s.locate(all.FaultAt), all.Fault)
	case s.Rows == 0 && s.Blank > 0:
		return fault.Input("%s: no row has a label%s%s", s.Name(), s.LabelAdvice(), s.gapAdvice())
	case s.Rows == 0:
		return fault.Input("%s: there are no rows of data", s.Name())
	case s.Weighted.Count > 0 && s.Weighted.Count < s.Rows:
		odd, has, lack := s.Weighted.First, "has", "do not"
		if s.Weighted.Count > s.Rows/2 {
			odd, has, lack = s.Unweighted.First, "lacks", "have one"
		}
		return fault.Input("%s: this row %s a weight (label:weight) and most %s; is a label missing? Give every row a weight, or none",
			s.locate(odd), has, lack)
	}
	return nil
}

// conform rewrites rows that were staged before their schema was known: features then
// count from 0, and labels are targets.
func (l *loader) conform(staged *stage, s *schema.Schema) {
	conformer, firstIndex := staged.Conformer(s), uint32(0)
	if staged.OwnIndices() {
		firstIndex = uint32(s.FirstIndex)
	}
	cluster.ForEach(len(staged.pieces), l.Threads, func(i int) {
		p := staged.pieces[i]
		p.each(func(_ int64, r packedRow) {
			r.renumber(firstIndex)
			r.label, _ = conformer.Target(p.names.label(r.header)) // the schema came from these labels
			r.name = 0
		})
	})
}
