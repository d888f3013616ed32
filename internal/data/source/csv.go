package source

import (
	"errors"
	"io"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/source/csv"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// csvFormat is the format of CSV, TSV and their kin.
type csvFormat struct {
	files   []File
	layouts []*csv.Layout
	// cuts lists, for each plain file, places where a record starts.
	cuts [][]int64
}

// So much of a file's start decides how it is read.
const sampleBytes, sampleLines = 256 << 10, 4

func openCSV(comm collective.Comm, threads int, files []File, hints raw.Hints) (format, error) {
	f := &csvFormat{files: files}
	if err := f.sniff(comm, hints); err != nil {
		return nil, err
	}
	f.findCuts(comm, threads)
	return withDirectoryColumns(f, files, hints), nil
}

// sniff finds out how each file is written. The first that has rows gives the names to look for in the rest.
func (f *csvFormat) sniff(comm collective.Comm, hints raw.Hints) error {
	for n := len(f.files); len(f.layouts) < n; {
		first, end := len(f.layouts), n
		if !hints.Complete {
			end = first + 1
		}
		layouts, err := describeSome(comm, first, end, n, func(i int) (*csv.Layout, error) { return f.files[i].sniff(hints) })
		if err != nil {
			return err
		}
		f.layouts = append(f.layouts, layouts...)
		if !hints.Complete && layouts[0].Width > 0 {
			hints.Complete, hints.Names, hints.Categories = true, nil, nil
			for k := range layouts[0].Width {
				hints.Names = append(hints.Names, layouts[0].Name(k))
			}
		}
	}
	return nil
}

func (f File) sniff(hints raw.Hints) (*csv.Layout, error) {
	head, err := f.head(sampleBytes, sampleLines)
	if err != nil {
		return nil, Unreadable(f.Name, err)
	}
	if f.Workbook {
		hints.Separator = ","
	}
	layout, err := csv.Sniff(head, hints)
	if err != nil {
		return nil, fault.Input("%s:%w", f.Name, err)
	}
	if f.Workbook {
		// A sheet's numbers have a point, whatever its text shows.
		sheet, _ := f.here.sheet()
		if layout.Mark = '.'; sheet.Note != "" {
			layout.Notes = append(layout.Notes, sheet.Note)
		}
	}
	return layout, nil
}

func (f *csvFormat) headers() (headers []raw.Header) {
	for i, file := range f.files {
		headers = append(headers, raw.Header{Name: file.Name, Columns: &f.layouts[i].Columns, Notes: f.layouts[i].Notes})
	}
	return headers
}

func (f *csvFormat) sample(file int, visit Visitor) bool {
	head, err := f.files[file].head(sampleBytes, sampleLines)
	if layout := f.layouts[file]; err == nil && layout.Start <= len(head) {
		_, _ = layout.Each(head, layout.Start, &raw.Record{File: file}, visit) // the sample may end inside a record
	}
	return err == nil
}

// findCuts lets pieces start where records do, although quoted cells may hold line
// breaks. Each piece is scanned twice, as if it began outside quotes and inside; the
// ranks then follow the true readings from the start of each file.
func (f *csvFormat) findCuts(comm collective.Comm, threads int) {
	type scanned struct {
		Span     Span
		Readings [2]csv.Boundaries
	}
	cutter := newLineCutter(f.files, comm.Rank(), comm.Size())
	cutter.tasks = slices.DeleteFunc(cutter.tasks, func(task cutTask) bool { return f.files[task.file].Stream })
	parts := make([][]scanned, threads)
	cluster.OnThreads(threads, func(thread int) {
		var text []byte
		for {
			at, err := cutter.next(&text)
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil && len(text) > 0 { // the pass that reads the rows reports any fault
				b, skip := f.layouts[at.File], f.preamble(at, text)
				readings := [2]csv.Boundaries{b.Boundaries(text[skip:], false), b.Boundaries(text[skip:], true)}
				parts[thread] = append(parts[thread], scanned{at, readings})
			}
		}
	})
	pieces := slices.Concat(cluster.Gather(comm, slices.Concat(parts...))...)
	slices.SortFunc(pieces, func(a, b scanned) int { return a.Span.Compare(b.Span) })
	f.cuts = make([][]int64, len(f.files))
	inside := make([]bool, len(f.files))
	for _, p := range pieces {
		file, reading := p.Span.File, p.Readings[0]
		if !inside[file] {
			f.cuts[file] = append(f.cuts[file], p.Span.Offset)
		} else {
			reading = p.Readings[1]
			if reading.First > 0 {
				f.cuts[file] = append(f.cuts[file], p.Span.Offset+int64(reading.First))
			}
		}
		inside[file] = reading.Open
	}
}

// preamble is the number of a piece's bytes that come before the table's rows.
func (f *csvFormat) preamble(at Span, text []byte) int {
	return int(min(max(0, int64(f.layouts[at.File].Start)-at.Offset), int64(len(text))))
}

// align and lastEnd make a table the [framing] of its own lines.
func (f *csvFormat) align(file int, offset int64) int64 {
	if offset == 0 {
		return 0
	}
	if i, _ := slices.BinarySearch(f.cuts[file], offset); i < len(f.cuts[file]) {
		return f.cuts[file][i]
	}
	return f.files[file].Size
}

func (f *csvFormat) lastEnd(file int, offset int64, text []byte) int {
	skip := f.preamble(Span{File: file, Offset: offset}, text)
	if last := f.layouts[file].Boundaries(text[skip:], false).Last; last > 0 {
		return skip + last
	}
	return 0
}

func (f *csvFormat) read(rank, ranks int) Reader {
	cutter := newLineCutter(f.files, rank, ranks)
	cutter.framing = f
	return textReader{
		lineCutter: cutter,
		width:      func(file int) int { return f.layouts[file].Width },
		parse: func(at Span, text []byte, r *raw.Record, visit Visitor) (raw.Skipped, error) {
			return f.layouts[at.File].Each(text, f.preamble(at, text), r, visit)
		},
		cut: func(grid *csv.Grid, at Span, text []byte) bool {
			return grid.Cut(f.layouts[at.File], text, f.preamble(at, text), at.Lines)
		},
	}
}
