package run

import (
	"localsgd/collective"
	"localsgd/internal/sys/memory"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/rows"
)

// RankBytes estimates the memory of a rank in a job that has one for each of the loaded workers.
// It is 0 without stored rows. All ranks call it together.
func (j *Job) RankBytes() float64 {
	task := j.Task
	if task.Dataset == nil {
		return 0
	}
	footprint, shard, workers := j.dataOptions().Footprint, task.Dataset.Shards[0], task.Dataset.Workers
	if shard.Layout().Sparse {
		footprint.Used = &memory.Used{ByRank: featuresOf(shard)}
		footprint.Used.ByAll = min(float64(task.Meta.Features), footprint.Used.ByRank*float64(workers))
		if task.used != nil {
			footprint.Used.ByAll = task.used.ByAll
		}
	}
	need := footprint.Need(float64(task.size), task.Meta.Outputs(), task.Data.Rows, workers, workers)
	stored := float64(len(shard.Data) + shard.Len()*rows.InfoBytes)
	bytes := []float64{memory.Program + memory.Buffers(j.Config.Threads) + stored + need.Each + need.Shared/float64(workers)}
	j.comm.Allreduce(bytes, collective.Max)
	return bytes[0]
}

// featuresOf counts those that some sparse rows use.
func featuresOf(shard *rows.Shard) float64 {
	used := subset.New(shard.Layout().Features)
	var index []uint32
	var values []float64
	for i := range shard.Len() {
		index, values = shard.Row(i, index[:0], values[:0])
		used.Add(index...)
	}
	used.Number()
	return float64(used.Len())
}
