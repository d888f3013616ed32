package load

import (
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/memory"
	"localsgd/kernels/rows/spill"
)

// stager stages rows on one thread.
type stager struct {
	*loader
	thread    int
	in        *input
	how       stageOptions
	conformer *schema.Conformer // if the schema is known
	passResult
	pieces []*packed.Piece
	sinks  map[*packed.Piece]Sink

	scratch source.Scratch
	batches batchStager
	row     schema.Row
	spare   raw.Row // for transformed rows
	names   packed.LabelNames
	piece   *packed.Piece
	sink    Sink      // the current piece's, or nil
	seen    rowCounts // in the current piece
	slab    *packed.Slab
	held    *atomic.Int64 // bytes that all of this rank's threads have staged
	// overflow collects the current piece's rows if they are to go to this file, and not to slabs.
	file     *spill.File
	overflow []byte
}

func (l *loader) newStager(in *input, how stageOptions, held *atomic.Int64) *stager {
	s := &stager{loader: l, in: in, how: how, held: held, sinks: map[*packed.Piece]Sink{}}
	if how.known != nil {
		s.conformer = in.Conformer(how.known)
	}
	s.takeBatches()
	return s
}

// stagePiece stages the reader's next piece, and keeps any fault in the result.
func (s *stager) stagePiece(pieces source.Reader) error {
	s.piece, s.seen = &packed.Piece{Names: &s.names}, rowCounts{}
	if s.how.newSink != nil {
		s.sink = s.how.newSink(s.thread)
		s.sinks[s.piece] = s.sink
	}
	if s.file == nil && float64(s.held.Load()) > s.Memory.Bytes*s.spillShare() {
		s.file, _ = s.disk.stagedFile() // without one, the rows may still fit
	}
	s.scratch.TakesStored = s.takesStored() && s.sink == nil
	at, err := pieces.Next(&s.scratch, s.take)
	if errors.Is(err, io.EOF) {
		return err
	}
	if s.file != nil && err == nil {
		err = s.spillPiece()
	}
	s.seen.place(at)
	s.piece.Span, s.piece.Rows = at, s.seen.Rows
	s.pieces = append(s.pieces, s.piece)
	done := passResult{Pieces: []pieceSize{{at, s.seen.Rows}}, Counts: s.seen, FaultAt: position{Span: at}}
	if onLine, ok := errors.AsType[*source.LineError](err); ok {
		done.Fault, done.FaultAt.Line = onLine.Cause.Error(), onLine.Line
		_, done.Decoding = errors.AsType[decodeError](onLine.Cause)
		done.FarIndex = errors.Is(onLine.Cause, schema.ErrFarIndex)
	} else if err != nil {
		done.Fault = err.Error()
	}
	s.merge(done)
	return err
}

func (s *stager) take(r *raw.Record) error {
	if err := s.in.Decode(r, &s.row); err != nil {
		return decodeError{err}
	}
	return s.keep(r)
}

// keep stages the row that a record has been decoded to.
func (s *stager) keep(r *raw.Record) error {
	row := &s.row
	if row.Blank {
		s.seen.addBlank(row)
		return nil
	}
	if row.Missing > 0 && s.Columns.CompleteRows && !s.how.fixedWidth {
		s.seen.Incomplete++
		return nil
	}
	if err := row.CheckForTraining(); err != nil {
		return decodeError{s.in.NameColumn(err)}
	}
	if s.Columns.Time != "" && !s.how.fixedWidth {
		s.piece.Times = append(s.piece.Times, row.Time)
	}
	if s.KeepGroups && !s.how.fixedWidth {
		s.piece.Groups = append(s.piece.Groups, row.Group)
	}
	h := packed.Header{Weight: row.Weight, HasOffset: row.Offset != 0, Worker: uint32(r.Line), Position: s.plan.GroupKey(row.Group)}
	if h.HasOffset {
		if err := s.Response.CheckOffset(row.Offset); err != nil {
			return err
		}
	}
	if s.Response.Range != "" && !s.Response.Range.Holds(row.Label.Number) {
		s.seen.OutOfRange.add(row, r.Line)
	}
	if err := s.setLabel(&h, row, r.File); err != nil {
		return err
	}
	if s.how.fixedWidth {
		s.seen.Beyond += int64(s.conformer.Trim(row))
	}
	if s.conformer != nil { // otherwise they are rare ids, left out on request
		s.seen.Beyond += int64(row.Beyond)
	}
	s.seen.addRow(row, r.Line)
	if s.sink != nil {
		s.sink.Add(row, h.Label)
		return nil
	}
	if r.Stored != nil {
		return s.packStored(&h, r.Stored, row.Lowest)
	}
	index, values := row.Index, row.Values
	if s.how.transform != nil {
		index, values = s.how.transform.ApplySparse(index, values, &s.spare)
	}
	h.Shape(index, int(s.Precision))
	h.Narrow(index, values)
	room, err := s.room(h.Size())
	if err == nil {
		if stored := packed.Put(room, &h, index, values); h.HasOffset {
			*stored.Offset() = row.Offset
		}
	}
	return err
}

