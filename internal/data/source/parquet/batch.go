package parquet

import "localsgd/internal/data/source/raw"

// Batch is some rows that lie in one page of each column. It holds a thread's reusable memory.
type Batch struct {
	file        *File
	first, rows int64 // in the row group
	pages       []*page
	decoder
}

// Decode fills in the columns, which are valid until the batch's next rows. Threads whose
// batches share pages each take those that are free.
func (b *Batch) Decode(to *raw.Batch) error {
	to.Start(int(b.rows), len(b.pages))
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
	for k, p := range b.pages {
		if p == nil {
			continue
		}
		to.Columns[k] = raw.Vector{Values: p.from, First: int(b.first - p.first), Shared: p.from != &p.own}
		if len(p.index) > 0 {
			to.Columns[k].Index = p.index[b.first-p.first:][:b.rows]
		}
	}
	return nil
}

func (b *Batch) release() {
	for _, p := range b.pages {
		if p != nil {
			p.release()
		}
	}
	b.pages = b.pages[:0]
}
