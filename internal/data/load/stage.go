package load

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// stageOptions says what is done to rows before they are staged.
type stageOptions struct {
	// With a known schema, features count from 0 and labels are targets from the
	// start. Otherwise both stay as the file has them until [stage.conform].
	known *schema.Schema
	// fixedWidth drops the features that the known schema lacks.
	fixedWidth bool
	transform  *scale.Transform
	// newSink, if set, gives each piece a sink that takes its rows, and none is staged.
	newSink func(thread int) Sink
}

// decodeError marks a fault in a row that other roles for the columns might mend.
type decodeError struct{ error }

func (e decodeError) Unwrap() error { return e.error }

// stage holds the rows that this rank has parsed, and what all ranks have seen.
type stage struct {
	*input
	packed.Stage
	spans []pieceSize // every rank's, in order
	// sinks have taken the pieces' rows, if the options asked for that.
	sinks map[*packed.Piece]Sink
	rowCounts
}

// pieceSize is what other ranks need to know of a piece.
type pieceSize struct {
	Span source.Span
	Rows int64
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
	l.disk.dropStaged() // any earlier stage has been released
	pieces := l.readRows(in)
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

	staged := &stage{input: in, Stage: packed.Stage{Comm: l.comm, Threads: l.Threads, Bytes: held.Load()}, sinks: map[*packed.Piece]Sink{}}
	staged.Bits = int(l.Precision)
	var mine, all passResult
	for _, s := range stagers {
		staged.Pieces = append(staged.Pieces, s.pieces...)
		maps.Copy(staged.sinks, s.sinks)
		mine.merge(s.passResult)
	}
	for _, r := range cluster.Gather(l.comm, mine) {
		all.merge(r)
	}
	staged.rowCounts, staged.spans, staged.Total = all.Counts, all.Pieces, all.Counts.Rows
	staged.number()
	if err := staged.check(all); err != nil {
		staged.Release()
		return nil, err
	}
	return staged, nil
}

// number puts the pieces in order, and gives each the number of its first row.
func (s *stage) number() {
	slices.SortFunc(s.spans, func(a, b pieceSize) int { return a.Span.Compare(b.Span) })
	slices.SortFunc(s.Pieces, func(a, b *packed.Piece) int { return a.Span.Compare(b.Span) })
	mine, row := s.Pieces, int64(0)
	for _, t := range s.spans {
		if len(mine) > 0 && mine[0].Span == t.Span {
			mine[0].FirstRow, mine = row, mine[1:]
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
	case s.Rows == 0 && s.Incomplete > 0:
		return fault.Input("%s: every row has a missing cell, and standard errors need complete rows; leave out the columns that lack "+
			"most with --ignore, or keep the rows with --mark-missing", s.Name())
	case s.Rows == 0 && s.Blank > 0:
		return fault.Input("%s: no row has a label%s%s", s.Name(), s.LabelAdvice(), s.missingAdvice())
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
func (s *stage) conform(to *schema.Schema) {
	conformer, firstIndex := s.Conformer(to), uint32(0)
	if s.OwnIndices() {
		firstIndex = uint32(to.FirstIndex)
	}
	for _, p := range s.Pieces {
		p.Rewrite = func(r packed.Row) {
			r.Renumber(firstIndex)
			r.Label, _ = conformer.Target(p.Names.Label(r.Header)) // the schema came from these labels
			r.Name = 0
		}
	}
}
