package load

import (
	"cmp"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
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
	queues  [][]packed.Row
	slabs   sync.Mutex
}

// deal moves the staged rows into their workers' shards, and frees the stage as it goes.
func (l *loader) deal(data *Data, staged *stage, classFactors []float64, where storage) error {
	transform := &data.afterShift
	out, err := l.makeShards(data, staged, len(transform.Centred), where)
	if err != nil {
		return err
	}
	if l.KeepGroups {
		l.dealGroups(data, staged)
	}
	d := &dealer{loader: l, data: data, classFactors: classFactors, out: out, queues: make([][]packed.Row, l.Threads)}
	d.writers = slices.Repeat([]rowWriter{{layout: data.Layout, transform: transform}}, l.Threads)

	rank, ranks := l.comm.Rank(), l.comm.Size()
	if ranks == 1 && d.anyThreadWrites() {
		d.storeOwn(staged.Pieces)
		return cmp.Or(l.disk.checkStaged(), out.finish(l.disk))
	}
	if ranks == 1 && out.file == nil && l.disk.staged == nil && !transform.Fetches() {
		d.storeByShard(&staged.Stage)
		return nil
	}
	send, receive := make([][]byte, ranks), make([][]byte, ranks)
	// A contiguous or uneven partition may send a whole wave from every rank to one.
	limit := waveBytes
	if l.Partition == partition.Contiguous || l.Partition.Uneven() {
		limit /= ranks
	}
	for pieces, left := staged.Pieces, []float64{1}; left[0] > 0; {
		taken := 0
		for sent, kept := 0, 0; taken < len(pieces) && sent <= limit && kept <= 2*waveBytes; taken++ {
			pieces[taken].Load()
			pieces[taken].Each(func(_ int64, r packed.Row) {
				if r.Worker != heldOut && ranks > 1 {
					if to := cluster.Holder(int(r.Worker), data.Workers, ranks); to != rank {
						send[to], sent = append(send[to], r.Bytes()...), sent+r.Size()
						return
					}
				}
				d.queue(r)
				kept += len(r.Body) + packed.HeaderBytes
			})
		}
		l.comm.Alltoall(send, receive)
		for from, records := range receive {
			packed.Each(records, d.queue)
			send[from] = send[from][:0]
		}
		transform.Prepare(l.comm, d.eachQueued)
		cluster.OnThreads(l.Threads, d.store)
		for _, p := range pieces[:taken] {
			p.Release()
		}
		pieces = pieces[taken:]
		left[0] = float64(len(pieces))
		l.comm.Allreduce(left, collective.Max)
	}
	return cmp.Or(l.disk.checkStaged(), out.finish(l.disk))
}

// shardOf is the place in out of a row's shard.
func (d *dealer) shardOf(r packed.Row) int {
	if r.Worker == heldOut {
		return len(d.data.Shards)
	}
	return int(r.Worker) - d.data.FirstWorker
}

// anyThreadWrites is true of dense rows in memory, which have a place before they are written. Any other shard is filled by one thread.
func (d *dealer) anyThreadWrites() bool { return !d.data.Layout.Sparse && d.out.file == nil }

// storeOwn needs no waves, since no row travels. The threads work far apart, so that two seldom fault in the same page.
func (d *dealer) storeOwn(pieces []*packed.Piece) {
	cluster.OnThreads(d.Threads, func(thread int) {
		writer := d.writers[thread]
		first, end := cluster.Share(len(pieces), thread, d.Threads)
		for _, p := range pieces[first:end] {
			p.Load()
			p.Each(func(_ int64, r packed.Row) { d.storeRow(&writer, r) })
			d.release(p)
		}
	})
}

// release frees a piece, on any thread.
func (d *dealer) release(p *packed.Piece) {
	d.slabs.Lock()
	defer d.slabs.Unlock()
	p.Release()
}

// storeByShard needs no waves either. Every thread goes through all the pieces, and stores the rows of its own shards.
// None gets more than a wave ahead of the last, since a piece is freed only when all have passed it.
func (d *dealer) storeByShard(staged *packed.Stage) {
	pieces, threads := staged.Pieces, min(d.Threads, len(d.out.rows))
	lead := 1 + int(2*int64(waveBytes)*int64(len(pieces))/max(1, staged.Bytes))
	visitors := make([]sync.WaitGroup, len(pieces))
	for i := range visitors {
		visitors[i].Add(threads)
	}
	cluster.OnThreads(threads, func(thread int) {
		writer, next := d.writers[thread], 0
		defer func() { // after a panic, which the others must not wait for
			for ; next < len(pieces); next++ {
				visitors[next].Done()
			}
		}()
		for ; next < len(pieces); next++ {
			if passed := next - lead - 1; passed >= 0 {
				// The threads take turns, since the kernel gives freed pages to the core that freed them.
				if visitors[passed].Wait(); passed%threads == thread {
					d.release(pieces[passed])
				}
			}
			pieces[next].Each(func(_ int64, r packed.Row) {
				if d.shardOf(r)%threads == thread {
					d.storeRow(&writer, r)
				}
			})
			visitors[next].Done()
		}
	})
	staged.Release()
}

// queue gives a row to a thread.
func (d *dealer) queue(r packed.Row) {
	const stretch = 64 // rows
	thread := uint32(d.shardOf(r))
	if d.anyThreadWrites() {
		thread += r.Position / stretch
	}
	thread %= uint32(len(d.queues))
	d.queues[thread] = append(d.queues[thread], r)
}

