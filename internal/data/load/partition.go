package load

import (
	"math"
	"math/bits"

	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/random"
)

// Partition says which rows go to which worker.
type Partition string

// The partitions.
const (
	// Random deals each P consecutive rows to the P workers, from a random one
	// onwards. Shards are even, and alike however the file is sorted.
	Random     Partition = "random"
	RoundRobin Partition = "round-robin"
	Contiguous Partition = "contiguous"
)

// Keys that keep this package's draws apart from the others of the same seed.
const (
	partitionKey = iota + 1<<32
	holdoutKey
	foldKey
	sampleKey
)

// shardPlan gives every row its place, from the row's number alone.
type shardPlan struct {
	partition     Partition
	seed          uint64
	workers       int64
	rows, heldOut int64 // rows does not include heldOut
}

func (l *loader) planShards(rows int64) (shardPlan, error) {
	held := int64(math.Round(l.Holdout * float64(rows)))
	plan := shardPlan{partition: l.Partition, seed: l.Seed, workers: int64(l.Workers), rows: rows - held, heldOut: held}
	switch {
	case l.Holdout > 0 && (held == 0 || held == rows):
		return plan, fault.Input("--holdout %v of %d rows leaves none to test or none to train on", l.Holdout, rows)
	case plan.rows < plan.workers:
		return plan, fault.Input("there are more workers (%d) than training rows (%d); use at most %d ranks or --workers", l.Workers, plan.rows, plan.rows)
	case plan.rows/plan.workers >= MaxShardRows:
		return plan, fault.Input("a worker can hold at most %d rows; use at least %d workers", MaxShardRows, plan.rows/MaxShardRows+1)
	}
	return plan, nil
}

// trainingRow is a row's number among the training rows, or -1 if it is held out.
// One row at random is held out from each of heldOut equal stretches.
func (p *shardPlan) trainingRow(row int64) int64 {
	if p.heldOut == 0 {
		return row
	}
	all := p.rows + p.heldOut
	stretch := scaleDown(row, p.heldOut, 0, all)
	start, end := scaleDown(stretch, all, p.heldOut-1, p.heldOut), scaleDown(stretch+1, all, p.heldOut-1, p.heldOut)
	draws := random.Keyed(p.seed, holdoutKey, uint64(stretch))
	switch held := start + int64(draws.Below(uint64(end-start))); {
	case row == held:
		return -1
	case row > held:
		return row - stretch - 1
	default:
		return row - stretch
	}
}

// scaleDown is (a*b + c)/d without overflow.
func scaleDown(a, b, c, d int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	low, carry := bits.Add64(low, uint64(c), 0)
	quotient, _ := bits.Div64(high+carry, low, uint64(d))
	return int64(quotient)
}

// place gives a training row's worker, and its position in that worker's shard.
func (p *shardPlan) place(row int64) (worker, position uint32) {
	if p.partition == Contiguous {
		holder := cluster.Holder(row, p.rows, int(p.workers))
		first, _ := cluster.Share(p.rows, holder, int(p.workers))
		return uint32(holder), uint32(row - first)
	}
	group, seat := row/p.workers, row%p.workers
	if p.partition != RoundRobin {
		draws := random.Keyed(p.seed, partitionKey, uint64(group))
		seat += int64(draws.Below(uint64(p.workers)))
		if seat >= p.workers {
			seat -= p.workers
		}
	}
	return uint32(seat), uint32(group)
}
