package newton

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/spread"
	"localsgd/kernels/rows"
)

// Settings say how to train by Newton rounds.
type Settings struct {
	// Schedule gives the number of local steps in each round; nil leaves it to the solver.
	Schedule solver.Schedule
	Goal
	// EvalEvery never changes the model.
	EvalEvery solver.EvalInterval
	// Start is the first model, or nil.
	Start   *solver.Weights
	Cluster solver.Cluster
	// Consume lets the run leave sparse rows renumbered, and so give no whole model; see [solver.Result].
	Consume bool
	// Checkpoints and Monitor may be nil.
	Checkpoints *solver.Checkpoints
	Monitor     *solver.Monitor
}

// loop is one rank's view of a run of Newton rounds.
type loop struct {
	solver.Session
	settings Settings
	data     solver.Dataset
	engine   *objective.Engine
	fit      *Solver
	// lengths lists the rounds that took local steps, and step is the last one's size.
	lengths solver.List
	last    lastRound
	// features counts the model's. numbering is set if the rows have their own, and testFeatures then lists the test rows'.
	features     int
	numbering    *spread.Numbering
	testFeatures []uint32
	// selection is set in a cross-validation.
	selection *selection
}

type lastRound struct {
	Steps int64   `json:"steps"`
	Step  float64 `json:"step"`
}

// Run trains by Newton rounds, on all ranks together. They all get the same error.
func Run(data solver.Dataset, settings Settings) (*solver.Result, error) {
	r := newLoop(data, settings)
	defer r.restoreRows()
	r.fit = r.newSolver()
	if resumed, err := r.resume(); err != nil {
		return nil, err
	} else if !resumed {
		r.fit.StartAtBest(settings.Start)
	}
	defer r.Open(r.workerSteps(), 0)()
	at, verdict, err := r.converge(r.observe, never)
	if err != nil {
		return nil, err
	}
	return r.outcome(at, verdict), nil
}

func never() bool { return false }

// converge takes rounds until there is a verdict, which is empty if the run was stopped or the caller has enough.
func (r *loop) converge(observe func(at Point, last bool), enough func() bool) (Point, solver.Verdict, error) {
	for r.Status == "" && !enough() {
		// A pass gives the exact gradient, and with it a proof of how far the optimum is.
		r.fit.Measure()
		at, verdict := r.fit.Conclude()
		r.charge()
		observe(at, verdict != "")
		if verdict != "" {
			return at, verdict, nil
		}

		// The workers solve Newton's equation by Local SGD, and their mean is a direction.
		if found := r.fit.Direction(r.nextLength()); found.Own != nil {
			// The model moves to the best point along that direction and the last moves.
			r.fit.Search()
			r.closeRound(found.Steps, found.Step)
		}

		requests := make([]float64, 2)
		requests[0], requests[1] = r.Requests()
		r.Comm.Allreduce(requests, collective.Sum)
		r.charge()
		if err := r.Answer(requests[0], requests[1], r.snapshot); err != nil {
			return Point{}, "", err
		}
	}
	return Point{}, "", nil
}

func newLoop(data solver.Dataset, settings Settings) *loop {
	data.Comm = &solver.TimedComm{Comm: data.Comm}
	if settings.Cluster.Modelled() {
		data.Threads = 1
	}
	session := solver.NewSession(data.Comm, settings.Monitor, settings.Checkpoints, settings.Cluster.Modelled())
	r := &loop{Session: session, settings: settings, data: data, features: data.Shards[0].Layout().Features}
	if r.numbering = renumber(&data, settings.Start); r.numbering != nil && data.Test != nil {
		r.testFeatures = spread.Compact(data.Test, data.Threads)
	}
	r.engine = objective.NewEngine(data.Spec)
	return r
}

// restoreRows undoes their renumbering, unless the caller has no more use for them.
func (r *loop) restoreRows() {
	if r.numbering == nil || r.settings.Consume {
		return
	}
	if r.numbering.Restore(); r.data.Test != nil {
		spread.Restore([]*rows.Shard{r.data.Test}, r.testFeatures, r.features, r.data.Threads)
	}
}

