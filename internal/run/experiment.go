package run

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/partition"
	"localsgd/internal/data/schema"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated"
	"localsgd/internal/solver/sgd/federated/compress"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows"
)

// experimentOf leaves out what has to wait for the ranks and the data.
func experimentOf(c *settings.Values) federated.Experiment {
	link, _ := solver.ParseLink(c.Link) // Resolve has checked it
	codec, _, _ := compress.Parse(c.Compress)
	return federated.Experiment{
		Participation: c.Participation, Overlap: c.Overlap, Codec: codec, NodeRounds: c.NodeRounds,
		Link: link, Stragglers: settings.Number(c.Stragglers), Seed: uint64(*c.Seed),
	}
}

func modelledCluster(c *settings.Values) solver.Cluster {
	experiment := experimentOf(c)
	return experiment.Cluster()
}

// placeExperiment follows the placing of the workers.
func (j *Job) placeExperiment() {
	j.SGD.Experiment = experimentOf(j.Config)
	for rank, place := range j.Layout {
		if place.Host == j.Layout[j.comm.Rank()].Host {
			j.SGD.HostRanks = append(j.SGD.HostRanks, rank)
		}
	}
	if j.SGD.Modelled() { // each worker is timed as if it had a core to itself
		j.SGD.Threads = 1
	}
}

// hostsKey is in the identity of a run whose model depends on which workers share a host.
const hostsKey = "workers_by_host"

// workersByHost gives each run of workers that share a host, as 4@0 for four on the first.
func (j *Job) workersByHost() string {
	var runs []string
	hosts, count := j.Layout.Hosts(), 0
	for rank, place := range j.Layout {
		first, end := cluster.Share(j.Config.Workers, rank, len(j.Layout))
		count += end - first
		if rank == len(j.Layout)-1 || j.Layout[rank+1].Host != place.Host {
			runs, count = append(runs, fmt.Sprintf("%d@%d", count, slices.Index(hosts, place.Host))), 0
		}
	}
	return strings.Join(runs, ",")
}

// describeShards records how the shards differ, where the user has chosen how to deal them,
// and weighs the workers if they differ in size. All ranks call it together.
func (j *Job) describeShards(data *load.Data) []rundir.Shard {
	kind := partition.Kind(j.Config.Partition)
	if kind == partition.Random || kind == partition.Shared {
		return nil
	}
	all := make([]float64, len(data.Schema.Labels))
	for _, rows := range data.Shards {
		floats.Add(all, classRows(rows, &data.Schema))
	}
	j.comm.Allreduce(all, collective.Sum)
	floats.Scale(1/float64(data.Rows), all)
	var own []rundir.Shard
	for _, rows := range data.Shards {
		own = append(own, describeShard(rows, &data.Schema, all))
	}
	shards := slices.Concat(cluster.Gather(j.comm, own)...)
	if kind.Uneven() {
		for _, s := range shards {
			j.SGD.Shares = append(j.SGD.Shares, float64(s.Rows)/float64(data.Rows))
		}
	}
	return shards
}

func classRows(rows *rows.Shard, s *schema.Schema) []float64 {
	counts := make([]float64, len(s.Labels))
	for i := 0; i < rows.Len() && s.Task != schema.Regression; i++ {
		counts[s.Class(rows.Label(i))]++
	}
	return counts
}

// describeShard takes each class's share of all the rows.
func describeShard(rows *rows.Shard, s *schema.Schema, all []float64) rundir.Shard {
	described, n := rundir.Shard{Rows: rows.Len()}, float64(rows.Len())
	if s.Task == schema.Regression {
		described.Quantities = &rundir.Quantities{Low: math.Inf(1), High: math.Inf(-1)}
		for i := range rows.Len() {
			q, label := described.Quantities, rows.Label(i)
			q.Low, q.Mean, q.High = min(q.Low, label), q.Mean+label/n, max(q.High, label)
		}
		return described
	}
	shares := classRows(rows, s)
	floats.Scale(1/n, shares)
	top := floats.MaxIdx(shares)
	described.Classes = &rundir.Classes{Top: s.Labels[top].String(), TopShare: shares[top], Skew: floats.Distance(shares, all, 1) / 2}
	return described
}
