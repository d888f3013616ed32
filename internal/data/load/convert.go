package load

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"unicode/utf8"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/npz"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
	"localsgd/kernels/rows"
	"localsgd/kernels/rows/spill"
)

// Conversion says what [Convert] is to do.
type Conversion struct {
	Paths   []string
	Columns schema.Choice
	Dialect raw.Dialect
	// Like, if set, is a converted file or a model, whose features the new file is to have.
	Like      string
	Precision rows.Precision
	Threads   int
	Out       string
	Output    store.Output
}

// Converted describes the file that [Convert] wrote.
type Converted struct {
	Rows     int64
	Features int
	Sparse   bool
	Notes    []string
}

// Convert writes the input as an uncompressed .npz archive, which trains to the same
// model. The rows wait in a temporary file beside it, so memory does not grow with them.
func Convert(c Conversion) (*Converted, error) {
	l := newReader(collective.Solo(), c.Threads, c.Dialect)
	like, err := readLike(c.Like)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, source.Unreadable(c.Like, err)
	} else if err != nil {
		return nil, fault.Input("%s: %w; --like takes a converted file or a model", c.Like, err)
	}
	c.Output.Inputs.Add(append(source.ListAll(c.Paths), c.Like)...)
	if err := c.Output.Check(c.Out); err != nil {
		return nil, err
	}
	in, err := l.open(c.Paths, schema.Request{Known: like, Choice: c.Columns, Converts: true})
	if err != nil {
		return nil, err
	}
	defer in.Close()
	if c := in.Stated().Table.Offset(); c != nil {
		return nil, fault.Input("a converted file cannot hold the %s column %q; give the table itself to train and predict", c.Role, c.Name)
	}
	if !in.Settled() {
		if err := l.profile(in, l.lookAhead(in)); err != nil {
			return nil, err
		}
	}
	w := &converter{precision: c.Precision}
	if err := os.MkdirAll(filepath.Dir(c.Out), 0o777); err != nil {
		return nil, err
	}
	if w.spool, err = spill.Nameless(filepath.Dir(c.Out)); err != nil {
		return nil, err
	}
	defer w.spool.Close()
	err = l.withMeans(in, func() error { return nil }, func() error { return w.collect(in, like) })
	if errors.Is(err, schema.ErrFarIndex) || err == nil && in.TooWide(w.seen.End, w.seen.Nonzeros) {
		in.Renumber()
		if err = l.profile(in, nil); err == nil {
			err = w.collect(in, like)
		}
	}
	if err != nil {
		return nil, err
	}
	if table := in.Stated().Table; table != nil && like == nil {
		l.notes = append(l.notes, table.Describe()...)
	}
	l.noteCounts(in, &w.seen)
	done := &Converted{Rows: w.seen.Rows, Features: w.meta.Features, Sparse: w.sparse(), Notes: l.notes}
	return done, c.Output.WriteFile(c.Out, w.write)
}

