package solver

import (
	"math"

	"localsgd/internal/objective"
	"localsgd/kernels/rows"
)

// Dataset is an objective over the shards of some workers, as one rank holds it.
type Dataset struct {
	objective.Spec
	// Workers counts those of all ranks; this rank's start at FirstWorker.
	Workers, FirstWorker int
	Seed                 uint64
	// Uneven says that the shards differ in size or in kind.
	Uneven bool
	// Memory is the least that any rank may still take, in bytes, or 0 if that is not known.
	Memory float64
	// Test is this rank's part of the held-out rows, or nil if no rank has any.
	Test *rows.Shard
	// Start is the model to start from, and that of the anchor if there is one, or nil.
	Start *Weights
}

// Bound is what may be claimed of a gap: nothing, or no less than the rows' precision allows.
func (d *Dataset) Bound(gap float64) *float64 {
	switch {
	case !(gap < math.Inf(1)):
		return nil
	case gap == 0:
		return &gap
	}
	return new(max(gap, SmallestGap(d.Shards[0].Layout().Precision)))
}

// TestEngine makes passes over the test rows, whose features may be numbered apart from the shards'.
func (d *Dataset) TestEngine() *objective.Engine {
	spec := d.Spec
	spec.Shards = []*rows.Shard{d.Test}
	return objective.NewEngine(spec)
}
