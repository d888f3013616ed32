package source

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"localsgd/collective"
	"localsgd/internal/data/source/arrow"
	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/parquet"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
)

// A decoder holds the rows that a cursor has given it, and a thread's memory for them.
type decoder interface{ Decode(*raw.Batch) error }

// A cursor gives a thread's decoder the next rows, at least one and at most so many.
type cursor func(scratch *Scratch, most int64) (_ decoder, rows int64, err error)

// An opener reads a columnar file's metadata, and returns what makes a cursor at a row.
type opener func(handle *os.File, size int64, hints raw.Hints) (*columnar.Table, func(row int64) cursor, error)

func openParquet(handle *os.File, size int64, hints raw.Hints) (*columnar.Table, func(int64) cursor, error) {
	start := make([]byte, len(parquet.Magic))
	if _, err := handle.ReadAt(start, 0); err != nil || string(start) != parquet.Magic {
		return nil, nil, errors.New("the files must have one format, and it is not Parquet, as the first file is")
	}
	f, err := parquet.Open(handle, size, hints)
	if err != nil {
		return nil, nil, err
	}
	return &f.Table, func(row int64) cursor {
		c := f.From(row)
		return func(scratch *Scratch, most int64) (decoder, int64, error) {
			rows, err := c.Next(&scratch.parquet, most)
			return &scratch.parquet, rows, err
		}
	}, nil
}

func openArrow(handle *os.File, size int64, hints raw.Hints) (*columnar.Table, func(int64) cursor, error) {
	f, err := arrow.Open(handle, size, hints)
	if err != nil {
		return nil, nil, err
	}
	return &f.Table, func(row int64) cursor {
		c := f.From(row)
		return func(scratch *Scratch, most int64) (decoder, int64, error) {
			rows, err := c.Next(&scratch.arrow, most)
			return &scratch.arrow, rows, err
		}
	}, nil
}

// batchFormat is the format of Parquet or Arrow files. Ranks share them by rows, so even one row group is shared.
type batchFormat struct {
	threads int
	files   []File
	hints   raw.Hints
	open    opener
	tables  []columnar.Table
}

func openBatches(comm collective.Comm, threads int, files []File, hints raw.Hints, open opener) (_ format, err error) {
	f := &batchFormat{threads: threads, files: files, hints: hints, open: open}
	f.tables, err = describe(comm, files, func(i int) (columnar.Table, error) {
		t, err := f.openTable(i)
		if err != nil {
			return columnar.Table{}, named(files[i], err)
		}
		t.release()
		return *t.Table, nil
	})
	if err != nil {
		return nil, err
	}
	return withDirectoryColumns(f, files, hints), nil
}

func (f *batchFormat) headers() (headers []raw.Header) {
	for i, file := range f.files {
		headers = append(headers, raw.Header{Name: file.Name, Columns: &f.tables[i].Columns, Notes: f.tables[i].Notes})
	}
	return headers
}

// sample shares its few rows between the threads, since each column has a whole page and its dictionary to decode.
func (f *batchFormat) sample(file int, visit Visitor) bool {
	const rows = 256
	r := &batchReader{batchFormat: f}
	defer r.Close()
	for thread := range f.threads {
		if from, to := cluster.Share(min(rows, f.tables[file].Rows), thread, f.threads); from < to {
			r.tasks = append(r.tasks, cutTask{file: file, from: from, to: to})
		}
	}
	var turn sync.Mutex
	inTurn := func(record *raw.Record) error {
		turn.Lock()
		defer turn.Unlock()
		return visit(record)
	}
	var failed atomic.Bool
	cluster.OnThreads(f.threads, func(int) {
		var err error
		for scratch := new(Scratch); err == nil; {
			_, err = r.Next(scratch, inTurn)
		}
		if !errors.Is(err, io.EOF) {
			failed.Store(true)
		}
	})
	return !failed.Load()
}

func (f *batchFormat) read(rank, ranks int) Reader {
	rows := make([]int64, len(f.tables))
	for i := range f.tables {
		rows[i] = f.tables[i].Rows
	}
	return &batchReader{batchFormat: f, tasks: shareRows(rows, rank, ranks)}
}

// openedTable is a file that stays open while the reader or any batch uses it.
type openedTable struct {
	*columnar.Table
	from   func(row int64) cursor
	handle *os.File
	users  sync.WaitGroup
}

func (f *batchFormat) openTable(file int) (t *openedTable, err error) {
	t = new(openedTable)
	if t.handle, err = f.files[file].open(); err != nil {
		return nil, err
	}
	if t.Table, t.from, err = f.open(t.handle, f.files[file].Size, f.hints); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// release waits for the batches that are still reading.
func (t *openedTable) release() {
	t.users.Wait()
	_ = t.handle.Close() // it was only read
}

type batchReader struct {
	*batchFormat
	lock  sync.Mutex
	tasks []cutTask // from and to count rows

	table *openedTable // of tasks[0], or of the task before it until the next claim
	file  int
	next  cursor
}

func (r *batchReader) Close() {
	if r.table != nil {
		r.table.release()
	}
	r.table, r.next = nil, nil
}

func (r *batchReader) Next(scratch *Scratch, visit Visitor) (Span, error) {
	at, rows, table, err := r.claim(scratch)
	if err != nil {
		return at, err
	}
	b := &scratch.batch
	err = rows.Decode(b)
	table.users.Done()
	if err != nil {
		return at, err
	}
	b.File, b.Piece = at.File, at.Offset
	return at, scratch.Pass(b, visit)
}

func (r *batchReader) claim(scratch *Scratch) (at Span, rows decoder, _ *openedTable, err error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if len(r.tasks) == 0 {
		return at, nil, nil, io.EOF
	}
	task := &r.tasks[0]
	at = Span{File: task.file, Offset: task.from}
	if r.table == nil || r.file != task.file {
		r.Close()
		if r.table, err = r.openTable(task.file); err == nil {
			r.file, r.next = task.file, r.table.from(task.from)
		}
	}
	if err == nil && task.to > r.table.Rows {
		err = errChanged
	}
	if err == nil {
		const cellBytes = 4
		rows, at.Lines, err = r.next(scratch, min(task.to-task.from, max(1, PieceBytes/cellBytes/int64(r.table.Columns.Width))))
	}
	if err != nil {
		r.tasks = nil
		return at, nil, nil, err
	}
	if task.from += at.Lines; task.from == task.to {
		r.tasks = r.tasks[1:]
	}
	r.table.users.Add(1)
	return at, rows, r.table, nil
}
