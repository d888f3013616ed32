package source

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sync"

	"localsgd/internal/data/npz"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows/spill"
)

// arraysReader reads a rank's rows, which are one stretch of each of a few files.
// Threads take turns to fetch a block of them, and decode their blocks side by side.
type arraysReader struct {
	files []File
	lock  sync.Mutex
	tasks []cutTask // from and to count rows

	*matrix // of tasks[0]
	// readers are the threads that have yet to read their blocks from it.
	readers sync.WaitGroup
	// ahead holds the entries of indptr that have been read, from that of tasks[0].from on.
	ahead []float64
	// columns holds this rank's part of a compressed array in Fortran order, which
	// could not otherwise be read by rows.
	columns            *os.File
	firstRow, heldRows int64
	transposed         *transposed
}

// block is some rows as the file stores them, and then as numbers.
type block struct {
	from                                       *matrix
	rows                                       int
	rawValues, rawIndices, rawLabels, rawOther []byte
	values, indices, labels, weights, starts   []float64
	// stored has all the rows' values as the file does, and row those of one.
	stored, row raw.Stored
	narrowed    []uint32
	// later has the reads that need not wait for their turn.
	later []laterRead
}

func (f *arrays) read(rank, ranks int) Reader {
	return &arraysReader{files: f.files, tasks: shareRows(f.rows, rank, ranks)}
}

// shareRows gives a rank its stretch of the files' rows.
func shareRows(rowsOfFile []int64, rank, ranks int) (tasks []cutTask) {
	var total int64
	for _, rows := range rowsOfFile {
		total += rows
	}
	first, end := cluster.Share(total, rank, ranks)
	for i, rows := range rowsOfFile {
		if from, to := max(first, 0), min(end, rows); from < to {
			tasks = append(tasks, cutTask{file: i, from: from, to: to})
		}
		first, end = first-rows, end-rows
	}
	return tasks
}

func (r *arraysReader) Close() {
	r.readers.Wait()
	if r.matrix != nil {
		r.archive.Close()
	}
	if r.columns != nil {
		_ = r.columns.Close() // it has no name left
	}
	r.matrix, r.ahead, r.columns, r.transposed = nil, nil, nil, nil
}

func (r *arraysReader) Next(scratch *Scratch, visit Visitor) (Span, error) {
	b := &scratch.block
	at, err := r.claim(b)
	if err == nil {
		err = b.readRest()
		r.readers.Done()
	}
	if err != nil {
		return at, err
	}
	b.decodeLabels()
	if scratch.TakesStored && b.decodeStored() {
		return at, visitRows(at, &scratch.record, b.fillStored, visit)
	}
	b.decode()
	return at, visitRows(at, &scratch.record, b.fill, visit)
}

// visitRows visits the rows of a piece of a matrix.
func visitRows(at Span, r *raw.Record, fill func(r *raw.Record, i int) error, visit Visitor) error {
	for i := range int(at.Lines) {
		r.File, r.Piece, r.Line = at.File, at.Offset, int64(i+1)
		err := fill(r, i)
		if err == nil {
			err = visit(r)
		}
		if err != nil {
			return &LineError{r.Line, err}
		}
	}
	return nil
}

func (r *arraysReader) claim(b *block) (at Span, err error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if len(r.tasks) == 0 {
		return at, io.EOF
	}
	task := &r.tasks[0]
	at = Span{File: task.file, Offset: task.from}
	if r.matrix == nil {
		r.matrix, err = openMatrix(r.files[task.file])
	}
	if err == nil {
		err = r.fetch(b, task.from, task.to)
	}
	if err != nil {
		r.tasks = nil
		return at, err
	}
	at.Lines = int64(b.rows)
	task.from += at.Lines
	if task.from == task.to {
		err = b.readRest()
		r.Close()
		r.tasks = r.tasks[1:]
	}
	if err == nil {
		r.readers.Add(1)
	}
	return at, err
}

