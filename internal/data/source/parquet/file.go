// Package parquet reads Parquet files as tables of cells, any range of rows at a time. It is pure Go.
//
// The metadata's types and their Thrift decoder are parquet-go's. Pages are decoded here, because
// that library trusts the sizes in a header, and because threads share the pages of one row group.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/source/raw"
)

// Magic starts and ends a file.
const Magic = "PAR1"

// The limits on a file.
const (
	maxFooterBytes = 256 << 20
	maxColumns     = 1_000_000
	maxRows        = 1 << 48
)

// File is an open Parquet file.
type File struct {
	Columns raw.Columns
	Rows    int64
	// Notes tell the user of the columns that are not read.
	Notes []string

	data    io.ReaderAt
	columns []column
	groups  []rowGroup
}

// These are the parts of the footer that are used. The rest is skipped, and takes no memory.
type (
	footer struct {
		Schema []format.SchemaElement `thrift:"2,required"`
		Rows   int64                  `thrift:"3,required"`
		Groups []rowGroup             `thrift:"4,required"`
	}
	rowGroup struct {
		Chunks []chunk `thrift:"1,required"`
		Rows   int64   `thrift:"3,required"`
	}
	chunk struct {
		OtherFile string    `thrift:"1,optional"`
		Meta      chunkMeta `thrift:"3,optional"`
		Encrypted []byte    `thrift:"9,optional"`
	}
	chunkMeta struct {
		Type       format.Type             `thrift:"1,required"`
		Codec      format.CompressionCodec `thrift:"4,required"`
		Values     int64                   `thrift:"5,required"`
		Bytes      int64                   `thrift:"7,required"`
		Data       int64                   `thrift:"9,required"`
		Dictionary int64                   `thrift:"11,optional"`
	}
)

// start is where the chunk's first page lies.
func (m *chunkMeta) start() int64 {
	if m.Dictionary > 0 && (m.Dictionary < m.Data || m.Data == 0) {
		return m.Dictionary
	}
	return m.Data
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the Parquet file is truncated or damaged (%s); fetch or write it again",
		fmt.Sprintf(format, args...)) // never to be taken for io.EOF
}

// Open reads and checks the footer.
func Open(data io.ReaderAt, size int64) (*File, error) {
	var tail [8]byte
	if _, err := data.ReadAt(tail[:], max(0, size-8)); err != nil || string(tail[4:]) != Magic {
		return nil, damaged("it has no footer")
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	end := size - 8 - length
	if end < int64(len(Magic)) || length > maxFooterBytes {
		return nil, damaged("its footer claims %d of its %d bytes", length, size)
	}
	text := make([]byte, length)
	var meta footer
	_, err := data.ReadAt(text, end)
	if err == nil {
		_, err = decodeThrift(text, &meta)
	}
	if err != nil {
		return nil, damaged("in its footer: %v", err)
	}
	f := &File{Rows: meta.Rows, data: data, groups: meta.Groups}
	leaves, err := f.readSchema(meta.Schema)
	if err != nil {
		return nil, err
	}
	return f, f.check(leaves, end)
}

// check holds the row groups to the schema, and to the bytes before the footer.
func (f *File) check(leaves int, end int64) error {
	var rows int64
	for _, g := range f.groups {
		rows += g.Rows
		if g.Rows < 0 || g.Rows > maxRows || rows > maxRows || len(g.Chunks) != leaves {
			return damaged("a row group claims %d rows and %d of %d columns", g.Rows, len(g.Chunks), leaves)
		}
		for _, c := range f.columns {
			chunk := &g.Chunks[c.leaf]
			switch m := &chunk.Meta; {
			case g.Rows == 0 || c.unread:
			case chunk.OtherFile != "":
				return errors.New("it only lists other Parquet files; give those, or their directory")
			case chunk.Encrypted != nil:
				return fmt.Errorf("the column %q is encrypted; write the file without encryption", c.name)
			case m.Type != c.physical || m.Values != g.Rows:
				return damaged("the column %q claims %d values of type %v in a row group of %d rows", c.name, m.Values, m.Type, g.Rows)
			case m.start() < int64(len(Magic)) || m.Bytes <= 0 || m.Bytes > end-m.start():
				return damaged("the column %q claims %d bytes from %d on, and the data ends at %d", c.name, m.Bytes, m.start(), end)
			}
		}
	}
	if rows != f.Rows {
		return damaged("it claims %d rows, and its row groups have %d", f.Rows, rows)
	}
	return nil
}

// column is a leaf of the schema.
type column struct {
	name string
	leaf int
	// unread columns, such as lists, have only missing cells.
	unread bool
	// defined is the definition level of a value that is not null.
	defined uint32
	valueType
}

// pandasIndex names the row numbers of a frame, which as CSV are a column without a name.
var pandasIndex = regexp.MustCompile(`^__index_level_\d+__$`)

// readSchema makes a column of each leaf, named as in address.town, and one of each list or map.
func (f *File) readSchema(elements []format.SchemaElement) (leaves int, err error) {
	const deepest = 32
	type group struct {
		column
		left int32
		// listed says that the group is a list or lies in one, which is the last of the columns.
		listed bool
	}
	if len(elements) == 0 || len(elements) > maxColumns {
		return 0, damaged("its schema has %d parts", len(elements))
	}
	open := []group{{left: elements[0].NumChildren.V}}
	for i, e := range elements[1:] {
		for len(open) > 0 && open[len(open)-1].left <= 0 {
			open = open[:len(open)-1]
		}
		if len(open) == 0 || len(open) > deepest {
			return 0, damaged("its schema is no tree")
		}
		parent := &open[len(open)-1]
		parent.left--
		g := group{column: column{name: parent.name, leaf: leaves, defined: parent.defined}, left: e.NumChildren.V, listed: parent.listed ||
			isList(&e) || isSparkVector(elements[1+i:])}
		if len(open) > 1 && !parent.listed {
			g.name += "."
		}
		if !parent.listed {
			g.name += e.Name
		}
		if e.RepetitionType.V != format.Required {
			g.defined++
		}
		isLeaf := g.left <= 0 && e.Type.Valid
		if isLeaf {
			leaves++
		} else {
			open = append(open, g)
		}
		if g.listed && !parent.listed || isLeaf && !g.listed {
			var known bool
			g.valueType, known = typeOf(&e)
			g.unread = g.listed || !known
			f.addColumn(g.column)
		}
	}
	return leaves, f.nameColumns(leaves)
}

func (f *File) addColumn(c column) {
	switch {
	case pandasIndex.MatchString(c.name):
		f.Notes = append(f.Notes, fmt.Sprintf("the column %q is pandas' index, and is left out", c.name))
		return
	case c.unread:
		f.Notes = append(f.Notes, fmt.Sprintf("the column %q holds lists, maps or another type that cannot be read, "+
			"and counts as missing; spread it over plain columns to use it", c.name))
	}
	f.columns = append(f.columns, c)
}

func (f *File) nameColumns(leaves int) error {
	var names [][]byte
	readable := false
	for _, c := range f.columns {
		if c.leaf >= leaves {
			return damaged("the column %q has no values", c.name)
		}
		names, readable = append(names, []byte(c.name)), readable || !c.unread
	}
	if !readable {
		return errors.New("it has no column of numbers, text or dates; spread lists and vectors over plain columns")
	}
	return f.Columns.AddNames(names)
}
