package run

import (
	"fmt"
	"math"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/objective/loss"
	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/fault"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// newtonMethod is --method newton.
type newtonMethod struct{ *Job }

func (m newtonMethod) plan(options *load.Options) {
	options.Centre, options.KeepPacked, options.Footprint = true, true, newton.Footprint(m.Config.Threads)
	if loss.HasKink(m.Config.Loss) {
		options.Footprint.ScoreBytes += 8 // a multiplier
	}
	if m.Config.Anchor > 0 {
		options.Footprint.OwnedVectors += 2 // the model, and the solver's copy
	}
	if options.KeepGroups = m.Config.Covariance == inference.Cluster; options.KeepGroups {
		options.Footprint.RowBytes += 8
	}
	m.planFolds(options)
	// A launcher says how many workers there are to be. Without one, the cores do.
	if m.workersOpen && m.comm.Size() == 1 && collective.DetectLauncher().Name == "" {
		options.ChooseWorkers = func(rows, values int64, weights int) int {
			return newton.Workers(m.Config.Threads, rows, values, weights)
		}
	}
}

func (m newtonMethod) adopt(task *Task, _ *load.Data) {
	if m.tier == kernels.BLAS {
		task.Kernel = string(kernels.Portable)
		task.Notes = append(task.Notes, "--kernel blas is a step of --method sgd; Newton rounds take the portable kernels in its place")
	}
}

func (m newtonMethod) train() (result *solver.Result, err error) {
	passes := m.chooseHuberDelta()
	if plan := m.Config.CrossValidation(); plan != nil {
		result, err = m.crossValidate(*plan)
	} else {
		result, err = newton.Run(*m.Task.Dataset, m.NewtonSettings())
	}
	if err == nil {
		result.Passes += passes
	}
	return result, err
}

// chooseHuberDelta settles the loss, if its delta is left to the data.
func (m newtonMethod) chooseHuberDelta() (passes float64) {
	task := m.Task
	if loss.ParameterOf(task.Meta.Loss) != loss.HuberDelta || task.Meta.HuberDelta > 0 {
		return 0
	}
	task.Meta.HuberDelta, passes = newton.ChooseHuberDelta(*task.Dataset, task.Meta.Features, m.Monitor.Stopping)
	m.Config.HuberDelta, task.Dataset.Loss = task.Meta.HuberDelta, LossOf(&task.Meta)
	return passes
}

func (m newtonMethod) judge(o *Outcome) {
	result := o.Result
	within := result.Verdict == solver.Proven || result.Verdict == solver.Estimated
	if result.Verdict != solver.ExactFit {
		o.Summary.Converged = &within
	}
	distance := "nothing is proven of its distance from the optimum"
	if result.GapBound != nil {
		distance = "it is proven within " + format.Bound(*result.GapBound) + " of the optimum"
	} else if result.Decrement < math.Inf(1) {
		distance = "it is an estimated " + format.Bound(result.Decrement) + " above the optimum"
	}
	remedy := "A larger --l2, --scale standard or fewer workers make the problem easier"
	if data := m.Task.Dataset; data.L1+data.L2 == 0 && data.Loss.Kink != nil {
		remedy = "With no penalty, columns that nearly follow from others can hide the proof; give --l2 a small value"
	} else if data.L1+data.L2 == 0 {
		remedy = "With no penalty there is no proof, and may be no optimum; give --l2 a small value"
	}
	warn := func(format string, args ...any) {
		o.Warnings = append(o.Warnings, "did not converge: "+fmt.Sprintf(format, args...))
	}
	switch result.Verdict {
	case solver.Separable:
		warn("the classes separate, so with --l2 0 there is no optimum and the weights would grow for ever. " +
			"The model gets every training row right, but its probabilities mean little; give --l2 a value above 0")
	case solver.BelowPrecision:
		if m.precision() == rows.Float32 {
			warn("--tol %g is below what 32-bit rows allow; %s. Give --precision 64", m.Config.Tol, distance)
		} else {
			warn("--tol %g is below what 64-bit sums allow; %s", m.Config.Tol, distance)
		}
	case solver.Stalled:
		warn("after %s, rounding hides any further gain; %s. %s", format.Counted(result.Rounds, "round"), distance, remedy)
	case solver.Capped:
		if m.Config.Rounds == 0 {
			warn("stopped at the cap of %s; %s. %s, and --method newton --rounds N --tol %g goes on for longer",
				format.Counted(result.Rounds, "round"), distance, remedy, m.Config.Tol)
		} else if m.Config.Given("tol") {
			warn("--rounds %d was too few for --tol %g; %s", result.Rounds, m.Config.Tol, distance)
		}
	case solver.ExactFit:
		m.Note("the model fits every row to rounding, so the optimum is 0 and a relative gap has no meaning")
	case solver.Proven, solver.Estimated, solver.Overflowed:
	}
}

func (newtonMethod) explainDivergence(*solver.Result) error {
	return fault.Errorf(fault.Diverged, "the objective is too large for a 64-bit number, and no model was written; "+
		"rescale the labels, or try --scale standard")
}

func (m newtonMethod) chosen(result *solver.Result) rundir.Settings {
	chosen := rundir.Settings{"step": nil, "momentum": 0, "step_steered": false, "momentum_ramped": false}
	if result.Steps > 0 && result.Step > 0 {
		chosen["step"] = result.Step
	}
	return chosen
}

// NewtonSettings are the Config in the terms of Newton rounds, once the task is loaded.
func (j *Job) NewtonSettings() newton.Settings {
	c := j.Config
	return newton.Settings{
		Goal:     newton.Goal{Tol: c.Tol, Rounds: c.Rounds, AllRounds: c.Rounds > 0 && !c.Given("tol")},
		Schedule: fixedSchedule(c.Schedule), EvalEvery: evalInterval(c.EvalEvery), Start: j.Task.Dataset.Start, Cluster: modelledCluster(c),
		Checkpoints: j.checkpoints(), Monitor: j.Monitor, Consume: !c.StdErrors,
	}
}
