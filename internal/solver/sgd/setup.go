package sgd

import (
	"cmp"
	"math"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/pages"
)

// newSGD puts a run together, at its start or where its checkpoint left it.
func newSGD(comm collective.Comm, problem Problem, settings Settings) (*sgd, error) {
	session := solver.NewSession(comm, settings.Monitor, settings.Checkpoints, settings.Modelled())
	r := &sgd{Session: session, settings: settings, problem: problem, facts: problem.Facts()}
	r.data, _ = problem.(Checkable)
	var saved sgdState
	found, err := r.Checkpoints.Peek(comm, &saved)
	if err != nil {
		return nil, err
	}
	if d := &r.settings.Decay; found && d.Inverse {
		// Checkpoints up to format 2 may be of a run that took the penalty for mu, despite an intercept.
		d.Mu = cmp.Or(d.Mu, r.facts.Convexity, r.facts.L2)
	}
	if err := r.settings.resolve(r.facts, r.data != nil); err != nil {
		return nil, err
	}
	r.team = r.newTeam()
	r.scratch = pages.Make[float64](r.facts.Size)
	r.consensus = newConsensus(r.facts.Size, settings.Momentum != 0, cmp.Or(settings.ServerStep, 1))
	r.protocol = r.settings.Protocol(&r.Session, r.team, problem.Method())
	if r.facts.Workers > 1 {
		r.roundBytes = solver.BytesOf(r.protocol.Messages()) * float64(r.team.Participants) / float64(r.facts.Workers)
	}
	r.averager = newAverager(comm, r.team, settings.Average, r.settings.Steps, r.scratch)
	if method := problem.Method(); method != nil && method.Traits().Unsummed {
		r.averager.ofRounds = r.team.NewVector()
	}
	r.control = control.New(r.controlConfig())
	r.evaluator.every = settings.EvalEvery

	resumed, err := r.resume(saved.SumsOnly)
	if err == nil && !resumed {
		r.begin()
	}
	return r, err
}

// resolve fills in the settings that follow from the others.
func (s *Settings) resolve(facts round.Facts, canStop bool) error {
	if list, fixed := s.Schedule.(solver.List); fixed {
		total := list.StepsIn(s.Rounds)
		if s.Rounds > 0 && (s.Steps == 0 || total < s.Steps) {
			s.Steps = total
		}
		if s.Steps == solver.MaxSteps || s.Steps == 0 && list[0].Steps == solver.MaxSteps {
			return fault.Input("a one-shot run needs a length: give --steps or --epochs")
		}
	}
	if s.Steps == 0 && s.Rounds == 0 && !canStop {
		return fault.Input("this problem has no end of its own: give --steps or --rounds")
	}
	return s.Decay.Resolve(facts)
}

// controlConfig leaves to the controller whatever the settings leave open.
func (r *sgd) controlConfig() control.Config {
	s, f := &r.settings, &r.facts
	c := control.Config{
		Stops: s.Steps == 0 && s.Rounds == 0, CountsRounds: s.Rounds > 0,
		Ramp: s.Momentum == Ramp, Beta: max(0, float64(s.Momentum)), Tol: s.Tol, MaxSync: s.MaxSync,
		Workers: r.team.Participants, Batch: f.Batch, ModelSize: f.Size, L2: f.L2, StepCost: f.StepCost,
		PassSteps: float64(round.ChunkSteps(f.Batch)), // fresh samples have no pass
	}
	if r.data != nil {
		var steerable bool
		c.Data, steerable = r.data.Describe()
		c.SteersStep = steerable && s.Step == 0
		c.Checks = c.SteersStep || c.Stops || s.Schedule == nil
		c.PassSteps = math.Ceil(float64(c.Rows) / float64(f.Workers*f.Batch))
	}
	return c
}

// begin sets the first model and the first step size.
func (r *sgd) begin() {
	s, model := &r.settings, r.consensus.model
	if s.Start != nil {
		copy(model, s.Start)
	} else if r.data != nil {
		r.data.Start(model)
	}
	r.protocol.Reset(model)
	r.protocol.Place(model)
	r.step = cmp.Or(s.Step, r.facts.SafeStep)
	r.evaluator.baseline = r.facts.Baseline

	var first solver.Point
	if s.EvalEvery != 0 && !r.control.Checks || s.Start != nil {
		first.Evaluation = r.problem.Evaluate(model)
		r.evaluator.baseline = math.Max(r.evaluator.baseline, first.Objective)
	}
	if r.control.Checks {
		sample, partial := r.data.Sample(model)
		first = solver.Point{Evaluation: solver.Evaluation{Objective: sample.Objective}, Sampled: partial}
		r.apply(r.control.Start(control.Observation{Sample: sample, Step: r.step}), model)
	}
	if s.EvalEvery != 0 {
		r.Record(first)
	}
	r.Clock.Charge(&r.Seconds.Evaluate)
}

// outcome is the result of a run that has ended. The last evaluation left the model in scratch.
func (r *sgd) outcome() *solver.Result {
	result := r.Result(r.scratch)
	result.Schedule, result.Step, result.Momentum = r.lengths, r.step, r.control.CurrentBeta()
	result.Capped, result.Recoveries = r.capped, r.control.Step.Recoveries
	if r.data != nil {
		data, _ := r.data.Describe()
		result.Passes = (float64(r.Steps)*float64(r.team.Participants*r.facts.Batch) + float64(r.tally())) / float64(data.Rows)
	}
	return result
}

// tally brings the count of measured rows up to date. All ranks call it together.
func (r *sgd) tally() int64 {
	if r.data != nil {
		rows := []float64{float64(r.data.Measured())}
		r.Comm.Allreduce(rows, collective.Sum)
		r.measured += int64(rows[0])
	}
	return r.measured
}
