package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

// Cursor hands out batches of rows, in order. It reads only the pages' headers, so that
// threads can take turns at it and then decode their batches side by side.
type Cursor struct {
	file *File
	// row is the next. It lies in a group that starts at groupFirst, once chunks is set.
	row, groupFirst int64
	group           int
	chunks          []chunkCursor
	buffer          []byte
}

// chunkCursor walks the pages of one column of a row group.
type chunkCursor struct {
	offset, end int64
	codec       format.CompressionCodec
	dictionary  *page
	// page is the latest, which ends at the row passed.
	page   *page
	passed int64
}

// From returns a cursor at a row.
func (f *File) From(row int64) *Cursor { return &Cursor{file: f, row: row} }

// Next gives a batch at least one row and at most so many, and returns their number. There must be one left.
func (c *Cursor) Next(b *Batch, most int64) (rows int64, err error) {
	b.release()
	f := c.file
	for c.row >= c.groupFirst+f.groups[c.group].Rows {
		c.groupFirst, c.group, c.chunks = c.groupFirst+f.groups[c.group].Rows, c.group+1, nil
	}
	group := &f.groups[c.group]
	if c.chunks == nil {
		for _, column := range f.columns {
			m := &group.Chunks[column.leaf].Meta
			c.chunks = append(c.chunks, chunkCursor{offset: m.start(), end: m.start() + m.Bytes, codec: m.Codec})
		}
	}
	b.file, b.first = f, c.row-c.groupFirst
	b.rows = min(most, group.Rows-b.first)
	var cost int64
	// A batch ends where any column's page does.
	for k := range f.columns {
		column, chunk := &f.columns[k], &c.chunks[k]
		if column.Unread {
			b.pages = append(b.pages, nil)
			continue
		}
		for chunk.passed <= b.first {
			if err := c.nextPage(chunk, column, group.Rows); err != nil {
				return 0, damaged("in the column %q: %v", column.Name, err)
			}
		}
		chunk.page.users.Add(1)
		b.pages, b.rows, cost = append(b.pages, chunk.page), min(b.rows, chunk.passed-b.first), cost+chunk.page.cost()
	}
	if cost > maxRowOfPages {
		return 0, fmt.Errorf("the pages that hold one row take %d MiB, and the limit is %d; "+
			"write the file with smaller row groups or pages",
			cost>>20, maxRowOfPages>>20)
	}
	c.row += b.rows
	return b.rows, nil
}

func (c *Cursor) nextPage(chunk *chunkCursor, column *column, groupRows int64) error {
	if chunk.offset >= chunk.end {
		return fmt.Errorf("its pages end after %d of the %d rows that are claimed", chunk.passed, groupRows)
	}
	p := &page{column: column, codec: chunk.codec, first: chunk.passed, dictionary: chunk.dictionary}
	if err := c.readHeader(p, chunk); err != nil {
		return err
	}
	h := &p.header
	if h.CompressedPageSize < 0 || int64(h.CompressedPageSize) > chunk.end-p.offset || h.UncompressedPageSize < 0 ||
		h.UncompressedPageSize > maxPageBytes {
		return fmt.Errorf("a page claims %d bytes that unpack to %d", h.CompressedPageSize, h.UncompressedPageSize)
	}
	chunk.offset = p.offset + int64(h.CompressedPageSize)
	var n int32
	switch h.Type {
	case format.DictionaryPage:
		n = h.DictionaryPageHeader.V.NumValues
	case format.DataPage:
		n = h.DataPageHeader.V.NumValues
	case format.DataPageV2:
		n = h.DataPageHeaderV2.V.NumValues
	case format.IndexPage:
		return nil
	default:
		return fmt.Errorf("a page has the unknown type %d", h.Type)
	}
	if n < 0 || n > maxPageValues || h.Type != format.DictionaryPage && int64(n) > groupRows-p.first {
		return fmt.Errorf("a page claims %d values, in a row group of %d rows", n, groupRows)
	}
	if h.Type == format.DictionaryPage {
		p.dictionary, chunk.dictionary = nil, p
		return nil
	}
	if chunk.page != nil {
		chunk.page.release()
	}
	p.end = p.first + int64(n)
	p.users.Store(1)
	chunk.page, chunk.passed = p, p.end
	return nil
}

// readHeader reads more and more, since a header does not say how long it is.
func (c *Cursor) readHeader(p *page, chunk *chunkCursor) error {
	const shortest, longest = 256, 16 << 20
	for size := int64(shortest); ; size *= 16 {
		n := min(size, chunk.end-chunk.offset)
		c.buffer = append(c.buffer[:0], make([]byte, n)...)
		if _, err := c.file.data.ReadAt(c.buffer, chunk.offset); err != nil {
			return err
		}
		p.header = format.PageHeader{}
		used, err := decodeThrift(c.buffer, &p.header)
		p.offset = chunk.offset + int64(used)
		if cut := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF); !cut || n < size || size >= longest {
			return err
		}
	}
}
