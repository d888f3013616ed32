package source

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/data/source/records"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// jsonFormat is the format of JSON records. All its files have the same columns.
type jsonFormat struct {
	files  []File
	layout *records.Layout
}

// openJSON reads all the records for their keys, since any record may leave out those that it has no value for.
func openJSON(comm collective.Comm, threads int, files []File, hints raw.Hints) (format, error) {
	type scanned struct {
		Span Span
		Keys []records.Key
	}
	cutter := newLineCutter(files, comm.Rank(), comm.Size())
	defer cutter.Close()
	parts, faults := make([][]scanned, threads), make([]error, threads)
	cluster.OnThreads(threads, func(thread int) {
		for text := []byte(nil); faults[thread] == nil; {
			at, err := cutter.next(&text)
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				faults[thread] = Unreadable(files[at.File].Name, err)
				return
			}
			var keys records.Keys
			keys.Scan(text)
			// Most pieces tell nothing that the last did not.
			if last := len(parts[thread]) - 1; last >= 0 && slices.Equal(parts[thread][last].Keys, keys.List) {
				parts[thread][last].Span.Lines += at.Lines
			} else {
				parts[thread] = append(parts[thread], scanned{at, keys.List})
			}
		}
	})
	if err := cluster.Agree(comm, cmp.Or(faults...)); err != nil {
		return nil, err
	}
	pieces := slices.Concat(cluster.Gather(comm, slices.Concat(parts...))...)
	slices.SortFunc(pieces, func(a, b scanned) int { return a.Span.Compare(b.Span) })
	var keys records.Keys
	var lines int64
	for _, p := range pieces {
		lines += p.Span.Lines
		for _, key := range p.Keys {
			keys.Add(key)
		}
	}
	layout, err := keys.Layout()
	// A whole table in one object, as pandas writes it by default, has a key for each cell, or only arrays.
	if err == nil && (layout.Width == len(layout.Lists) || lines == 1 && !hints.Complete) {
		err = records.ErrNotRecords
	}
	if err != nil {
		return nil, fault.Input("%s: %w", files[0].Name, err)
	}
	return withDirectoryColumns(&jsonFormat{files, layout}, files, hints), nil
}

func (f *jsonFormat) headers() (headers []raw.Header) {
	for _, file := range f.files {
		headers = append(headers, raw.Header{Name: file.Name, Columns: &f.layout.Columns})
	}
	for _, name := range f.layout.Lists {
		headers[0].Notes = append(headers[0].Notes, columnar.UnreadNote(name))
	}
	return headers
}

func (f *jsonFormat) sample(file int, visit Visitor) bool {
	head, err := f.files[file].head(sampleBytes, sampleLines)
	if err == nil {
		_, _ = f.layout.Each(head, &raw.Record{File: file}, visit) // reading the rows reports any fault
	}
	return err == nil
}

func (f *jsonFormat) read(rank, ranks int) Reader {
	return textReader{
		lineCutter: newLineCutter(f.files, rank, ranks),
		width:      func(int) int { return f.layout.Width },
		parse: func(_ Span, text []byte, r *raw.Record, visit Visitor) (raw.Skipped, error) {
			return f.layout.Each(text, r, visit)
		},
	}
}
