package partition

import (
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/random"
)

// The limits on a plan.
const (
	MaxWorkers = 1 << 16
	// MaxShardRows leaves room in 32 bits for the rows that are visited twice.
	MaxShardRows = 1<<31 - 1
	MaxFolds     = 1000
)

// Keys that keep this package's draws apart from the others of the same seed.
const (
	partitionKey = iota + 1<<32
	holdoutKey
	foldKey
)

// Plan says how the rows are to be shared out. All ranks call its methods together.
type Plan struct {
	Kind    Kind
	Workers int
	Seed    uint64
	// Holdout is the fraction of the rows to set aside as test data.
	Holdout float64
	// Folds, if not 0, is the number of folds to put the training rows in.
	Folds int
	// FoldsOptional fills as many of them as the rows allow, and says nothing of those left empty.
	FoldsOptional bool
	// Group and Time are the columns of --group and --time, if there are any.
	Group, Time string
	// SplitsGroups holds rows out whatever their group, as the releases did.
	SplitsGroups bool
	// Note hears what the user should be told.
	Note func(format string, args ...any)
}

// CheckWorkers refuses too few or too many workers for the training rows.
func (p *Plan) CheckWorkers(rows int64) error {
	switch workers := int64(p.Workers); {
	case rows < workers:
		return fault.Input("there are more workers (%d) than training rows (%d); use at most %[2]d ranks or --workers", workers, rows)
	case rows/workers >= MaxShardRows:
		return fault.Input("a worker can hold at most %d rows; use at least %d workers", MaxShardRows, rows/MaxShardRows+1)
	}
	return nil
}

// Place gives one of so many training rows its worker, and its position in that worker's shard.
// It is for the even partitions, which need only the row's number.
func (p *Plan) Place(row, rows int64) (worker, position uint32) {
	if p.Workers == 1 {
		return 0, uint32(row)
	}
	if p.Kind == Contiguous {
		holder := cluster.Holder(row, rows, p.Workers)
		first, _ := cluster.Share(rows, holder, p.Workers)
		return uint32(holder), uint32(row - first)
	}
	workers := int64(p.Workers)
	group, seat := row/workers, row%workers
	if p.Kind != RoundRobin {
		draws := random.Keyed(p.Seed, partitionKey, uint64(group))
		seat += int64(draws.Below(uint64(workers)))
		if seat >= workers {
			seat -= workers
		}
	}
	return uint32(seat), uint32(group)
}

// PlaceUnevenly gives each training row its worker and position, under an uneven partition.
func (p *Plan) PlaceUnevenly(staged *packed.Stage, s *schema.Schema) error {
	if p.Kind.Column() == "" {
		p.skewLabels(staged, s)
	} else if err := p.keepClientsTogether(staged); err != nil {
		return err
	}
	order := countInOrder(staged, 1, func(r packed.Row) uint32 { return r.Worker })
	for _, rows := range order.totals {
		if rows > MaxShardRows {
			return fault.Input("--partition %s gives one worker %d rows, and it can hold at most %d; choose a more even partition",
				p.Kind, rows, MaxShardRows)
		}
	}
	order.each(func(r packed.Row, _ uint32, earlier int64) { r.Position = uint32(earlier) })
	return nil
}
