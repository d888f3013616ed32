package load

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/sys/cluster"
)

// dealGroups sends each training row's group to where the row will lie. The rows must have their places.
func (l *loader) dealGroups(data *Data, staged *stage) {
	type placed struct {
		group            uint64
		worker, position uint32
	}
	ranks := l.comm.Size()
	byRank, counts := make([][]placed, ranks), make([]int, ranks)
	for _, p := range staged.Pieces {
		p.Each(func(row int64, r packed.Row) {
			if r.Worker != heldOut {
				to := cluster.Holder(int(r.Worker), data.Workers, ranks)
				byRank[to] = append(byRank[to], placed{p.Groups[row-p.FirstRow], r.Worker, r.Position})
				counts[to]++
			}
		})
		p.Groups = nil
	}
	for _, shard := range data.Shards {
		data.Groups = append(data.Groups, make([]uint64, shard.Len()))
	}
	arrived, _ := collective.Deliver(l.comm, slices.Concat(byRank...), counts)
	for _, row := range arrived {
		data.Groups[int(row.worker)-data.FirstWorker][row.position] = row.group
	}
}
