package sgd

import (
	"slices"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
	"localsgd/internal/solver/sgd/round"
)

// sgdMethod names Local SGD in a checkpoint.
const sgdMethod = ""

// sgdState is Local SGD's part of a checkpoint's state.json. It is a stored format:
// its keys keep their meaning whatever becomes of the structures that it is copied from.
type sgdState struct {
	Rounds int64 `json:"rounds"`
	Steps  int64 `json:"steps"`
	// Length is that of a round that has been paused, or 0.
	Length  int64       `json:"length"`
	Step    float64     `json:"step"`
	Lengths solver.List `json:"schedule"`
	// SumsOnly says that the workers' states are those of [sumOnly]. It is new in format 3.
	SumsOnly bool          `json:"sums_only,omitempty"`
	Momentum savedMomentum `json:"momentum"`
	Average  struct {
		Pending  int64 `json:"pending"`
		Counted  int64 `json:"counted"`
		RecentAt int64 `json:"recent_at"`
	} `json:"average"`
	Controller struct {
		NextCheck int64          `json:"due"`
		History   []savedCheck   `json:"checks"`
		Reach     float64        `json:"reach"`
		Step      savedStep      `json:"step"`
		Shortfall savedShortfall `json:"shortfall"`
		Rounds    struct {
			Drift   float64 `json:"drift"`
			Longest float64 `json:"longest"`
			Link    struct {
				Shortest float64 `json:"shortest"`
			} `json:"link"`
		} `json:"rounds"`
	} `json:"controller"`
	Trace struct {
		Points    []solver.Point `json:"points"`
		Evaluated int64          `json:"evaluated"`
		Baseline  float64        `json:"baseline"`
	} `json:"tracer"`
	Seconds  solver.Seconds `json:"nanoseconds"`
	Measured int64          `json:"rows_measured"`
}

type savedMomentum struct {
	Age       int64   `json:"age"`
	Stride    float64 `json:"stride"`
	Shrinkage float64 `json:"pull"`
}

type savedCheck struct {
	Steps     int64   `json:"steps"`
	Objective float64 `json:"objective"`
}

type savedStep struct {
	Backoff    float64 `json:"caution"`
	Recoveries int     `json:"recoveries"`
	Trial      bool    `json:"trial"`
	Predicted  float64 `json:"promise"`
	Excess     float64 `json:"gap"`
	Cleared    float64 `json:"cleared"`
}

type savedShortfall struct {
	Steps     int64   `json:"steps"`
	Gain      float64 `json:"gain"`
	Curvature float64 `json:"curvature"`
}

// sumOnly is a worker between rounds, whose model follows from the consensus and is not saved again.
// Its sum of iterates is: adding up the workers' sums now would round differently from adding them up later.
type sumOnly struct {
	worker round.Worker
	size   int
}

func (s sumOnly) State() []float64 {
	sum := make([]float64, s.size)
	s.worker.AddSum(sum)
	return sum
}

func (s sumOnly) Restore(sum []float64) { s.worker.SetSum(sum) }

func (r *sgd) sumsAreRead() bool {
	return r.averager.ofRounds == nil && (r.settings.Average != Last || r.control.Checks)
}

// snapshotOf joins a state to the run's vectors and workers.
func (r *sgd) snapshotOf(state *sgdState) solver.Snapshot {
	workers := solver.WorkerStates{Count: r.facts.Workers, First: r.facts.FirstWorker, Steps: r.team.Steps}
	if state.SumsOnly {
		workers.Steps = slices.Repeat([]int64{state.Steps}, r.team.Members)
	}
	for _, w := range r.team.Workers {
		if !state.SumsOnly {
			workers.Each = append(workers.Each, w)
		} else if r.sumsAreRead() {
			workers.Each = append(workers.Each, sumOnly{w, r.facts.Size})
		}
	}
	s := solver.Snapshot{
		Method: sgdMethod, State: state, Schedule: r.settings.Schedule, Workers: workers,
		VectorSize: func(string) int { return r.facts.Size },
		Vectors: map[string]*[]float64{
			"consensus": &r.consensus.model, "velocity": &r.consensus.velocity, "best": &r.consensus.best,
			"total": &r.averager.total, "recent": &r.averager.recent, "round-sum": &r.averager.ofRounds,
		},
	}
	r.protocol.Keep(&s)
	return s
}

func (r *sgd) snapshot() solver.Snapshot {
	s := &sgdState{
		Rounds: r.Rounds, Steps: r.Steps, Length: r.length, Step: r.step, Lengths: r.lengths, Seconds: r.Seconds, Measured: r.tally(),
		SumsOnly: r.length == 0 && !r.settings.Overlap, // overlapped workers never meet
	}
	s.Average.Pending, s.Average.Counted, s.Average.RecentAt = r.averager.pending, r.averager.counted, r.averager.recentAt
	s.Trace.Points, s.Trace.Evaluated, s.Trace.Baseline = r.Trace, r.evaluator.last, r.evaluator.baseline
	from, to := &r.control.State, &s.Controller
	s.Momentum, to.Shortfall = savedMomentum(from.Momentum), savedShortfall(from.Shortfall)
	to.NextCheck, to.Reach, to.Step = from.NextCheck, from.Reach, savedStep(from.Step)
	to.Rounds.Drift, to.Rounds.Longest, to.Rounds.Link.Shortest = from.Rounds.Drift, from.Rounds.Longest, from.Rounds.Shortest
	for _, check := range from.History {
		to.History = append(to.History, savedCheck(check))
	}
	return r.snapshotOf(s)
}

// resume continues from the checkpoint, if there is one and that is asked for.
func (r *sgd) resume(sumsOnly bool) (resumed bool, err error) {
	s := &sgdState{SumsOnly: sumsOnly}
	resumed, err = r.Checkpoints.Load(r.Comm, r.snapshotOf(s))
	if !resumed || err != nil {
		return false, err
	}
	r.Rounds, r.Steps, r.length, r.step, r.lengths, r.Seconds = s.Rounds, s.Steps, s.Length, s.Step, s.Lengths, s.Seconds
	r.measured, r.Bytes = s.Measured, float64(s.Rounds)*r.roundBytes
	r.averager.pending, r.averager.counted, r.averager.recentAt = s.Average.Pending, s.Average.Counted, s.Average.RecentAt
	r.Trace, r.evaluator.last, r.evaluator.baseline = s.Trace.Points, s.Trace.Evaluated, s.Trace.Baseline
	from, to := &s.Controller, &r.control.State
	to.Momentum, to.Shortfall = control.MomentumState(s.Momentum), control.Shortfall(from.Shortfall)
	to.NextCheck, to.Reach, to.Step = from.NextCheck, from.Reach, control.StepState(from.Step)
	to.Rounds = control.RoundState{Drift: from.Rounds.Drift, Longest: from.Rounds.Longest, Shortest: from.Rounds.Link.Shortest}
	for _, check := range from.History {
		to.History = append(to.History, control.Check(check))
	}
	if sumsOnly {
		for i := range r.team.Steps {
			r.team.Steps[i] = r.Steps
		}
		r.protocol.Place(r.consensus.model)
	}
	r.Clock.Charge(&r.Seconds.Checkpoint)
	return true, nil
}
