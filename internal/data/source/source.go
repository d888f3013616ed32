// Package source turns bytes into records: it finds the files, tells their format, and
// shares them out among ranks and threads in pieces.
//
// It knows nothing of features or labels, which are the job of package schema. To add a
// format, write a [format] and its [Reader], and have openFormat choose it. The parsers are
// the pure Go packages below this one, so that a program that only scores needs no MPI.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"localsgd/collective"
	"localsgd/internal/data/source/arrow"
	"localsgd/internal/data/source/csv"
	"localsgd/internal/data/source/parquet"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
)

// Input is a list of files of one format, or rows in memory.
type Input struct {
	Files  []File
	format format
	// Skipped counts the lines that [Input.Each] has passed over.
	Skipped raw.Skipped
}

// Open finds the files. All ranks call it together, and get the same error.
func Open(comm collective.Comm, threads int, paths []string, hints raw.Hints) (*Input, error) {
	files, err := findFiles(comm, paths, hints.Encoding)
	in := &Input{Files: files}
	if err == nil {
		in.format, err = openFormat(comm, threads, files, hints)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// Name is what messages call the whole input.
func (in *Input) Name() string {
	if len(in.Files) > 1 {
		return fmt.Sprintf("%s and %d more file(s)", in.Files[0].Name, len(in.Files)-1)
	}
	return in.Files[0].Name
}

// Headers says what each file holds.
func (in *Input) Headers() []raw.Header { return in.format.headers() }

// Read starts a pass over a rank's share of the input.
func (in *Input) Read(rank, ranks int) Reader {
	return unchangedReader{in.format.read(rank, ranks), in.Files}
}

// Described lists the files that this rank opened for all the others.
func (in *Input) Described(comm collective.Comm) (files []int) {
	for i := range in.Files {
		if describer(comm, i, len(in.Files)) == comm.Rank() {
			files = append(files, i)
		}
	}
	return files
}

// Sample visits some of a file's first records, in any order, and reports whether it could.
func (in *Input) Sample(file int, visit Visitor) bool {
	f, ok := in.format.(sampler)
	return ok && f.sample(file, visit)
}

// Each visits all the records, in order, on one thread of one process.
func (in *Input) Each(visit Visitor) error {
	pieces := in.Read(0, 1)
	defer pieces.Close()
	var scratch Scratch
	for lines := make([]int64, len(in.Files)); ; {
		at, err := pieces.Next(&scratch, visit)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if onLine, ok := errors.AsType[*LineError](err); ok {
			return fault.Input("%s:%d: %w", in.Files[at.File].Name, lines[at.File]+onLine.Line, onLine.Cause)
		} else if err != nil {
			return Unreadable(in.Files[at.File].Name, err)
		}
		lines[at.File] += at.Lines
		in.Skipped.Add(at.Skipped)
	}
}

// Close removes the copies of pipes.
func (in *Input) Close() {
	for _, f := range in.Files {
		if f.here != nil && f.here.copy != nil {
			_ = f.here.copy.Close() // it has no name, and goes with its contents
		}
	}
}

// A Reader hands out a rank's pieces of the input, in order, to any number of threads.
type Reader interface {
	// Next parses one piece and visits its records. After the last it returns io.EOF.
	// A fault in the text, or an error from visit, comes back as a [*LineError].
	Next(scratch *Scratch, visit Visitor) (Span, error)
	Close()
}

// Visitor takes a record, which is valid only during the call.
type Visitor = func(*raw.Record) error

// Scratch is one thread's reusable memory.
type Scratch struct {
	// TakesStored says that the visitor can take [raw.Record.Stored] in place of a row's values.
	TakesStored bool
	// Batches, if set, takes a table's rows in place of the visitor. A batch is valid only during
	// the call, and a fault in a row must be returned as a [*LineError].
	Batches func(*raw.Batch) error
	// Unparsed says that Batches can do with [raw.Values.Parse] in place of numbers.
	Unparsed bool

	record raw.Record
	// unbatched is a row of a batch.
	unbatched raw.Record
	grid      csv.Grid
	text      []byte
	block     block
	batch     raw.Batch
	parquet   parquet.Batch
	arrow     arrow.Batch
}

// Pass gives a batch to Batches, or else its rows to visit.
func (s *Scratch) Pass(b *raw.Batch, visit Visitor) error {
	if s.Batches != nil {
		return s.Batches(b)
	}
	if err := b.Each(&s.unbatched, visit); err != nil {
		return &LineError{s.unbatched.Line, err}
	}
	return nil
}

// Span identifies a piece of the input.
type Span struct {
	File   int
	Offset int64
	// Lines is the number of lines that start in the piece.
	Lines int64
	// Skipped counts those that hold no record.
	Skipped raw.Skipped
}

// Compare sorts pieces into the order of the rows.
func (s Span) Compare(t Span) int {
	return cmp.Or(cmp.Compare(s.File, t.File), cmp.Compare(s.Offset, t.Offset))
}

// LineError is a fault on a line that is counted from the start of its piece.
type LineError struct {
	Line  int64
	Cause error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }
