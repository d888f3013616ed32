package partition

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/sys/fault"
)

// keepClientsTogether gives each client, the largest first, to the worker that has the fewest rows so far.
func (p *Plan) keepClientsTogether(staged *packed.Stage) error {
	order := countInOrder(staged, 1, func(r packed.Row) uint32 { return r.Position })
	rows := order.totals
	if len(rows) < p.Workers {
		return fault.Input("--partition %s finds %d client(s), and there are %d workers; use at most %d ranks or --workers",
			p.Kind, len(rows), p.Workers, len(rows))
	}
	if len(rows) > p.Workers {
		p.Note("%d clients share %d worker(s); --workers %d gives each its own", len(rows), p.Workers, len(rows))
	}
	emptiest, workerOf := make(byRows, p.Workers), map[uint32]uint32{}
	for worker := range emptiest {
		emptiest[worker].worker = worker
	}
	largerFirst := func(a, b uint32) int { return cmp.Or(cmp.Compare(rows[b], rows[a]), cmp.Compare(a, b)) }
	for _, client := range slices.SortedFunc(maps.Keys(rows), largerFirst) {
		workerOf[client] = uint32(emptiest[0].worker)
		emptiest[0].rows += rows[client]
		heap.Fix(emptiest, 0)
	}
	order.each(func(r packed.Row, client uint32, _ int64) { r.Worker = workerOf[client] })
	return nil
}

// byRows is a heap of a fixed size, with the emptiest worker on top.
type byRows []portion

func (h byRows) Len() int      { return len(h) }
func (h byRows) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h byRows) Push(any)      { panic("partition: the workers are fixed") }
func (h byRows) Pop() any      { panic("partition: the workers are fixed") }
func (h byRows) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].rows, h[j].rows), cmp.Compare(h[i].worker, h[j].worker)) < 0
}
