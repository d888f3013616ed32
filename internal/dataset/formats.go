package dataset

import (
	"cmp"
	"fmt"
)

// Row is one row as a file gives it. A reader reuses it and its slices.
type Row struct {
	Label    Label
	HasLabel bool
	Weight   float64
	// Index rises strictly. Zeros are left out.
	Index  []uint32
	Values []float64

	line int64 // within its piece, from 1
	// weighted says that the line starts with label:weight, which an index:value
	// without a label also looks like.
	weighted bool
	// The span of indices that the row names, zeros included; end is 0 for none.
	lowest, end uint32
}

// A format reads one kind of file.
type format interface {
	// read starts a pass over a rank's share of the input.
	read(rank, ranks int) reader
	// describe adds what the format knows to the schema of the training data. It
	// returns false if the indices are the file's own, and may count from 0 or 1;
	// otherwise they count from 0.
	describe(schema *Schema) bool
}

// A reader hands out a rank's pieces of the input, in order, to any number of threads.
type reader interface {
	// next parses one piece and passes its rows to emit. After the last it returns
	// io.EOF. A fault in the text, or an error from emit, comes back as a *lineError.
	next(scratch *scratch, emit func(*Row) error) (span, error)
	close()
}

// chooseFormat looks at the files. All ranks call it together, and agree.
func (l *loader) chooseFormat(files []file, _ *Schema) (format, error) {
	return libsvm{files}, nil
}

// scratch is one thread's reusable memory.
type scratch struct {
	text []byte
	row  Row
}

// span identifies a piece of the input. Pieces sort into the order of the rows.
type span struct {
	File   int
	Offset int64
	// Lines is the number of lines that start in the piece.
	Lines int64
}

func (s span) compare(t span) int {
	return cmp.Or(cmp.Compare(s.File, t.File), cmp.Compare(s.Offset, t.Offset))
}

// lineError is a fault on a line that is counted from the start of its piece.
type lineError struct {
	line  int64
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }
