package arrow

import (
	"cmp"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/raw"
)

// column is a field of the schema that is no struct.
type column struct {
	columnar.Column
	path []int
}

func (f *File) findColumns(schema *arrow.Schema, hints raw.Hints) (err error) {
	var listed []columnar.Column
	var paths [][]int
	columnar.Leaves(schema.Fields(), "", nil, func(name string, path []int, field *arrow.Field) {
		t, known := typeOf(field.Type)
		c := columnar.Column{Name: name, Type: t, Unread: !known, Categorical: columnar.IsCategorical(field)}
		err = cmp.Or(err, f.TakeUnit(&c, field, raw.Hints{}))
		listed, paths = append(listed, c), append(paths, path)
	})
	if err != nil {
		return err
	}
	pandas, _ := schema.Metadata().GetValue("pandas")
	order, err := f.Arrange(listed, pandas, hints)
	for _, k := range order {
		f.columns = append(f.columns, column{listed[k], paths[k]})
	}
	return err
}

func typeOf(of arrow.DataType) (_ columnar.Type, known bool) {
	switch t := of.(type) {
	case *arrow.DictionaryType:
		return typeOf(t.ValueType)
	case arrow.ExtensionType:
		if t.ExtensionName() == "arrow.uuid" {
			return columnar.Type{Meaning: columnar.UUID}, true
		}
		return typeOf(t.StorageType())
	case *arrow.Uint64Type:
		return columnar.Type{Meaning: columnar.Unsigned}, true
	case *arrow.Float16Type:
		return columnar.Type{Meaning: columnar.Half}, true
	case arrow.DecimalType:
		return columnar.Type{Meaning: columnar.Decimal, Scale: int(t.GetScale())}, uint32(t.GetScale()) <= columnar.MaxScale
	case *arrow.Date32Type:
		return columnar.Type{Meaning: columnar.Timestamp, Unit: columnar.Day}, true
	case *arrow.Date64Type:
		return columnar.Type{Meaning: columnar.Timestamp, Unit: time.Millisecond}, true
	case arrow.TemporalWithUnit:
		meanings := map[arrow.Type]columnar.Meaning{arrow.TIMESTAMP: columnar.Timestamp, arrow.DURATION: columnar.Duration}
		return columnar.Type{Meaning: cmp.Or(meanings[t.ID()], columnar.TimeOfDay), Unit: t.TimeUnit().Multiplier()}, true
	case *arrow.BinaryType, *arrow.LargeBinaryType, *arrow.BinaryViewType, *arrow.FixedSizeBinaryType:
		return columnar.Type{Meaning: columnar.Binary}, true
	case *arrow.StringType, *arrow.LargeStringType, *arrow.StringViewType, *arrow.BooleanType:
		return columnar.Type{}, true
	}
	return columnar.Type{}, arrow.IsInteger(of.ID()) || arrow.IsFloating(of.ID())
}

// Cursor hands out batches of rows, in order. Threads take turns at it, and then decode their batches side by side.
type Cursor struct {
	file *File
	next func() (arrow.RecordBatch, error)
	// The next row is so far into the record, or into the one that comes next.
	record       arrow.RecordBatch
	skip         int64
	message      int
	dictionaries []dictionary
}

// dictionary is the latest of a column, which is converted only once.
type dictionary struct {
	from   arrow.ArrayData
	values *raw.Values
}

// From returns a cursor at a row.
func (f *File) From(row int64) *Cursor {
	c := &Cursor{file: f, skip: row, dictionaries: make([]dictionary, len(f.columns))}
	for ; c.message < len(f.messages) && c.skip >= f.messages[c.message].rows; c.message++ {
		c.skip -= f.messages[c.message].rows
	}
	return c
}

// Batch is some rows of one of the file's batches. It holds a thread's reusable memory.
type Batch struct {
	file         *File
	record       arrow.RecordBatch
	first, rows  int
	dictionaries []dictionary
	values       []raw.Values
	indices      [][]uint32
}

// Next gives a batch at least one row and at most so many, and returns their number. There must be one left.
func (c *Cursor) Next(b *Batch, most int64) (rows int64, err error) {
	defer columnar.Recover(&err, damaged)
	f := c.file
	for c.record == nil || c.skip == c.record.NumRows() {
		if f.budget.used = 0; c.next == nil {
			_, c.next, err = f.batches(c.message)
		} else {
			c.skip = 0
		}
		if err == nil {
			c.record, err = c.next()
		}
		if err != nil {
			return 0, damaged(err.Error())
		}
		c.readDictionaries()
	}
	rows = min(most, c.record.NumRows()-c.skip)
	b.file, b.record, b.first, b.rows, b.dictionaries = f, c.record, int(c.skip), int(rows), append(b.dictionaries[:0], c.dictionaries...)
	c.skip += rows
	return rows, nil
}

func (c *Cursor) readDictionaries() {
	for k := range c.file.columns {
		column := &c.file.columns[k]
		levels := column.arrays(c.record)
		if coded, ok := levels[len(levels)-1].(*array.Dictionary); ok && !column.Unread &&
			c.dictionaries[k].from != coded.Data().Dictionary() {
			values := new(raw.Values)
			column.convert(values, coded.Dictionary(), 0, coded.Dictionary().Len())
			c.dictionaries[k] = dictionary{coded.Data().Dictionary(), values}
		}
	}
}

