package sgd

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/pages"
	"localsgd/kernels"
)

// Dataset is an objective over the shards of some workers, as one rank holds it.
type Dataset struct {
	objective.Spec
	// Workers counts those of all ranks; this rank's start at FirstWorker.
	Workers, FirstWorker int
	Seed                 uint64
	// Uneven says that the shards differ in size or in kind.
	Uneven bool
	// Test is this rank's part of the held-out rows, or nil if no rank has any.
	Test *kernels.Rows
}

// newtonRun is one rank's view of a run of Newton rounds.
type newtonRun struct {
	session
	settings Settings
	data     Dataset
	engine   *objective.Engine
	solver   *newton.Solver
	// lengths lists the rounds that took local steps, and step is the last one's size.
	lengths List
	last    lastRound
	model   []float64 // allocated when it is first needed
	// selection is set in a cross-validation.
	selection *selection
}

type lastRound struct {
	Steps int64   `json:"steps"`
	Step  float64 `json:"step"`
}

// RunNewton trains by Newton rounds, on all ranks together. They all get the same error.
// Of the settings it reads a fixed Schedule, the length, Tol, EvalEvery and Start.
func RunNewton(data Dataset, settings Settings) (*Result, error) {
	r := newNewtonRun(data, settings)
	r.solver = r.newSolver()
	if resumed, err := r.resume(); err != nil {
		return nil, err
	} else if !resumed {
		r.solver.StartAtBest(settings.Start)
	}
	defer r.open(r.workerSteps(), 0)()
	at, verdict, err := r.converge(r.observe)
	if err != nil {
		return nil, err
	}
	return r.outcome(at, verdict), nil
}

// converge takes rounds until there is a verdict, which is empty if the run was stopped.
func (r *newtonRun) converge(observe func(at newton.Point, last bool)) (newton.Point, newton.Verdict, error) {
	for r.status == "" {
		// A pass gives the exact gradient, and with it a proof of how far the optimum is.
		r.solver.Gradient()
		at, verdict := r.solver.Judge()
		r.charge()
		observe(at, verdict != "")
		if verdict != "" {
			return at, verdict, nil
		}

		// The workers solve Newton's equation by Local SGD, and their mean is a direction.
		steps, step, finished := r.solver.Direction(r.nextLength())
		if finished {
			// The model moves to the best point along that direction and the last moves.
			r.solver.Search()
			r.closeRound(steps, step)
		}

		requests := make([]float64, 2)
		requests[0], requests[1] = r.requests()
		r.comm.Allreduce(requests, collective.Sum)
		r.charge()
		if err := r.answer(requests[0], requests[1], r.snapshot); err != nil {
			return newton.Point{}, "", err
		}
	}
	return newton.Point{}, "", nil
}

func newNewtonRun(data Dataset, settings Settings) *newtonRun {
	data.Comm = &timedComm{Comm: data.Comm}
	if settings.Modelled() {
		data.Threads = 1
	}
	return &newtonRun{session: newSession(data.Comm, settings), settings: settings, data: data, engine: objective.NewEngine(data.Spec)}
}

func (r *newtonRun) newSolver() *newton.Solver {
	data, settings := &r.data, &r.settings
	return newton.New(r.engine, newton.Config{
		Workers: data.Workers, FirstWorker: data.FirstWorker, Seed: data.Seed, Uneven: r.data.Uneven,
		Tol: settings.Tol, Rounds: settings.Rounds, AllRounds: settings.AllRounds, AsStored: settings.AsStored, Stopping: r.monitor.stop.Load,
	})
}

// nextLength is 0 if the solver is to choose.
func (r *newtonRun) nextLength() int64 {
	if r.settings.Schedule == nil {
		return 0
	}
	return r.settings.Schedule.Next(Progress{Rounds: r.rounds, Steps: r.steps})
}

func (r *newtonRun) closeRound(steps int64, step float64) {
	r.countRound(steps)
	if r.selection != nil {
		r.monitor.rounds.Add(r.selection.Rounds)
	}
	r.monitor.steps.Add(steps * int64(len(r.data.Shards)))
	r.last = lastRound{steps, step}
	if steps > 0 {
		r.lengths = r.lengths.add(steps, 1)
	}
}

// charge divides the time since the last charge between messages and the rest.
func (r *newtonRun) charge() {
	before := r.seconds.Compute
	r.clock.charge(&r.seconds.Compute)
	r.account(r.seconds.Compute - before - r.comm.(*timedComm).waited)
	waited := r.comm.(*timedComm).take()
	r.seconds.Compute, r.seconds.Sync = r.seconds.Compute-waited, r.seconds.Sync+waited
}

// observe shows a point to the monitor, and adds it to the trace if one is due. The objective
// and its bound cost nothing. Test rows are scored evenly on a log axis of rounds.
func (r *newtonRun) observe(at newton.Point, last bool) {
	r.monitor.show(at, r.settings.Tol)
	every := int64(r.settings.EvalEvery)
	if n := len(r.trace); n > 0 && r.trace[n-1].Round == r.rounds {
		r.trace = r.trace[:n-1] // the round was cut short, and is being taken again
	}
	const pointsInADoubling = 8
	if every < 0 {
		every = 1 << max(0, int(math.Log2(float64(r.rounds+1)/pointsInADoubling)))
	}
	if !last && (every == 0 || r.rounds%every != 0) || !(at.Objective < math.Inf(1)) {
		return
	}
	point := Point{Evaluation: Evaluation{Objective: at.Objective}, LocalSteps: r.last.Steps, StepSize: r.last.Step, GapBound: r.data.bound(at.Gap())}
	if last || r.data.Test != nil {
		if r.model == nil {
			r.model = pages.Make[float64](r.engine.Size)
		}
		r.solver.Model(r.model)
	}
	if r.data.Test != nil {
		test := testTotals(r.engine, r.data.Test, r.model)
		r.engine.SumOverRanks(&test)
		point.Test = testScores(r.engine.Loss.Task, test)
	}
	r.record(point)
	r.comm.(*timedComm).take() // these messages are part of the evaluation
}

// bound is what may be claimed of a gap: nothing, or no less than the rows' precision allows.
func (d *Dataset) bound(gap float64) *float64 {
	switch {
	case !(gap < math.Inf(1)):
		return nil
	case gap == 0:
		return &gap
	}
	return new(max(gap, newton.SmallestGap(d.Shards[0].Layout().Precision)))
}

func (r *newtonRun) outcome(at newton.Point, verdict newton.Verdict) *Result {
	if verdict == newton.Overflowed {
		r.status = Diverged
	} else if verdict != "" {
		r.status = Completed
	}
	result := r.result(r.model)
	result.Schedule, result.Step, result.Passes = r.lengths, r.last.Step, r.solver.Passes
	if r.status == Completed {
		result.Verdict, result.GapBound, result.Decrement = verdict, r.data.bound(at.Gap()), at.Decrement
	}
	return result
}
