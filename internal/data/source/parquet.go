package source

import (
	"errors"
	"io"
	"os"
	"sync"

	"localsgd/collective"
	"localsgd/internal/data/source/parquet"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// parquetFormat is the format of Parquet files. Ranks share them by rows, so even one row group is shared.
type parquetFormat struct {
	files   []File
	footers []parquetFooter
}

// parquetFooter is what all ranks need to know of a file.
type parquetFooter struct {
	Columns raw.Columns
	Rows    int64
	Notes   []string
}

// openParquet has each rank read its share of the footers, since a directory may hold thousands.
func openParquet(comm collective.Comm, files []File, hints raw.Hints) (format, error) {
	var mine []parquetFooter
	var err error
	first, end := cluster.Share(len(files), comm.Rank(), comm.Size())
	for _, file := range files[first:end] {
		table, cause := openTable(file)
		if cause != nil {
			err = fault.Input("%s: %w", file.Name, cause)
			break
		}
		table.release()
		mine = append(mine, parquetFooter{table.Columns, table.Rows, table.Notes})
	}
	if err := cluster.Agree(comm, err); err != nil {
		return nil, err
	}
	f := &parquetFormat{files: files}
	for _, footers := range cluster.Gather(comm, mine) {
		f.footers = append(f.footers, footers...)
	}
	return withDirectoryColumns(f, files, hints), nil
}

func (f *parquetFormat) headers() (headers []raw.Header) {
	for i, file := range f.files {
		headers = append(headers, raw.Header{Name: file.Name, Columns: &f.footers[i].Columns, Notes: f.footers[i].Notes})
	}
	return headers
}

func (f *parquetFormat) sample(file int, visit Visitor) bool {
	const rows = 256
	r := &parquetReader{files: f.files, tasks: []cutTask{{file: file, to: min(rows, f.footers[file].Rows)}}}
	defer r.Close()
	if f.footers[file].Rows == 0 {
		return true
	}
	_, err := r.Next(new(Scratch), visit)
	return err == nil
}

func (f *parquetFormat) read(rank, ranks int) Reader {
	rows := make([]int64, len(f.footers))
	for i, footer := range f.footers {
		rows[i] = footer.Rows
	}
	return &parquetReader{files: f.files, tasks: shareRows(rows, rank, ranks)}
}

// openedTable is a file that stays open while the reader or any batch uses it.
type openedTable struct {
	*parquet.File
	handle *os.File
	users  sync.WaitGroup
}

func openTable(file File) (*openedTable, error) {
	handle, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	t, start := &openedTable{handle: handle}, make([]byte, len(parquet.Magic))
	if _, err = handle.ReadAt(start, 0); err != nil || string(start) != parquet.Magic {
		err = errors.New("the files must have one format, and it is not Parquet, as the first file is")
	} else {
		t.File, err = parquet.Open(handle, file.Size)
	}
	if err != nil {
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

type parquetReader struct {
	files []File
	lock  sync.Mutex
	tasks []cutTask // from and to count rows

	table  *openedTable // of tasks[0], or of the task before it until the next claim
	file   int
	cursor *parquet.Cursor
}

func (r *parquetReader) Close() {
	if r.table != nil {
		r.table.release()
	}
	r.table, r.cursor = nil, nil
}

func (r *parquetReader) Next(scratch *Scratch, visit Visitor) (Span, error) {
	b := &scratch.batch
	at, table, err := r.claim(b)
	if err != nil {
		return at, err
	}
	err = b.Decode()
	table.users.Done()
	if err != nil {
		return at, err
	}
	scratch.record.File = at.File
	if err := b.Each(&scratch.record, visit); err != nil {
		return at, &LineError{scratch.record.Line, err}
	}
	return at, nil
}

func (r *parquetReader) claim(b *parquet.Batch) (at Span, _ *openedTable, err error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if len(r.tasks) == 0 {
		return at, nil, io.EOF
	}
	task := &r.tasks[0]
	at = Span{File: task.file, Offset: task.from}
	if r.table == nil || r.file != task.file {
		r.Close()
		if r.table, err = openTable(r.files[task.file]); err == nil {
			r.file, r.cursor = task.file, r.table.From(task.from)
		}
	}
	if err == nil && task.to > r.table.Rows {
		err = errChanged
	}
	if err == nil {
		const cellBytes = 4
		err = r.cursor.Next(b, min(task.to-task.from, max(1, PieceBytes/cellBytes/int64(r.table.Columns.Width))))
	}
	if err != nil {
		r.tasks = nil
		return at, nil, err
	}
	at.Lines = b.Rows
	if task.from += b.Rows; task.from == task.to {
		r.tasks = r.tasks[1:]
	}
	r.table.users.Add(1)
	return at, r.table, nil
}
