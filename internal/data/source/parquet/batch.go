package parquet

import (
	"errors"
	"math"
	"slices"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// Batch is some rows that lie in one page of each column. It holds a thread's reusable memory.
type Batch struct {
	Rows int64

	file  *File
	first int64 // row of the row group
	pages []*page
	decoder
	cells []raw.Cell
	text  []byte
}

// Decode reads the batch's pages. Threads whose batches share pages each take those that are free.
func (b *Batch) Decode() error {
	for _, wait := range []bool{false, true} {
		for _, p := range b.pages {
			if p == nil {
				continue
			}
			// Errors wait for the second round, so that the first column's is the one reported.
			if err := p.load(&b.decoder, b.file.data, wait); err != nil && wait {
				return err
			}
		}
	}
	return nil
}

// Each passes the rows of a decoded batch to visit, once. After an error, record.Line is its row, from 1.
func (b *Batch) Each(record *raw.Record, visit func(*raw.Record) error) error {
	defer func() {
		for _, p := range b.pages {
			if p != nil {
				p.release()
			}
		}
	}()
	// Columns are turned into rows a tile at a time, which stays in the cache.
	const tileCells, fewestRows = 2 << 10, 8
	width := len(b.pages)
	if len(record.Cells.DateOrders) != width {
		record.Cells = raw.Cells{Style: cell.Style{Mark: '.', DateOrders: make([]cell.DateOrder, width)}}
	}
	for done, tile := 0, max(fewestRows, tileCells/width); done < int(b.Rows); done += tile {
		rows := min(tile, int(b.Rows)-done)
		b.cells, b.text = slices.Grow(b.cells[:0], rows*width)[:rows*width], b.text[:0]
		for k, p := range b.pages {
			if err := b.fill(b.cells[k:], p, b.first+int64(done), rows); err != nil {
				record.Line = int64(done + 1)
				return err
			}
		}
		for i := range rows {
			record.Line, record.Cells.List, record.Cells.Text = int64(done+i+1), b.cells[i*width:][:width], b.text
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill writes a column's cells into a tile.
func (b *Batch) fill(cells []raw.Cell, p *page, first int64, rows int) error {
	width, missing := len(b.pages), raw.Cell{Number: math.NaN()}
	if p == nil {
		for i := range rows {
			cells[i*width] = missing
		}
		return nil
	}
	from, skip := p.from, int(first-p.first)
	if len(p.index) == 0 && len(from.starts) == 0 {
		for i, number := range from.numbers[skip:][:rows] {
			cells[i*width] = raw.Cell{Number: number}
		}
		// The processor cannot follow as many streams as a table has columns.
		prefetch(from.numbers[skip+rows : min(skip+2*rows, len(from.numbers))])
		return nil
	}
	for i := range rows {
		at := uint32(skip + i)
		if len(p.index) > 0 {
			at = p.index[at]
		}
		switch {
		case at == null:
			cells[i*width] = missing
		case len(from.starts) == 0:
			cells[i*width] = raw.Cell{Number: from.numbers[at]}
		default:
			start, text := len(b.text), from.text[from.starts[at]:from.starts[at+1]]
			if start+len(text) > maxTileBytes {
				return errLongCells
			}
			b.text = append(b.text, text...)
			cells[i*width] = raw.Cell{From: int32(start), To: int32(len(b.text)), Number: from.numbers[at]}
		}
	}
	return nil
}

const maxTileBytes = 512 << 20

var errLongCells = errors.New("the rows from here on hold more than 512 MiB of text, the limit; leave documents and images out of the file")
