// Package parquet reads Parquet files as batches of columns, any range of rows at a time. It is pure Go.
//
// Thrift and the encodings are parquet-go's, behind checks on the sizes that a file claims. Pages are
// found and handed out here, so that threads share those of one row group and a dictionary stays one:
// arrow-go's reader gives no dictionary's indices, and parquet-go's allocates whatever a page claims.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/source/columnar"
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
	columnar.Table

	data    io.ReaderAt
	columns []column
	// leaves has every leaf of the schema, those in lists too, by its whole path.
	leaves []column
	groups []rowGroup
}

// These are the parts of the footer that are used. The rest is skipped, and takes no memory.
type (
	footer struct {
		Schema []format.SchemaElement `thrift:"2,required"`
		Rows   int64                  `thrift:"3,required"`
		Groups []rowGroup             `thrift:"4,required"`
		Notes  []format.KeyValue      `thrift:"5,optional"`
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
func Open(data io.ReaderAt, size int64, hints raw.Hints) (*File, error) {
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
	f := &File{data: data, groups: meta.Groups}
	f.Rows = meta.Rows
	if err := f.readSchema(meta.Schema); err != nil {
		return nil, err
	}
	if err := f.arrange(meta.Notes, hints); err != nil {
		return nil, err
	}
	return f, f.check(end)
}

// check holds the row groups to the schema, and to the bytes before the footer.
func (f *File) check(end int64) error {
	var rows int64
	leaves := len(f.leaves)
	for _, g := range f.groups {
		rows += g.Rows
		if g.Rows < 0 || g.Rows > maxRows || rows > maxRows || len(g.Chunks) != leaves {
			return damaged("a row group claims %d rows and %d of %d columns", g.Rows, len(g.Chunks), leaves)
		}
		for _, c := range f.columns {
			chunk := &g.Chunks[c.leaf]
			switch m := &chunk.Meta; {
			case g.Rows == 0 || c.Unread:
			case chunk.OtherFile != "":
				return errors.New("it only lists other Parquet files; give those, or their directory")
			case chunk.Encrypted != nil:
				return fmt.Errorf("the column %q is encrypted; write the file without encryption", c.Name)
			case m.Type != c.physical || m.Values != g.Rows:
				return damaged("the column %q claims %d values of type %v in a row group of %d rows", c.Name, m.Values, m.Type, g.Rows)
			case m.start() < int64(len(Magic)) || m.Bytes <= 0 || m.Bytes > end-m.start():
				return damaged("the column %q claims %d bytes from %d on, and the data ends at %d", c.Name, m.Bytes, m.start(), end)
			}
		}
	}
	if rows != f.Rows {
		return damaged("it claims %d rows, and its row groups have %d", f.Rows, rows)
	}
	return nil
}

// Strings returns the values of the first leaf whose path starts and ends so, even if it lies in a
// list or a map. A null, and a list that is null or empty, gives "". It is for small files.
func (f *File) Strings(prefix, suffix string) (values []string, err error) {
	k := slices.IndexFunc(f.leaves, func(c column) bool { return strings.HasPrefix(c.Name, prefix) && strings.HasSuffix(c.Name, suffix) })
	if k < 0 {
		return nil, nil
	}
	flat := &File{data: f.data, columns: f.leaves[k : k+1]}
	for _, g := range f.groups {
		g.Rows = g.Chunks[k].Meta.Values
		flat.groups, flat.Rows = append(flat.groups, g), flat.Rows+g.Rows
		if g.Rows < 0 || g.Rows > maxPageValues || flat.Rows > maxPageValues || flat.columns[0].Unread {
			return nil, damaged("the column %q claims %d values", flat.columns[0].Name, g.Rows)
		}
	}
	var b Batch
	var rows raw.Batch
	for cursor := flat.From(0); int64(len(values)) < flat.Rows && err == nil; {
		if _, err = cursor.Next(&b, flat.Rows); err == nil {
			err = b.Decode(&rows)
		}
		if err == nil {
			err = rows.Each(new(raw.Record), func(r *raw.Record) error {
				values = append(values, string(r.Cells.At(0)))
				return nil
			})
		}
	}
	return values, err
}
