package source

import (
	"cmp"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// directoryColumns adds to tables the columns that Spark and Hive keep in the names of
// directories, as in sales/year=2024/part-0.csv.
type directoryColumns struct {
	format
	widened []raw.Header
	// values has each file's cells for those columns.
	values [][][]byte
}

// directoryCell is one name=value of a path.
type directoryCell struct {
	name, value string
	// listed says that the directory was found by listing another, and not named by the user.
	listed bool
}

// names reports whether a file's own column, or the struct that it lies in, has the cell's name.
func (c directoryCell) names(column string) bool {
	return column == c.name || strings.HasPrefix(column, c.name+".")
}

// directoryCells has, for a file of a Delta table, what its log says in place of its path.
func (f File) directoryCells() (cells []directoryCell) {
	for _, c := range f.Logged {
		cells = append(cells, directoryCell{cell.Clean([]byte(c.Name)), c.Value, true})
	}
	if cells != nil {
		return cells
	}
	split := func(path string) []string { return strings.Split(filepath.Clean(path), string(filepath.Separator)) }
	parts := split(f.Name)
	named := len(split(f.Argument))
	if filepath.Clean(f.Argument) == "." {
		named = 0
	}
	for i, part := range parts[:len(parts)-1] {
		name, value, ok := strings.Cut(part, "=")
		if !ok || name == "" {
			continue
		}
		if value == "__HIVE_DEFAULT_PARTITION__" {
			value = ""
		}
		cells = append(cells, directoryCell{cell.Clean([]byte(unescape(name))), unescape(value), i >= named})
	}
	return cells
}

func unescape(text string) string {
	plain, _ := url.PathUnescape(text) // empty if the text is not escaped after all
	return cmp.Or(plain, text)
}

// withDirectoryColumns leaves alone a directory that the user named, such as runs/lr=0.1,
// unless the files differ in it or the hints ask for its column.
func withDirectoryColumns(inner format, files []File, hints raw.Hints) format {
	if hints.FirstRules {
		return inner
	}
	wanted, first := map[string]bool{}, map[string]string{}
	for _, name := range hints.Names {
		wanted[cell.NameKey(name)] = true
	}
	for _, file := range files {
		for _, c := range file.directoryCells() {
			if _, seen := first[c.name]; !seen {
				first[c.name] = c.value
			}
			if c.listed || c.value != first[c.name] {
				wanted[cell.NameKey(c.name)] = true
			}
		}
	}
	f := &directoryColumns{format: inner, widened: inner.headers(), values: make([][][]byte, len(files))}
	found := false
	for i, file := range files {
		columns := *f.widened[i].Columns
		for _, c := range file.directoryCells() {
			if columns.Width > 0 && wanted[cell.NameKey(c.name)] && !slices.ContainsFunc(columns.Names, c.names) {
				columns.AddDirectory(c.name)
				f.values[i], found = append(f.values[i], []byte(strings.TrimSpace(c.value))), true
			}
		}
		f.widened[i].Columns = &columns
	}
	if !found {
		return inner
	}
	return f
}

func (f *directoryColumns) headers() []raw.Header { return f.widened }

func (f *directoryColumns) widen(visit Visitor) Visitor {
	var wide raw.Record
	return func(r *raw.Record) error {
		list, values := wide.Cells.List, f.values[r.File]
		wide = *r
		list = append(list[:0], r.Cells.List[:f.widened[r.File].Columns.Width-len(values)]...)
		for range values {
			list = append(list, raw.Cell{Number: math.NaN()})
		}
		wide.Cells.List, wide.Cells.Last = list, values
		if len(r.Cells.DateOrders) < len(list) { // the style is shared, so this makes a copy
			r.Cells.DateOrders = slices.Concat(r.Cells.DateOrders, make([]cell.DateOrder, len(values)))
			wide.Cells.DateOrders = r.Cells.DateOrders
		}
		return visit(&wide)
	}
}

func (f *directoryColumns) sample(file int, visit Visitor) bool {
	inner, ok := f.format.(sampler)
	return ok && inner.sample(file, f.widen(visit))
}

func (f *directoryColumns) read(rank, ranks int) Reader {
	return widenedReader{f.format.read(rank, ranks), f}
}

type widenedReader struct {
	Reader
	columns *directoryColumns
}

func (r widenedReader) Next(scratch *Scratch, visit Visitor) (Span, error) {
	if take := scratch.Batches; take != nil {
		defer func() { scratch.Batches = take }()
		scratch.Batches = func(b *raw.Batch) error {
			wide := *b
			wide.Columns, wide.DateOrders = slices.Clip(b.Columns), slices.Clip(b.DateOrders)
			for _, text := range r.columns.values[b.File] {
				value := &raw.Values{Numbers: []float64{0}}
				value.SetText(0, text)
				wide.Columns = append(wide.Columns, raw.Vector{Values: value, Index: make([]uint32, b.Rows), Shared: true})
				wide.DateOrders = append(wide.DateOrders, "")
			}
			return take(&wide)
		}
	}
	return r.Reader.Next(scratch, r.columns.widen(visit))
}