// fetch reads some rows from first on, and none from end on.
func (r *arraysReader) fetch(b *block, first, end int64) (err error) {
	b.from, b.later = r.matrix, b.later[:0]
	const valueBytes = 8
	most := min(end-first, max(1, PieceBytes/valueBytes))
	if r.labels != nil {
		most = min(most, max(1, PieceBytes/int64(r.labels.Size)))
	}
	switch {
	case r.byColumns:
		if r.transposed == nil {
			if r.transposed, err = transpose(r.files[r.tasks[0].file], first, end); err != nil {
				return err
			}
		}
		most = r.transposed.fetch(b, first, most)
	case r.dense == nil:
		most, err = r.fetchSparse(b, first, most)
	case r.dense.Fortran:
		const longer = 8 // each column of a block takes a read of its own
		most = min(most, max(1, longer*PieceBytes/valueBytes/r.features))
		err = r.fetchColumns(b, first, most, end)
	default:
		most = min(most, max(1, PieceBytes/valueBytes/r.features))
		err = b.read(&b.rawValues, r.dense, first*r.features, most*r.features)
	}
	b.rows = int(most)
	if err == nil && r.labels != nil {
		b.rawLabels, err = r.labels.Read(b.rawLabels[:0], first, most)
	}
	if err == nil && r.weights != nil {
		b.rawOther, err = r.weights.Read(b.rawOther[:0], first, most)
	}
	return err
}

// entryBytes is the usual size of a sparse value with its index.
const entryBytes = 12

func (r *arraysReader) fetchSparse(b *block, first, most int64) (rows int64, err error) {
	if have := int64(len(r.ahead)); have < 2 {
		if b.rawOther, err = r.starts.Read(b.rawOther[:0], first+have, most+1-have); err != nil {
			return 0, err
		}
		r.ahead = append(r.ahead, r.starts.Numbers(nil, b.rawOther)...)
	}
	starts := r.ahead
	for rows = 1; rows+1 < int64(len(starts)) && starts[rows+1]-starts[0] < float64(PieceBytes/entryBytes); {
		rows++
	}
	b.starts, r.ahead = append(b.starts[:0], starts[:rows+1]...), starts[rows:]
	from, n := int64(starts[0]), int64(starts[rows]-starts[0])
	switch {
	case !slices.IsSorted(b.starts):
		return 0, errors.New("the array indptr does not rise; the file is damaged")
	case n > maxRowValues:
		return 0, &LineError{1, errLongRow}
	}
	err = b.read(&b.rawValues, r.values, from, n)
	if err == nil {
		err = b.read(&b.rawIndices, r.indices, from, n)
	}
	return rows, err
}

func (r *arraysReader) fetchColumns(b *block, first, rows, end int64) (err error) {
	if r.dense.Compressed() && r.columns == nil {
		if err := r.unpackColumns(first, end); err != nil {
			return err
		}
	}
	size := int64(r.dense.Size)
	b.rawValues = slices.Grow(b.rawValues[:0], int(rows*size*r.features))
	for column := int64(0); column < r.features && err == nil; column++ {
		if r.columns == nil {
			b.rawValues, err = r.dense.Read(b.rawValues, column*r.rows+first, rows)
		} else {
			b.rawValues = b.rawValues[:(column+1)*rows*size]
			_, err = r.columns.ReadAt(b.rawValues[column*rows*size:], (column*r.heldRows+first-r.firstRow)*size)
		}
	}
	return err
}

func (r *arraysReader) unpackColumns(first, end int64) (err error) {
	if r.columns, err = spill.Nameless(""); err != nil {
		return err
	}
	r.firstRow, r.heldRows = first, end-first
	var data []byte
	for column := range r.features {
		for row := first; row < end; row += PieceBytes {
			if data, err = r.dense.Read(data[:0], column*r.rows+row, min(PieceBytes, end-row)); err != nil {
				return err
			}
			if _, err = r.columns.Write(data); err != nil {
				return err
			}
		}
	}
	return nil
}