// arrays returns the structs that hold the column, and then the column.
func (c *column) arrays(record arrow.RecordBatch) []arrow.Array {
	levels := []arrow.Array{record.Column(c.path[0])}
	for i, k := range c.path[1:] {
		levels = append(levels, levels[i].(*array.Struct).Field(k))
	}
	return levels
}

// Decode fills in the columns, which are valid until the batch's next rows.
func (b *Batch) Decode(to *raw.Batch) (err error) {
	defer columnar.Recover(&err, damaged)
	width := len(b.file.columns)
	if len(b.values) != width {
		b.values, b.indices = make([]raw.Values, width), make([][]uint32, width)
	}
	to.Start(b.rows, width)
	for k := range b.file.columns {
		if c := &b.file.columns[k]; !c.Unread {
			to.Columns[k] = b.vector(k, c)
		}
	}
	return nil
}

func (b *Batch) vector(k int, c *column) raw.Vector {
	levels := c.arrays(b.record)
	v, index := raw.Vector{Values: &b.values[k]}, b.indices[k][:0]
	coded, isCoded := levels[len(levels)-1].(*array.Dictionary)
	if isCoded {
		v.Values, v.Shared = b.dictionaries[k].values, true
	} else if c.convert(v.Values, levels[len(levels)-1], b.first, b.rows); len(levels) == 1 {
		return v
	}
	for i := range b.rows {
		at := i
		if isCoded {
			at = coded.GetValueIndex(b.first + i)
		}
		index = append(index, uint32(at))
		for _, level := range levels {
			if level.IsNull(b.first + i) {
				index[i] = raw.Null
			}
		}
		if index[i] != raw.Null && uint(at) >= uint(len(v.Numbers)) {
			panic("a row asks for an entry that its dictionary lacks")
		}
	}
	v.Index, b.indices[k] = index, index
	return v
}

// convert reads n cells of an array, from the first on.
func (c *column) convert(v *raw.Values, from arrow.Array, first, n int) {
	if wrapped, ok := from.(array.ExtensionArray); ok {
		from = wrapped.Storage()
	}
	if n > 8*bytesOf(from.Data()) {
		panic("a column claims more values than it has bits")
	}
	v.Reset(n)
	set := c.setter(v, from, first, n)
	for i := 0; i < n && (set != nil || from.NullN() != 0); i++ {
		switch {
		case from.IsNull(first + i):
			if v.Numbers[i] = math.NaN(); len(v.Spans) > 0 {
				v.Spans[i] = raw.Span{}
			}
		case len(v.Text) > raw.MaxText:
			panic(raw.ErrLongCells)
		case set != nil:
			set(i, first+i)
		}
	}
}

func bytesOf(data arrow.ArrayData) (n int) {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			n += buffer.Len()
		}
	}
	return n
}

// setter returns what copies one value to a cell, or else fills in all the cells itself.
func (c *column) setter(v *raw.Values, from arrow.Array, first, n int) func(cell, at int) {
	switch a := from.(type) {
	case *array.Float64:
		columnar.SetFloats(v, a.Float64Values()[first:][:n])
	case *array.Float32:
		columnar.SetFloats(v, a.Float32Values()[first:][:n])
	case *array.Int8:
		columnar.SetIntegers(v, &c.Type, a.Int8Values()[first:][:n])
	case *array.Int16:
		columnar.SetIntegers(v, &c.Type, a.Int16Values()[first:][:n])
	case *array.Uint8:
		columnar.SetIntegers(v, &c.Type, a.Uint8Values()[first:][:n])
	case *array.Uint16:
		columnar.SetIntegers(v, &c.Type, a.Uint16Values()[first:][:n])
	case *array.Uint32:
		columnar.SetIntegers(v, &c.Type, a.Uint32Values()[first:][:n])
	case *array.Int32, *array.Date32, *array.Time32, *array.Decimal32:
		columnar.SetIntegers(v, &c.Type, arrow.GetValues[int32](from.Data(), 1)[first:][:n])
	case *array.Float16:
		return func(cell, at int) { c.SetBytes(v, cell, a.Value(at).ToLEBytes()) }
	case *array.Decimal128:
		return func(cell, at int) { c.SetDecimal(v, cell, a.Value(at).BigInt()) }
	case *array.Decimal256:
		return func(cell, at int) { c.SetDecimal(v, cell, a.Value(at).BigInt()) }
	case *array.Boolean:
		return func(cell, at int) { c.SetBytes(v, cell, []byte(a.ValueStr(at))) }
	case interface{ Value(int) string }:
		return func(cell, at int) { c.SetBytes(v, cell, []byte(a.Value(at))) }
	case interface{ Value(int) []byte }:
		return func(cell, at int) { c.SetBytes(v, cell, a.Value(at)) }
	default: // all the other types that typeOf knows are stored in 64 bits
		columnar.SetIntegers(v, &c.Type, arrow.GetValues[int64](from.Data(), 1)[first:][:n])
	}
	return nil
}
