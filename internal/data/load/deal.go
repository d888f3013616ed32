package load

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// waveBytes bounds what a rank sends in one exchange, give or take a piece.
var waveBytes = 2 << 20

// heldOut is the worker of a row that no worker gets.
const heldOut = ^uint32(0)

// dealer stores the rows that come to this rank, a wave at a time.
type dealer struct {
	*loader
	data         *Data
	classFactors []float64
	// out has the shards, and then the held-out rows.
	out *unfilledRows
	// Each thread has a writer, and its rows of the wave.
	writers []rowWriter
	queues  [][]packedRow
}

// deal moves the staged rows into their workers' shards, and frees the stage as it goes.
func (l *loader) deal(data *Data, staged *stage, plan shardPlan, transform *Transform, classFactors []float64, where storage) error {
	out, err := l.makeShards(data, staged, plan, len(transform.centred), where)
	if err != nil {
		return err
	}
	d := &dealer{loader: l, data: data, classFactors: classFactors, out: out, queues: make([][]packedRow, l.Threads)}
	d.writers = slices.Repeat([]rowWriter{{layout: data.Layout, transform: transform}}, l.Threads)

	rank, ranks := l.comm.Rank(), l.comm.Size()
	send, receive := make([][]byte, ranks), make([][]byte, ranks)
	// A contiguous or uneven partition may send a whole wave from every rank to one.
	limit := waveBytes
	if l.Partition == Contiguous || l.Partition.Uneven() {
		limit /= ranks
	}
	for pieces, left := staged.pieces, []float64{1}; left[0] > 0; {
		taken := 0
		for sent, kept := 0, 0; taken < len(pieces) && sent <= limit && kept <= 2*waveBytes; taken++ {
			pieces[taken].load()
			pieces[taken].each(func(_ int64, r packedRow) {
				if r.worker != heldOut && ranks > 1 {
					if to := cluster.Holder(int(r.worker), l.Workers, ranks); to != rank {
						send[to], sent = append(send[to], r.bytes()...), sent+r.size()
						return
					}
				}
				d.queue(r)
				kept += len(r.body) + headerBytes
			})
		}
		l.comm.Alltoall(send, receive)
		for from, records := range receive {
			eachPacked(records, d.queue)
			send[from] = send[from][:0]
		}
		cluster.OnThreads(l.Threads, d.store)
		for _, p := range pieces[:taken] {
			p.release()
		}
		pieces = pieces[taken:]
		left[0] = float64(len(pieces))
		l.comm.Allreduce(left, collective.Max)
	}
	return cmp.Or(l.checkStaged(), out.finish(l))
}

// shardOf is the place in out of a row's shard.
func (d *dealer) shardOf(r packedRow) int {
	if r.worker == heldOut {
		return len(d.data.Shards)
	}
	return int(r.worker) - d.data.FirstWorker
}

// queue gives a row to a thread. Only dense rows in memory have a place before they are
// written, so any other shard is filled by one thread.
func (d *dealer) queue(r packedRow) {
	const stretch = 64 // rows
	thread := uint32(d.shardOf(r))
	if !d.data.Layout.Sparse && d.out.file == nil {
		thread += r.position / stretch
	}
	thread %= uint32(len(d.queues))
	d.queues[thread] = append(d.queues[thread], r)
}

func (d *dealer) store(thread int) {
	writer := d.writers[thread] // a copy, so that the threads share no cache line
	for _, r := range d.queues[thread] {
		shard := d.shardOf(r)
		if r.worker != heldOut {
			class := 0
			if d.data.Schema.Task != schema.Regression {
				class = d.data.Schema.Class(r.label)
			}
			r.weight *= d.classFactors[class]
			if d.Folds > 0 {
				d.out.rows[shard].Folds[r.position] = r.name
			}
		}
		writer.write(d.out, shard, int(r.position), r)
	}
	d.writers[thread], d.queues[thread] = writer, d.queues[thread][:0]
}

