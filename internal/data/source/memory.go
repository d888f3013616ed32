package source

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"

	"localsgd/collective"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// Rows are one rank's rows in memory, which are only read. The data set is the rows of
// all ranks in rank order, and a rank may have none. Messages count its rows from 1.
type Rows struct {
	Features int
	// Values holds dense rows one after another, or the non-zeros of sparse ones.
	Values []float64
	// Sparse row i is Values[Offsets[i]:Offsets[i+1]], at the same Indices, which count
	// from 0. Both are nil for dense rows.
	Indices []int32
	Offsets []int64
	// Labels has one for each row, and so has Weights unless it is empty.
	Labels, Weights []float64
}

func (r *Rows) sparse() bool { return r.Offsets != nil || r.Indices != nil }

// check looks at the lengths. The numbers are checked as they are read.
func (r *Rows) check() error {
	rows := len(r.Labels)
	switch {
	case len(r.Weights) > 0 && len(r.Weights) != rows:
		return fmt.Errorf("there are %d weights and %d labels; give a weight for each row, or none", len(r.Weights), rows)
	case rows == 0 && len(r.Values) == 0 && len(r.Indices) == 0 && len(r.Offsets) <= 1:
		return nil
	case r.Features < 1 || r.Features >= raw.MaxFeatures:
		return fmt.Errorf("there are %d features, and the limits are 1 and %d", r.Features, raw.MaxFeatures-1)
	case !r.sparse() && len(r.Values) != rows*r.Features:
		return fmt.Errorf("there are %d labels and %d features, so dense rows need %d values, not %d",
			rows, r.Features, rows*r.Features, len(r.Values))
	case !r.sparse():
		return nil
	case len(r.Offsets) != rows+1 || len(r.Indices) != len(r.Values):
		return fmt.Errorf("there are %d labels and %d values, so sparse rows need %d offsets and %d indices, not %d and %d",
			rows, len(r.Values), rows+1, len(r.Values), len(r.Offsets), len(r.Indices))
	case r.Offsets[0] != 0 || r.Offsets[rows] != int64(len(r.Values)) || !slices.IsSorted(r.Offsets):
		return fmt.Errorf("the offsets must start at 0, never fall, and end at the number of values, %d", len(r.Values))
	}
	return nil
}

// start is where row i's values start.
func (r *Rows) start(i int) int {
	if r.sparse() {
		return int(r.Offsets[i])
	}
	return i * r.Features
}

// inMemory is the format of [Rows].
type inMemory struct {
	rows     *Rows
	matrix   raw.Matrix // of all ranks
	firstRow int64      // of this rank, among all
}

const memoryName = "rows in memory"

// OpenRows is [Open] for this rank's rows, which may be nil.
func OpenRows(comm collective.Comm, rows *Rows) (*Input, error) {
	f, whole := &inMemory{rows: cmp.Or(rows, &Rows{})}, File{Name: memoryName}
	err := f.rows.check()
	if err != nil {
		err = fault.Input("%s, on rank %d: %w", memoryName, comm.Rank(), err)
	}
	if err := cluster.Agree(comm, err); err != nil {
		return nil, err
	}
	type shape struct {
		Rows, Values, Features int
		Weighted, Dense        bool
	}
	var first shape
	mine := shape{len(f.rows.Labels), len(f.rows.Values), f.rows.Features, len(f.rows.Weights) > 0, !f.rows.sparse()}
	for rank, s := range cluster.Gather(comm, mine) {
		if first.Rows == 0 {
			first = s
		}
		switch {
		case s.Rows == 0:
		case s.Features != first.Features:
			return nil, fault.Input("%s: rank %d has %d features and an earlier rank has %d; give all the same number",
				memoryName, rank, s.Features, first.Features)
		case s.Weighted != first.Weighted:
			return nil, fault.Input("%s: only some ranks have weights; give them on every rank that has rows, or on none", memoryName)
		case rank < comm.Rank():
			f.firstRow += int64(s.Rows)
		}
		f.matrix.Dense = f.matrix.Dense || s.Rows > 0 && s.Dense
		whole.Size += 8 * int64(s.Values+s.Rows)
	}
	f.matrix.Features, f.matrix.Labelled = first.Features, true
	return &Input{Files: []File{whole}, format: f}, nil
}

func (f *inMemory) headers() []raw.Header {
	return []raw.Header{{Name: memoryName, Matrix: &f.matrix}}
}

func (f *inMemory) read(int, int) Reader { return &memoryReader{inMemory: f} }

type memoryReader struct {
	*inMemory
	lock sync.Mutex
	done int // rows
}

func (r *memoryReader) Close() {}

// claim takes rows of about pieceBytes.
func (r *memoryReader) claim() (first, end int) {
	r.lock.Lock()
	defer r.lock.Unlock()
	first = r.done
	for size := 0; r.done < len(r.rows.Labels) && int64(size) < PieceBytes; r.done++ {
		size += 8 * (1 + r.rows.start(r.done+1) - r.rows.start(r.done))
	}
	return first, r.done
}

func (r *memoryReader) Next(scratch *Scratch, visit Visitor) (Span, error) {
	first, end := r.claim()
	at := Span{Offset: r.firstRow + int64(first), Lines: int64(end - first)}
	if first == end {
		return at, io.EOF
	}
	return at, visitRows(at, &scratch.record, func(record *raw.Record, i int) error { return r.rows.fill(&record.Row, first+i) }, visit)
}

func (r *Rows) fill(row *raw.Row, i int) error {
	row.Reset()
	row.Label.Number, row.HasLabel = r.Labels[i], true
	if len(r.Weights) > 0 {
		row.Weight = r.Weights[i]
	}
	from, to := r.start(i), r.start(i+1)
	if !r.sparse() {
		row.SetDense(r.Values[from:to], 1, r.Features, 0)
	} else if err := setSparse(row, r.Indices[from:to], r.Values[from:to], r.Features, 0, false); err != nil {
		return err
	}
	return row.CheckFinite()
}