type laterRead struct {
	to       *[]byte
	array    *npz.Array
	first, n int64
}

// read reads a compressed array at once, since that must be done in order, and leaves any other to readRest.
func (b *block) read(to *[]byte, array *npz.Array, first, n int64) (err error) {
	if array.Compressed() {
		*to, err = array.Read((*to)[:0], first, n)
	} else {
		b.later = append(b.later, laterRead{to, array, first, n})
	}
	return err
}

func (b *block) readRest() (err error) {
	for _, r := range b.later {
		if err == nil {
			*r.to, err = r.array.Read((*r.to)[:0], r.first, r.n)
		}
	}
	b.later = b.later[:0]
	return err
}

func (b *block) decode() {
	m := b.from
	if m.dense != nil {
		b.values = m.dense.Numbers(b.values, b.rawValues)
	} else if !m.byColumns {
		b.values, b.indices = m.values.Numbers(b.values, b.rawValues), m.indices.Numbers(b.indices, b.rawIndices)
	}
}

func (b *block) decodeLabels() {
	m := b.from
	if m.labels != nil && !m.labels.IsText() {
		b.labels = m.labels.Numbers(b.labels, b.rawLabels)
	}
	if m.weights != nil {
		b.weights = m.weights.Numbers(b.weights, b.rawOther)
	}
}

func (b *block) fill(r *raw.Record, i int) error {
	m, row := b.from, &r.Row
	row.Reset()
	offset := m.firstIndex()
	r.Stored = nil
	switch d := int(m.features); {
	case m.dense == nil:
		from, to := int(b.starts[i]-b.starts[0]), int(b.starts[i+1]-b.starts[0])
		if err := setSparse(row, b.indices[from:to], b.values[from:to], d, offset, true); err != nil {
			return err
		}
	case m.dense.Fortran:
		row.SetDense(b.values[i:], b.rows, d, offset)
	default:
		row.SetDense(b.values[i*d:], 1, d, offset)
	}
	return b.fillLabel(r, i)
}

// fillLabel adds the label and weight, and checks the row.
func (b *block) fillLabel(r *raw.Record, i int) error {
	m, row := b.from, &r.Row
	if m.weights != nil {
		row.Weight = b.weights[i]
	}
	if m.labels != nil {
		row.Label, row.HasLabel = b.label(m.labels.Type, i), true
	}
	err := row.CheckFinite()
	r.HasNaN = err != nil && row.OnlyNaN()
	if r.HasNaN {
		return nil
	}
	return err
}

// label reads text that is a number as that number, as the other formats do.
func (b *block) label(t npz.Type, i int) raw.Label {
	if !t.IsText() {
		return raw.Label{Number: b.labels[i]}
	}
	text := t.Text(b.rawLabels[i*t.Size:][:t.Size])
	if number, err := decimal.Parse([]byte(text)); err == nil {
		return raw.Label{Number: number}
	} else if text == "" {
		return raw.Label{Number: math.NaN()}
	}
	return raw.Label{Text: text}
}

// setSparse gives an empty row the entries of a matrix whose column 0 has the index first.
func setSparse[T int32 | float64](row *raw.Row, columns []T, values []float64, features int, first uint32, sumRepeats bool) error {
	rising, last := true, T(-1)
	for _, column := range columns {
		rising, last = rising && column > last, column
		if column < 0 || column >= T(features) {
			return fmt.Errorf("the index %.0f is outside the matrix's %d columns", float64(column), features)
		}
		row.Index = append(row.Index, first+uint32(column))
	}
	row.Values = append(row.Values, values...)
	if !rising && sumRepeats {
		row.SumRepeats()
	}
	err := row.Tidy()
	row.Lowest, row.End = first, first+uint32(features)
	return err
}