// testModel is the model as the test rows number it.
func (r *loop) testModel(weights *solver.Weights) []float64 {
	if r.numbering == nil {
		return weights.Whole(r.Comm, r.features)
	}
	return weights.Of(r.Comm, r.testFeatures)
}

func (r *loop) newSolver() *Solver {
	d := &r.data
	team := direction.Team{
		Workers: d.Workers, FirstWorker: d.FirstWorker, Seed: d.Seed, Uneven: d.Uneven, Memory: d.Memory, Stopping: r.Monitor.Stopping,
	}
	return New(r.engine, r.numbering, team, r.settings.Goal)
}

// nextLength is 0 if the solver is to choose.
func (r *loop) nextLength() int64 {
	if r.settings.Schedule == nil {
		return 0
	}
	return r.settings.Schedule.Next(solver.Progress{Rounds: r.Rounds, Steps: r.Steps})
}

func (r *loop) closeRound(steps int64, step float64) {
	r.CountRound(steps)
	if r.selection != nil {
		r.Monitor.AddRounds(r.selection.Rounds)
	}
	r.Monitor.AddSteps(steps * int64(len(r.data.Shards)))
	r.last = lastRound{steps, step}
	if steps > 0 {
		r.lengths = r.lengths.Add(steps, 1)
	}
}

// charge divides the time since the last charge between messages and the rest.
func (r *loop) charge() {
	before := r.Seconds.Compute
	r.Clock.Charge(&r.Seconds.Compute)
	r.account(r.Seconds.Compute - before - r.Comm.(*solver.TimedComm).Waited)
	waited := r.Comm.(*solver.TimedComm).Take()
	r.Seconds.Compute, r.Seconds.Sync = r.Seconds.Compute-waited, r.Seconds.Sync+waited
}

// observe shows a point to the monitor, and adds it to the trace if one is due. The objective
// and its bound cost nothing. Test rows are scored evenly on a log axis of rounds.
func (r *loop) observe(at Point, last bool) {
	r.Monitor.Show(at.Objective, at.Excess, r.settings.Tol)
	every := int64(r.settings.EvalEvery)
	if n := len(r.Trace); n > 0 && r.Trace[n-1].Round == r.Rounds {
		r.Trace = r.Trace[:n-1] // the round was cut short, and is being taken again
	}
	const pointsInADoubling = 8
	if every < 0 {
		every = 1 << max(0, int(math.Log2(float64(r.Rounds+1)/pointsInADoubling)))
	}
	if !last && (every == 0 || r.Rounds%every != 0) || !(at.Objective < math.Inf(1)) {
		return
	}
	point := solver.Point{
		Evaluation: solver.Evaluation{Objective: at.Objective}, LocalSteps: r.last.Steps, StepSize: r.last.Step, GapBound: r.data.Bound(at.Gap()),
	}
	if r.data.Test != nil {
		test := solver.TestTotals(r.data.TestEngine(), r.data.Test, r.testModel(r.fit.Model()))
		r.engine.SumOverRanks(&test)
		point.Test = solver.TestScores(r.engine.Loss.Task, test)
	}
	r.Record(point)
	r.Comm.(*solver.TimedComm).Take() // these messages are part of the evaluation
}

func (r *loop) outcome(at Point, verdict solver.Verdict) *solver.Result {
	if verdict == solver.Overflowed {
		r.Status = solver.Diverged
	} else if verdict != "" {
		r.Status = solver.Completed
	}
	result := r.Result(nil)
	result.Schedule, result.Step, result.Passes = r.lengths, r.last.Step, r.fit.Passes
	if r.Status == solver.Completed {
		result.Verdict, result.GapBound, result.Decrement = verdict, r.data.Bound(at.Gap()), at.Decrement
		switch result.Weights = r.fit.Model(); {
		case r.numbering == nil || !r.settings.Consume:
			result.Model, result.Weights = result.Weights.Whole(r.Comm, r.features), nil
		case r.data.Test != nil:
			result.Model = r.testModel(result.Weights)
		}
	}
	return result
}