// makeShards addresses every row, and makes room for those that will come here.
func (l *loader) makeShards(data *Data, staged *stage, plan shardPlan, centred int, where storage) (*unfilledRows, error) {
	// The held-out rows of a piece are numbered after those of the pieces before it.
	heldBefore := make([]int, len(staged.pieces)+1)
	for i, p := range staged.pieces {
		heldBefore[i+1] = heldBefore[i] + int(p.Rows-(plan.trainingRowsBefore(p.firstRow+p.Rows)-plan.trainingRowsBefore(p.firstRow)))
	}
	uneven := l.Partition.Uneven() // whose rows have their places already
	// Each thread counts the workers' rows, their non-zeros, and those of the held-out rows.
	parts := make([][]float64, l.Threads)
	cluster.OnThreads(l.Threads, func(thread int) {
		counts := pages.Make[float64](2*l.Workers + 1)
		parts[thread] = counts
		first, end := cluster.Share(len(staged.pieces), thread, l.Threads)
		held := heldBefore[first]
		for _, p := range staged.pieces[first:end] {
			p.each(func(row int64, r packedRow) {
				nonzeros := float64(int(r.nonzeros) + centred)
				if row = plan.trainingRow(row); row < 0 {
					r.worker, r.position = heldOut, uint32(held)
					held, counts[2*l.Workers] = held+1, counts[2*l.Workers]+nonzeros
					return
				}
				if !uneven {
					r.worker, r.position = plan.place(row)
				}
				counts[r.worker]++
				counts[l.Workers+int(r.worker)] += nonzeros
			})
		}
	})
	counts := parts[0]
	for _, part := range parts[1:] {
		floats.Add(counts, part)
	}
	if err := l.checkStaged(); err != nil {
		return nil, err
	}
	l.comm.Allreduce(counts[:2*l.Workers], collective.Sum)
	first, end := cluster.Share(l.Workers, l.comm.Rank(), l.comm.Size())
	var sizes []shardSize
	for worker := first; worker < end; worker++ {
		sizes = append(sizes, shardSize{int(counts[worker]), int(counts[l.Workers+worker])})
	}
	if plan.heldOut > 0 {
		sizes = append(sizes, shardSize{heldBefore[len(staged.pieces)], int(counts[2*l.Workers])})
	}
	out, err := l.makeRows(data, sizes, where)
	if err != nil {
		return nil, err
	}
	data.FirstWorker, data.Shards = first, out.rows[:end-first:end-first]
	for _, rows := range data.Shards {
		if l.Folds > 0 {
			rows.Folds = make([]uint16, rows.Len())
		}
	}
	if plan.heldOut > 0 {
		data.Test, data.TestRows = out.rows[end-first], plan.heldOut
	}
	return out, nil
}

// trainingRowsBefore counts those among the first so many rows.
func (p *shardPlan) trainingRowsBefore(row int64) int64 {
	for ; row < p.rows+p.heldOut; row++ {
		if number := p.trainingRow(row); number >= 0 {
			return number
		}
	}
	return p.rows
}

// rowWriter transforms packed rows and stores them.
type rowWriter struct {
	layout     rows.Layout
	transform  *Transform
	row, spare raw.Row
}

func (w *rowWriter) write(out *unfilledRows, shard, position int, r packedRow) {
	rows := out.rows[shard]
	if r.hasOffset {
		out.rows[shard].Offsets[position] = *r.offset()
	}
	r.unpack(&w.row, w.layout)
	index, values := w.row.Index, w.row.Values
	if w.layout.Sparse {
		index, values = w.transform.applySparse(index, values, &w.spare)
		rows.Set(position, r.label, r.weight, index, values)
		return
	}
	if w.transform.Centre != nil {
		floats.Sub(values, w.transform.Centre)
	}
	if w.transform.Factor != nil {
		floats.Mul(values, w.transform.Factor)
	}
	rows.Set(position, r.label, r.weight, nil, values)
}

// unpack gives a packed row's non-zeros for a sparse layout, or else every value.
func (r packedRow) unpack(row *raw.Row, layout rows.Layout) {
	if r.valueBytes == 4 {
		unpackValues(row, r, valuesOf[float32](r), layout)
	} else {
		unpackValues(row, r, valuesOf[float64](r), layout)
	}
}

func unpackValues[T float32 | float64](row *raw.Row, r packedRow, stored []T, layout rows.Layout) {
	if layout.Sparse {
		row.Index, row.Values = append(row.Index[:0], r.index()...), slices.Grow(row.Values[:0], len(stored))
		if r.first == scattered {
			row.Values = row.Values[:len(stored)]
			simd.Convert(row.Values, stored)
			return
		}
		for k, value := range stored {
			if value != 0 {
				row.Index, row.Values = append(row.Index, r.first+uint32(k)), append(row.Values, float64(value))
			}
		}
		return
	}
	if row.Values == nil {
		row.Values = make([]float64, layout.Features)
	}
	values := row.Values
	clear(values)
	if r.first == scattered {
		for k, feature := range r.index() {
			values[feature] = float64(stored[k])
		}
		return
	}
	simd.Convert(values[r.first:], stored)
}