func (d *dealer) eachQueued(visit func(packed.Row)) {
	for _, queue := range d.queues {
		for _, r := range queue {
			visit(r)
		}
	}
}

func (d *dealer) store(thread int) {
	writer := d.writers[thread] // a copy, so that the threads share no cache line
	for _, r := range d.queues[thread] {
		d.storeRow(&writer, r)
	}
	d.writers[thread], d.queues[thread] = writer, d.queues[thread][:0]
}

func (d *dealer) storeRow(writer *rowWriter, r packed.Row) {
	shard, weight := d.shardOf(r), r.Weight // other threads may be reading the row
	if r.Worker != heldOut {
		class := 0
		if d.data.Schema.Task != schema.Regression {
			class = d.data.Schema.Class(r.Label)
		}
		weight *= d.classFactors[class]
		if d.Folds > 0 {
			d.out.rows[shard].Folds[r.Position] = r.Name
		}
	}
	writer.write(d.out, shard, int(r.Position), r, weight)
}

// makeShards addresses every row, and makes room for those that will come here.
func (l *loader) makeShards(data *Data, staged *stage, centred int, where storage) (*unfilledRows, error) {
	// The held-out rows of a piece are numbered after those of the pieces before it.
	heldBefore := make([]int, len(staged.Pieces)+1)
	for i, p := range staged.Pieces {
		heldBefore[i+1] = heldBefore[i] + p.HeldRows()
	}
	uneven := l.Partition.Uneven() // whose rows have their places already
	// Each thread counts the workers' rows, their non-zeros, and those of the held-out rows.
	parts := make([][]float64, l.Threads)
	cluster.OnThreads(l.Threads, func(thread int) {
		counts := pages.Make[float64](2*data.Workers + 1)
		parts[thread] = counts
		first, end := cluster.Share(len(staged.Pieces), thread, l.Threads)
		held := heldBefore[first]
		for _, p := range staged.Pieces[first:end] {
			number := p.FirstRow - p.HeldBefore
			p.Each(func(row int64, r packed.Row) {
				nonzeros := float64(int(r.Nonzeros) + centred)
				if !p.Trains(row) {
					r.Worker, r.Position = heldOut, uint32(held)
					held, counts[2*data.Workers] = held+1, counts[2*data.Workers]+nonzeros
					return
				}
				if !uneven {
					r.Worker, r.Position = l.plan.Place(number, data.Rows)
				}
				number++
				counts[r.Worker]++
				counts[data.Workers+int(r.Worker)] += nonzeros
			})
		}
	})
	counts := parts[0]
	for _, part := range parts[1:] {
		floats.Add(counts, part)
	}
	if err := l.disk.checkStaged(); err != nil {
		return nil, err
	}
	l.comm.Allreduce(counts[:2*data.Workers], collective.Sum)
	first, end := cluster.Share(data.Workers, l.comm.Rank(), l.comm.Size())
	var sizes []shardSize
	for worker := first; worker < end; worker++ {
		sizes = append(sizes, shardSize{int(counts[worker]), int(counts[data.Workers+worker])})
	}
	if staged.HeldOut > 0 {
		sizes = append(sizes, shardSize{heldBefore[len(staged.Pieces)], int(counts[2*data.Workers])})
	}
	out, err := l.makeRows(data, data.Layout, sizes, where)
	if err != nil {
		return nil, err
	}
	data.FirstWorker, data.Shards = first, out.rows[:end-first:end-first]
	for _, rows := range data.Shards {
		if l.Folds > 0 {
			rows.Folds = make([]uint16, rows.Len())
		}
	}
	if staged.HeldOut > 0 {
		data.Test, data.TestRows = out.rows[end-first], staged.HeldOut
	}
	return out, nil
}

// rowWriter transforms packed rows and stores them.
type rowWriter struct {
	layout     rows.Layout
	transform  *scale.Transform
	row, spare raw.Row
}

func (w *rowWriter) write(out *unfilledRows, shard, position int, r packed.Row, weight float64) {
	rows := out.rows[shard]
	if r.HasOffset {
		out.rows[shard].Offsets[position] = *r.Offset()
	}
	// Rows are packed only if no transform changes them.
	if r.ValueBytes == 0 && w.layout.Sparse && w.packs() {
		rows.SetOnes(position, r.Label, weight, r.Index())
		return
	}
	r.Unpack(&w.row, w.layout.Features, w.layout.Sparse)
	index, values := w.row.Index, w.row.Values
	if w.layout.Sparse {
		index, values = w.transform.ApplySparse(index, values, &w.spare)
		if w.packs() {
			index, values = withoutZeros(index, values)
		}
		rows.Set(position, r.Label, weight, index, values)
		return
	}
	w.transform.ApplyDense(values)
	rows.Set(position, r.Label, weight, nil, values)
}

func (w *rowWriter) packs() bool { return w.layout.Form != rows.Floats }

// withoutZeros drops those that a file spelt out, since an entry without a value stands for 1.
func withoutZeros(index []uint32, values []float64) ([]uint32, []float64) {
	kept := 0
	for k, value := range values {
		if value != 0 {
			index[kept], values[kept] = index[k], value
			kept++
		}
	}
	return index[:kept], values[:kept]
}