func readLike(path string) (*schema.Schema, error) {
	if path == "" {
		return nil, nil
	}
	archive, err := npz.Open(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	meta, err := source.ReadArraysMeta(archive)
	if err != nil {
		return nil, err
	}
	if meta.Format == 0 {
		return nil, errors.New("localsgd did not write it")
	}
	table, err := schema.ParseTable(meta.Table, meta.Features)
	ids, idsErr := schema.ParseIDs(meta.IDs, meta.Features)
	return &schema.Schema{Features: meta.Features, FirstIndex: meta.FirstIndex, Table: table, IDs: ids, Means: meta.Means},
		cmp.Or(err, idsErr)
}

// converter holds the packed rows in a file, until their number and width are known.
type converter struct {
	precision rows.Precision
	spool     *os.File
	meta      source.ArraysMeta
	seen      rowCounts
	names     packed.LabelNames
	// offset is the index of feature 0 in the packed rows.
	offset               uint32
	unlabelled, weighted bool
	// numbers holds all the values.
	numbers packed.Numbers
}

func (w *converter) collect(in *input, like *schema.Schema) error {
	out := bufio.NewWriterSize(io.NewOffsetWriter(w.spool, 0), 1<<20)
	w.seen, w.offset, in.Skipped = rowCounts{}, 0, raw.Skipped{}
	var buffer []byte
	err := in.eachRow(func(row *schema.Row) error {
		if row.Blank {
			w.seen.addBlank(row)
			return nil
		}
		if w.seen.Rows == 0 {
			w.unlabelled = !row.HasLabel
		}
		if w.unlabelled && row.HasLabel {
			return errors.New("the row has a label, and the first has none")
		}
		row.HasLabel = row.HasLabel || w.unlabelled
		h := packed.Header{Weight: row.Weight}
		if err := cmp.Or(in.NameColumn(row.CheckForTraining()), w.names.Set(&h, row.Label)); err != nil {
			return err
		}
		w.seen.addRow(row, 0)
		if like != nil {
			w.seen.Beyond += int64(row.Beyond)
		}
		w.weighted = w.weighted || row.Weight != 1
		h.Shape(row.Index, int(w.precision))
		h.Narrow(row.Index, row.Values)
		w.numbers = max(w.numbers, packed.Holding(row.Values))
		buffer = append(buffer[:0], make([]byte, h.Size())...)
		packed.Put(buffer, &h, row.Index, row.Values)
		_, _ = out.Write(buffer) // Flush reports it
		return nil
	})
	switch n := w.seen.Weighted.Count; {
	case err != nil:
		return err
	case w.seen.Rows == 0 || w.seen.End == 0:
		return fault.Input("%s: there are no rows with features", in.Name())
	case n > 0 && n < w.seen.Rows:
		return fault.Input("%s: %d of %d rows have a weight (label:weight); is a label missing? Give every row a weight, or none",
			in.Name(), n, w.seen.Rows)
	}
	if err := w.seen.checkBlankWords(in); err != nil {
		return err
	}
	w.seen.Skipped, w.meta.Means = in.Skipped, in.means
	s := in.Stated()
	if s.Table != nil {
		w.meta.Means = nil // the table has them
	}
	w.meta.Format = source.ArraysFormat
	w.meta.FirstIndex = in.FirstIndex(w.seen.HasIndex0)
	if in.OwnIndices() {
		if like != nil && like.FirstIndex == 0 {
			w.meta.FirstIndex = 0
		}
		w.offset = uint32(w.meta.FirstIndex)
		s.Features = int(w.seen.End - w.offset)
	}
	w.meta.Features, w.meta.Weighted = s.Features, s.Weighted || w.seen.Weighted.Count > 0
	if s.Table != nil {
		w.meta.Table, err = json.Marshal(s.Table)
	} else if s.IDs != nil {
		w.meta.IDs, err = json.Marshal(s.IDs)
	}
	return errors.Join(err, out.Flush())
}

// valueType takes the fewest bytes that hold the values exactly.
func (w *converter) valueType() npz.Type {
	if w.numbers <= packed.Bytes {
		return npz.Uint8
	}
	return npz.Type{Kind: 'f', Size: int(w.precision / 8)}
}

// sparse reports whether compressed sparse rows take less room than every value.
func (w *converter) sparse() bool {
	size := float64(w.valueType().Size)
	return float64(w.seen.Nonzeros)*(size+4)+8*float64(w.seen.Rows) < size*float64(w.seen.Rows)*float64(w.meta.Features)
}

// member is an array, and how one row adds to it.
type member struct {
	name string
	npz.Header
	// start comes before the rows.
	start []byte
	add   func(data []byte, row *raw.Row) []byte
}

func array(name string, t npz.Type, add func([]byte, *raw.Row) []byte, shape ...int64) member {
	return member{name: name, Header: npz.Header{Type: t, Shape: shape}, add: add}
}

func (w *converter) write(to io.Writer) error {
	archive := zip.NewWriter(to)
	for _, m := range append(w.featureMembers(), w.rowMembers()...) {
		out, err := npz.Create(archive, m.name, m.Header)
		if err == nil {
			_, err = out.Write(m.start)
		}
		if err == nil && m.add != nil {
			err = w.replay(out, m)
		}
		if err != nil {
			return err
		}
	}
	text, err := json.MarshalIndent(w.meta, "", "  ")
	if err == nil {
		err = store.AddMember(archive, npz.MetaName, text)
	}
	return errors.Join(err, archive.Close())
}

func (w *converter) featureMembers() []member {
	rows, features, value := w.seen.Rows, int64(w.meta.Features), w.valueType()
	addValues := func(data []byte, row *raw.Row) []byte {
		for _, x := range row.Values {
			data = value.AppendNumber(data, x)
		}
		return data
	}
	if !w.sparse() {
		return []member{array("X", value, addValues, rows, features)}
	}
	var passed float64
	starts := array("indptr", npz.Int64, func(data []byte, row *raw.Row) []byte {
		passed += float64(len(row.Index))
		return npz.Int64.AppendNumber(data, passed)
	}, rows+1)
	indices := array("indices", npz.Int32, func(data []byte, row *raw.Row) []byte {
		for _, feature := range row.Index {
			data = npz.Int32.AppendNumber(data, float64(feature))
		}
		return data
	}, w.seen.Nonzeros)
	shape, layout := array("shape", npz.Int64, nil, 2), array("format", npz.Type{Kind: 'S', Size: 3}, nil)
	starts.start, layout.start = make([]byte, npz.Int64.Size), []byte("csr")
	shape.start = npz.Int64.AppendNumber(npz.Int64.AppendNumber(nil, float64(rows)), float64(features))
	return []member{array("data", value, addValues, w.seen.Nonzeros), indices, starts, shape, layout}
}

func (w *converter) rowMembers() (members []member) {
	labels := array("y", npz.Float64, func(data []byte, row *raw.Row) []byte { return npz.Float64.AppendNumber(data, row.Label.Number) },
		w.seen.Rows)
	if len(w.names.List) > 0 {
		longest := len("-1.2345678901234567e-100") * int(min(1, w.seen.Numeric.Count))
		for _, name := range w.names.List {
			longest = max(longest, utf8.RuneCountInString(name))
		}
		text := npz.Unicode(longest)
		labels = array("y", text, func(data []byte, row *raw.Row) []byte { return text.AppendText(data, row.Label.Compact()) }, w.seen.Rows)
	}
	if !w.unlabelled {
		members = append(members, labels)
	}
	if w.weighted {
		members = append(members, array("sample_weight", npz.Float64,
			func(data []byte, row *raw.Row) []byte { return npz.Float64.AppendNumber(data, row.Weight) }, w.seen.Rows))
	}
	return members
}

// replay reads the spooled rows back, and writes what each adds to a member.
func (w *converter) replay(out io.Writer, m member) error {
	in := bufio.NewReaderSize(io.NewSectionReader(w.spool, 0, math.MaxInt64), 1<<20)
	sparse := w.sparse()
	var row raw.Row
	var encoded []byte
	data := make([]byte, packed.HeaderBytes)
	for range w.seen.Rows {
		r, err := packed.Read(in, &data)
		if err != nil {
			return err
		}
		r.Renumber(w.offset)
		r.Unpack(&row, w.meta.Features, sparse)
		row.Label, row.Weight = w.names.Label(r.Header), r.Weight
		encoded = m.add(encoded[:0], &row)
		if _, err := out.Write(encoded); err != nil {
			return err
		}
	}
	return nil
}
