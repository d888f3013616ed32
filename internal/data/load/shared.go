package load

import (
	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows"
)

// wave is some rows on their way to all ranks. Row i has the values up to Ends[i].
type wave struct {
	Labels, Weights, Values []float64
	Index                   []uint32
	Ends                    []int
}

// Replicate gives every rank all the training rows, in the order of the ranks, each of which
// must hold one shard. A single rank gets its own shard, and no copy. All ranks call it together.
func (d *Data) Replicate(comm collective.Comm) *rows.Shard {
	own := d.Shards[0]
	if comm.Size() == 1 {
		return own
	}
	// A wave is a megabyte or so, but for very many ranks.
	valuesInWave := max(1<<10, 1<<17/comm.Size())
	next, total := make([]int, comm.Size()), 0
	for rank, count := range cluster.Gather(comm, own.Len()) {
		next[rank], total = total, total+count
	}
	all := rows.New(d.Layout, total, int(d.Nonzeros))
	for sent, stored := 0, 0; stored < total; {
		var out wave
		for ; sent < own.Len() && len(out.Values)+len(out.Ends) < valuesInWave; sent++ {
			out.Index, out.Values = own.Row(sent, out.Index, out.Values)
			out.Labels, out.Weights = append(out.Labels, own.Label(sent)), append(out.Weights, own.Weight(sent))
			out.Ends = append(out.Ends, len(out.Values))
		}
		for rank, in := range cluster.Gather(comm, out) {
			start := 0
			for i, end := range in.Ends {
				all.Set(next[rank], in.Labels[i], in.Weights[i], in.Index[start:end], in.Values[start:end])
				start, next[rank], stored = end, next[rank]+1, stored+1
			}
		}
	}
	return all
}