// setLabel stores the label. With a known schema it renumbers the features too.
func (s *stager) setLabel(h *packed.Header, row *schema.Row, file int) (err error) {
	if s.conformer == nil {
		s.Counts.addLabel(row.Label, 1<<(file%labelledFiles))
		return s.names.Set(h, row.Label)
	}
	if err := s.conformer.Renumber(row); err != nil {
		return err
	}
	h.Label, err = s.conformer.Target(row.Label)
	return err
}

// room extends the current piece by n zeroed bytes.
func (s *stager) room(n int) ([]byte, error) {
	if s.file != nil {
		s.overflow = append(s.overflow, make([]byte, n)...)
		return s.overflow[len(s.overflow)-n:], nil
	}
	if s.slab == nil || n > s.slab.Free() {
		// Slabs start small, for small files, and grow so that a large one needs few.
		const smallest, largest = 64 << 10, 8 << 20
		size := max(n, smallest)
		if s.slab != nil {
			size = max(n, min(8*len(s.slab.Data), largest))
		}
		if held := s.held.Add(int64(size)); float64(held) > s.Memory.Bytes*stagedShare {
			if _, obstacle := s.disk.stagedFile(); obstacle != nil {
				return nil, s.tooLarge(held, obstacle)
			}
		}
		s.finish()
		s.slab = packed.NewSlab(size)
	}
	return s.piece.Extend(s.slab, n), nil
}

// stagedShare of a rank's memory may hold rows; the rest is for buffers and models.
const stagedShare = 0.8

// spillShare is the part of a rank's memory past which pieces go to a file.
func (l *loader) spillShare() float64 {
	if l.Memory.Addresses { // the shards need their addresses before the slabs give any back
		return 0.1
	}
	return 0.6
}

func (s *stager) spillPiece() error {
	offset := s.piece.Spill(s.file, s.overflow)
	s.overflow = s.overflow[:0]
	if err := s.file.Err(); err != nil {
		return s.tooLarge(s.held.Load()+offset, s.disk.cannotSpill(err))
	}
	return nil
}

// tooLarge projects the whole input's size from the part that has been read.
func (s *stager) tooLarge(staged int64, obstacle error) error {
	problem := fmt.Sprintf("not enough memory: the rows up to here take %s on this rank, %s leaves it %s, and %v",
		memory.Format(float64(staged)), s.Memory.Source, memory.Format(s.Memory.Bytes), obstacle)
	var total int64
	for _, f := range s.in.Files {
		total += f.Size
		if f.Stream {
			return fmt.Errorf("%s. Give --spill a directory with room for the rows twice, or use more than %d rank(s) with that much "+
				"memory each", problem, s.comm.Size())
		}
	}
	all := float64(staged) * max(1, float64(total)/float64(int64(len(s.pieces)*s.Threads+1)*source.PieceBytes))
	return fmt.Errorf("%s. About %.0f ranks with that much memory each would fit, or --spill with a directory that has %s free",
		problem, max(float64(s.comm.Size()+1), math.Ceil(1.1*all/max(1, s.Memory.Bytes*stagedShare))), memory.Format(2.2*all))
}

// finish lets go of the slab that was being filled.
func (s *stager) finish() {
	if s.slab != nil {
		s.slab.Drop()
	}
}
