package load

import (
	"localsgd/kernels/rows"
	"localsgd/kernels/rows/spill"
)

// shardSize is the room that a shard needs.
type shardSize struct{ rows, nonzeros int }

// unfilledRows are shards that are being written.
type unfilledRows struct {
	rows    []*rows.Shard
	writers []*spill.Writer
	file    *spill.File // or nil
}

// makeRows makes room for shards, and for their offsets if the data has any. All ranks call it together.
func (l *loader) makeRows(data *Data, layout rows.Layout, sizes []shardSize, where storage) (*unfilledRows, error) {
	u := &unfilledRows{}
	if where.spilled {
		if err := l.disk.spillFailed(u.makeSpilled(l, layout, sizes, where.window)); err != nil {
			return nil, err
		}
	}
	for i, size := range sizes {
		if !where.spilled {
			u.rows = append(u.rows, rows.New(layout, size.rows, size.nonzeros))
		}
		if data.Schema.Table.Offset() != nil {
			u.rows[i].Offsets = make([]float64, size.rows)
		}
	}
	return u, nil
}

func (u *unfilledRows) makeSpilled(l *loader, layout rows.Layout, sizes []shardSize, window int) (err error) {
	if u.file, err = spill.Create(l.Spill); err != nil {
		return err
	}
	// As in memory, a shard starts on a cache line, and a spare one gives an empty last row an address.
	const line, allWaiting = 64, 8 << 20
	starts := []int{0}
	for _, size := range sizes {
		bytes := layout.Room(size.rows, size.nonzeros)
		starts = append(starts, int(u.file.Reserve(bytes))+bytes)
	}
	u.file.Reserve(line)
	mapping, err := u.file.Map(window)
	if err != nil {
		u.file.Close()
		return err
	}
	for i, size := range sizes {
		out := &spill.Writer{File: u.file, Limit: allWaiting / len(sizes)}
		u.writers = append(u.writers, out)
		u.rows = append(u.rows, rows.NewSpilled(layout, size.rows, size.nonzeros, mapping, starts[i], out))
	}
	return nil
}

// finish completes the file, if there is one. All ranks call it together.
func (u *unfilledRows) finish(d *disk) error {
	if u.file == nil {
		return nil
	}
	for _, out := range u.writers {
		out.Flush()
	}
	u.file.Close()
	return d.spillFailed(u.file.Err())
}
