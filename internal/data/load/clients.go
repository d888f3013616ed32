package load

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/random"
)

// withClients has the decoder find each row's client, as it would a group of cross-validation.
func (l *loader) withClients(choice schema.Choice) (schema.Choice, error) {
	switch column := l.Partition.column(); {
	case column == "":
	case choice.Group != "" && choice.Group != column:
		return choice, fault.Input("--partition %s and --group %s name two columns; give both the same one, or leave one out", l.Partition, choice.Group)
	default:
		choice.Group, choice.GroupFlag = column, "--partition"
	}
	return choice, nil
}

// clientOf is kept as a row's position until that is known. Its low bits are the group's bucket.
func (l *loader) clientOf(row *schema.Row) uint32 {
	return uint32(random.Keyed(l.Seed, clientKey, row.Group))
}

// keepClientsTogether gives each client, the largest first, to the worker that has the fewest rows so far.
func (l *loader) keepClientsTogether(staged *stage, plan shardPlan) error {
	order := l.countInOrder(staged, plan, func(r packedRow) uint32 { return r.position })
	rows := order.totals
	if len(rows) < l.Workers {
		return fault.Input("--partition %s finds %d client(s), and there are %d workers; use at most %d ranks or --workers", l.Partition, len(rows), l.Workers, len(rows))
	}
	if len(rows) > l.Workers {
		l.note("%d clients share %d worker(s); --workers %d gives each its own", len(rows), l.Workers, len(rows))
	}
	emptiest, workerOf := make(byRows, l.Workers), map[uint32]uint32{}
	for worker := range emptiest {
		emptiest[worker].worker = worker
	}
	for _, client := range slices.SortedFunc(maps.Keys(rows), func(a, b uint32) int { return cmp.Or(cmp.Compare(rows[b], rows[a]), cmp.Compare(a, b)) }) {
		workerOf[client] = uint32(emptiest[0].worker)
		emptiest[0].rows += rows[client]
		heap.Fix(emptiest, 0)
	}
	order.each(func(r packedRow, client uint32, _ int64) { r.worker = workerOf[client] })
	return nil
}

// byRows is a heap of a fixed size, with the emptiest worker on top.
type byRows []portion

func (h byRows) Len() int      { return len(h) }
func (h byRows) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h byRows) Push(any)      { panic("shard: the workers are fixed") }
func (h byRows) Pop() any      { panic("shard: the workers are fixed") }
func (h byRows) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].rows, h[j].rows), cmp.Compare(h[i].worker, h[j].worker)) < 0
}
