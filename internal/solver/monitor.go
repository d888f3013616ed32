package solver

import (
	"cmp"
	"math"
	"sync/atomic"
)

// Monitor lets other goroutines watch and stop one rank's run.
type Monitor struct {
	stop, save, running atomic.Bool

	workers, limit atomic.Int64
	steps, rounds  atomic.Int64 // steps are summed over this rank's workers
	objective      atomic.Uint64
	proof          atomic.Pointer[proof]
}

// Stop asks all ranks to save a checkpoint and end. This rank breaks off its round; one
// that was not asked itself hears of it at the end of its own.
func (m *Monitor) Stop() { m.stop.Store(true) }

// Pausing reports whether a stop or a checkpoint has been asked for.
func (m *Monitor) Pausing() bool { return m.stop.Load() || m.save.Load() }

// Reading is how far a run has come.
type Reading struct {
	// Steps is a worker's, of Limit; that is 0 if the run's length is not known.
	Steps, Limit, Rounds int64
	// Objective is the latest that was measured, or 0.
	Objective float64
	// GapBound is the latest proven gap, or 0. Done is the share of the way to the tolerance
	// that the bound has come on a log axis, or 0.
	GapBound, Done float64
}

// proof is how far the bound has come. first is where it began, as a share of the objective.
type proof struct{ gap, done, first float64 }

// Show takes in an objective, and a bound on its excess over the optimum, in a run that is to prove tol.
func (m *Monitor) Show(objective, excess, tol float64) {
	m.objective.Store(math.Float64bits(objective))
	share := excess / objective
	if !(share > 0 && share < math.Inf(1)) {
		return
	}
	now := *cmp.Or(m.proof.Load(), &proof{first: max(share, 1)})
	now.gap, now.done = 0, min(1, max(now.done, math.Log(now.first/share)/math.Log(now.first/tol)))
	if share < 1 {
		now.gap = excess / (objective - excess)
	}
	m.proof.Store(&now)
}

// Read says how far the run has come.
func (m *Monitor) Read() Reading {
	proven := cmp.Or(m.proof.Load(), &proof{})
	return Reading{
		Steps: m.steps.Load() / max(1, m.workers.Load()), Limit: m.limit.Load(), Rounds: m.rounds.Load(),
		Objective: math.Float64frombits(m.objective.Load()), GapBound: proven.gap, Done: proven.done,
	}
}

// Round is the round that is under way, or 0 before and after the rounds.
func (m *Monitor) Round() int64 {
	if !m.running.Load() {
		return 0
	}
	return m.rounds.Load() + 1
}

// Stopping reports whether this rank has been asked to stop.
func (m *Monitor) Stopping() bool { return m.stop.Load() }

// AddSteps counts steps of this rank's workers.
func (m *Monitor) AddSteps(steps int64) { m.steps.Add(steps) }

// AddRounds counts rounds of earlier fits, until the next round ends.
func (m *Monitor) AddRounds(rounds int64) { m.rounds.Add(rounds) }

// ShowSearch takes in the share of a search for the penalty that is done.
func (m *Monitor) ShowSearch(done float64) { m.proof.Store(&proof{done: done}) }

// EndSearch leaves the progress to [Monitor.Show].
func (m *Monitor) EndSearch() { m.proof.Store(nil) }
