package train

import (
	"math"
	"sync/atomic"
)

// Remote lets other goroutines watch and stop one rank's run.
type Remote struct {
	stop, save atomic.Bool

	workers, limit atomic.Int64
	steps, rounds  atomic.Int64 // steps are summed over this rank's workers
	objective      atomic.Uint64
}

// Stop asks all ranks to save a checkpoint and end, even in the middle of a round.
func (r *Remote) Stop() { r.stop.Store(true) }

// Stopped reports whether Stop has been called on this rank.
func (r *Remote) Stopped() bool { return r.stop.Load() }

func (r *Remote) pausing() bool { return r.stop.Load() || r.save.Load() }

// Reading is a glance at a run.
type Reading struct {
	// Steps is a worker's, of Limit; that is 0 if the run's length is not known.
	Steps, Limit, Rounds int64
	// Objective is the latest that was measured, or 0.
	Objective float64
}

// Read says how far the run has come.
func (r *Remote) Read() Reading {
	return Reading{
		Steps: r.steps.Load() / max(1, r.workers.Load()), Limit: r.limit.Load(), Rounds: r.rounds.Load(),
		Objective: math.Float64frombits(r.objective.Load()),
	}
}

// Round is the round that is under way, or 0 before and after the rounds.
func (r *Remote) Round() int64 {
	if r.workers.Load() == 0 {
		return 0
	}
	return r.rounds.Load() + 1
}
