package run

import (
	"math"
	"slices"

	"localsgd/internal/data/load"
	"localsgd/internal/data/partition"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/theory"
	"localsgd/kernels/rows"
)

// planSharing loads one shard for each rank, in the order of the file, and charges it with the rank's workers.
func (j *Job) planSharing(options *load.Options) {
	each := math.Ceil(float64(j.Config.Workers) / float64(j.comm.Size()))
	options.Partition, options.Workers = partition.Contiguous, j.comm.Size()
	options.Footprint.WorkerVectors *= each
	options.Footprint.WorkerBytes *= each
	options.Footprint.ScoreBytes *= float64(j.Config.Workers)
}

// shareRows gives every rank all the rows, if there is room for them beside its part.
func (j *Job) shareRows(data *load.Data, outputs int) (*rows.Shard, error) {
	var err error
	if data.Shards[0].Spilled != nil {
		err = fault.Input("--partition shared needs all rows in the memory of each rank, and they do not fit; " +
			"raise --memory, or choose another --partition")
	}
	if err := cluster.Agree(j.comm, err); err != nil {
		return nil, err
	}
	if ranks := j.comm.Size(); ranks > 1 {
		footprint, bytes := j.dataOptions().Footprint, float64(data.Layout.Bytes(int(data.Rows), int(data.Nonzeros)))
		need := footprint.Need(float64((data.Schema.Features+1)*outputs), outputs, data.Rows, ranks, ranks)
		need.Shared, need.Each = need.Shared+bytes, need.Each+bytes+footprint.RowBytes*float64(data.Rows)
		need.What = "all the rows, under --partition shared"
		if err := j.checkMemory(need, ranks); err != nil {
			return nil, err
		}
	}
	return data.Replicate(j.comm), nil
}

// overfitsShards is the caution for rounds that are longer than a shard, or empty. It spares
// shards that are meant to differ, and the methods that correct for that or take no local steps.
func (j *Job) overfitsShards() string {
	c := j.Config
	alike := slices.Contains([]partition.Kind{partition.Random, partition.RoundRobin}, partition.Kind(c.Partition))
	if !alike || c.Method != settings.SGD && c.Method != settings.FedAc || c.FullBatch() || c.Workers == 1 || j.Task.Data == nil {
		return ""
	}
	list, _ := j.SGD.Schedule.(solver.List)
	var longest int64
	for _, stretch := range list {
		longest = max(longest, stretch.Steps)
	}
	if j.SGD.Steps > 0 {
		longest = min(longest, j.SGD.Steps)
	}
	return theory.RoundBeyondShard(longest, c.Batch, j.Task.Data.Rows/int64(c.Workers))
}
