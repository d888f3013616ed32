package load

import (
	"unsafe"

	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/kernels"
	"localsgd/kernels/rows/spill"
	"localsgd/kernels/simd"
)

// rowSink takes the rows of one shard.
type rowSink interface {
	Set(i int, label, weight float64, index []uint32, values []float64)
}

// shardSize is the room that a shard needs.
type shardSize struct{ rows, nonzeros int }

// unfilledRows are shards that are being written.
type unfilledRows struct {
	rows  []*kernels.Rows
	sinks []rowSink
	file  *spill.File // or nil
}

// makeRows makes room for shards, and for their offsets if the data has any. All ranks call it together.
func (l *loader) makeRows(data *Data, sizes []shardSize, where storage) (*unfilledRows, error) {
	u := &unfilledRows{}
	if where.spilled {
		if err := l.spillFailed(u.makeSpilled(l, data.Layout, sizes, where.window)); err != nil {
			return nil, err
		}
	}
	for i, size := range sizes {
		if !where.spilled {
			rows := kernels.NewRows(data.Layout, size.rows, size.nonzeros)
			u.rows, u.sinks = append(u.rows, rows), append(u.sinks, rows)
		}
		if data.Schema.Table.Offset() != nil {
			simd.TableOf(u.rows[i]).Offsets = make([]float64, size.rows)
		}
	}
	return u, nil
}

func (l *loader) spillFailed(cause error) (err error) {
	if cause != nil {
		err = fault.Input("not enough memory for the rows, and %w; give --spill a directory with room for them twice, or use more ranks or memory", l.cannotSpill(cause))
	}
	return cluster.Agree(l.comm, err)
}

func (u *unfilledRows) makeSpilled(l *loader, layout kernels.Layout, sizes []shardSize, window int) (err error) {
	if u.file, err = spill.Create(l.Spill); err != nil {
		return err
	}
	// As in memory, a shard starts on a cache line, and a spare one gives an empty last row an address.
	const line, allWaiting = 64, 8 << 20
	starts := []int{0}
	for _, size := range sizes {
		bytes := (valueBytes(layout, size) + line) &^ (line - 1)
		starts = append(starts, int(u.file.Reserve(bytes))+bytes)
	}
	u.file.Reserve(line)
	mapping, err := u.file.Map(window)
	if err != nil {
		u.file.Close()
		return err
	}
	for i, size := range sizes {
		part := &spill.Rows{Mapping: mapping, Start: starts[i], ItemBytes: int(layout.Precision) / 8}
		if layout.Sparse {
			part.ItemBytes *= 2
		}
		part.BlockRows = max(1, spill.BlockBytes*size.rows/(starts[i+1]-starts[i]))
		table := simd.Table{Info: make([]simd.RowInfo, size.rows), Data: mapping.Data[starts[i]:starts[i+1]], Extras: &simd.Extras{Spilled: part}}
		u.rows = append(u.rows, simd.RowsOf(layout, table).(*kernels.Rows))
		u.sinks = append(u.sinks, &spilledSink{
			layout: layout, info: table.Info, part: part,
			out: spill.Writer{File: u.file, Limit: allWaiting / len(sizes)},
		})
	}
	return nil
}

func valueBytes(layout kernels.Layout, size shardSize) int {
	return layout.Bytes(size.rows, size.nonzeros) - size.rows*int(unsafe.Sizeof(simd.RowInfo{}))
}

// finish completes the file, if there is one. All ranks call it together.
func (u *unfilledRows) finish(l *loader) error {
	if u.file == nil {
		return nil
	}
	for _, sink := range u.sinks {
		sink.(*spilledSink).out.Flush()
	}
	u.file.Close()
	return l.spillFailed(u.file.Err())
}

// spilledSink has package kernels lay out each row, and then copies it to the file.
type spilledSink struct {
	layout kernels.Layout
	info   []simd.RowInfo
	part   *spill.Rows
	out    spill.Writer

	// recent is one row, which is set again and again, and has room for so many sparse values.
	recent *kernels.Rows
	room   int
	// used counts the bytes of sparse rows.
	used int
}

func (s *spilledSink) Set(i int, label, weight float64, index []uint32, values []float64) {
	if s.recent == nil || s.layout.Sparse && s.room < len(values) {
		s.room = 2 * len(values)
		s.recent = kernels.NewRows(s.layout, 1, s.room)
	}
	simd.Rewind(s.recent)
	s.recent.Set(0, label, weight, index, values)
	table := simd.TableOf(s.recent)
	info := table.Info[0]
	data := table.Data[info.Offset:][:int(info.Items)*s.part.ItemBytes]
	info.Offset = i * len(data)
	if s.layout.Sparse {
		info.Offset, s.used = s.used, s.used+len(data)
	}
	s.info[i] = info
	s.out.Write(data, int64(s.part.Start+info.Offset))
}
