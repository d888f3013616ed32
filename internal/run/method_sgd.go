package run

import (
	"fmt"

	"localsgd/internal/data/load"
	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/solver/sgd/federated"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/kernels"
)

// sgdMethod is Local SGD, and the methods that share its loop.
type sgdMethod struct{ *Job }

// sgdSettings leaves out what has to wait for the ranks and the data.
func sgdSettings(c *settings.Values) (s sgd.Settings, steered bool) {
	decay, _ := sgd.ParseDecay(c.Decay) // Resolve has checked it
	s = sgd.Settings{
		Schedule: fixedSchedule(c.Schedule), Step: settings.Number(c.Step), Decay: decay,
		Momentum: sgd.Momentum(settings.Number(c.Momentum)),
		Average:  sgd.Average(c.Average), Steps: c.Steps, Rounds: c.Rounds, Tol: c.Tol, MaxSync: c.MaxSync,
		EvalEvery: evalInterval(c.EvalEvery), ServerStep: c.ServerStep,
	}
	if c.Method == settings.ProxSkip {
		s.Schedule = federated.RandomRounds(c.LocalSteps(), uint64(*c.Seed))
	}
	// The theorem and the published methods know nothing of a steered step.
	autoStep := c.Step == "auto" && c.Schedule != "theory" && !c.Baseline()
	if c.Momentum == "ramp" || c.Momentum == "auto" && c.Schedule == "auto" && autoStep && !c.Overlap && c.ServerStep == 1 {
		s.Momentum = sgd.Ramp
	}
	// A decay is a plan for the step, which steering would undo, and one round leaves no time to steer.
	return s, autoStep && decay == sgd.Decay{} && c.Synthetic == "" && c.Schedule != "oneshot"
}

func (m sgdMethod) plan(options *load.Options) {
	options.Centre = m.Steered
	options.Footprint = m.footprint()
	if m.Config.SharesRows() {
		m.planSharing(options)
	}
}

func (m sgdMethod) footprint() memory.Footprint {
	f := m.SGD.Widen(sgd.FootprintOf(m.Steered), m.localMethod(), m.Config.Workers)
	if m.Config.FullBatch() {
		f.ScoreBytes += sgd.FullBatchScoreBytes
	}
	return f
}

func (m sgdMethod) adopt(task *Task, data *load.Data) {
	c, plain := m.Config, m.localMethod() == nil
	if c.NodeRounds > 1 && len(m.Layout.Hosts()) == 1 {
		task.Notes = append(task.Notes, "there is one host, so --node-rounds averages all workers each time")
	}
	if !plain && m.tier == kernels.BLAS {
		task.Kernel = string(kernels.Portable)
		task.Notes = append(task.Notes,
			"--kernel blas has only the plain step of Local SGD, so this run takes the portable kernels in its place")
	} else if c.Batch > 1 && !data.Layout.Sparse && plain {
		task.Kernel = string(kernels.BLAS)
	}
	if c.Kernel != "auto" && c.Kernel != task.Kernel && plain {
		task.Notes = append(task.Notes, fmt.Sprintf("--kernel %s takes single rows; batches of dense rows go through BLAS", c.Kernel))
	}
	task.Problem = m.newProblem(data, task.Dataset.Loss, task.shared)
	if task.start = m.wholeStart(task); c.Start == "normal" {
		task.start = normalStart(task.Problem.Facts(), uint64(*c.Seed))
	}
}

// train also proves what it can of the model: by one gradient after a run of a given length,
// and otherwise by as many Newton rounds as it takes to tell whether --tol was met.
func (m sgdMethod) train() (*solver.Result, error) {
	m.SGD.Checkpoints, m.SGD.Monitor = m.checkpoints(), m.Monitor
	result, err := sgd.Run(m.comm, m.Task.Problem, m.SGD)
	if err != nil || result.Status != solver.Completed || m.Task.Dataset == nil {
		return result, err
	}
	rounds := int64(0)
	if m.runsToTolerance() {
		rounds = 100
	}
	if m.Task.unproven = m.checkRoomForProof(); m.Task.unproven == nil {
		newton.Certify(*m.Task.Dataset, result, m.SGD.Tol, rounds)
	}
	return result, nil
}

func (m sgdMethod) checkRoomForProof() error {
	c, task := m.Config, m.Task
	footprint := newton.Footprint(c.Threads)
	footprint.Used = task.used
	need := footprint.Need(float64(task.size), task.Meta.Outputs(), task.Data.Rows, task.Dataset.Workers, m.comm.Size())
	need.What = "the proof"
	return m.checkMemory(need, m.comm.Size())
}

func (m sgdMethod) judge(o *Outcome) {
	facts, result, tol := m.Task.Problem.Facts(), o.Result, m.SGD.Tol
	distance := "nothing is proven of its distance from the optimum"
	switch {
	case result.LeastGap > tol:
		distance = fmt.Sprintf("it is at least %.2g%% above the optimum", 100*result.LeastGap)
	case result.GapBound != nil:
		distance = "it is proven only within " + format.Bound(*result.GapBound) + " of the optimum"
	case m.Task.Meta.L2 == 0:
		distance = "with no penalty " + distance
	}
	switch {
	case m.Task.unproven != nil:
		if result.Capped {
			o.Summary.Converged = new(false)
			o.Warnings = append(o.Warnings, "did not converge: stopped at the cap of "+format.Count(result.Steps)+" steps a worker")
		}
		o.Warnings = append(o.Warnings, "the proof of the distance from the optimum was left out: "+m.Task.unproven.Error())
	case !m.runsToTolerance():
	case result.GapBound != nil && *result.GapBound <= tol:
		o.Summary.Converged = new(true)
	case result.Capped:
		o.Summary.Converged = new(false)
		o.Warnings = append(o.Warnings, fmt.Sprintf(
			"did not converge: stopped at the cap of %s steps a worker; %s. "+
				"Try --method newton, --scale standard, a larger --l2 or --tol, or set --epochs to go on for longer",
			format.Count(result.Steps), distance))
	default:
		o.Warnings = append(o.Warnings, fmt.Sprintf(
			"the objective stopped improving, but that may be a plateau: %s, and --tol is %g. "+
				"--method newton goes on until it has proven --tol",
			distance, tol))
	}
	if facts.Baseline > 0 && result.Final.Objective > facts.Baseline*1.001 && m.SGD.Start == nil {
		o.Warnings = append(o.Warnings, fmt.Sprintf(
			"the model is worse than no model (objective %.4g against %.4g); try a smaller step, such as --step %.2g",
			result.Final.Objective, facts.Baseline, facts.SafeStep))
	}
}

func (m sgdMethod) runsToTolerance() bool { return m.SGD.Steps == 0 && m.SGD.Rounds == 0 }

func (m sgdMethod) explainDivergence(result *solver.Result) error {
	safe := m.Task.Problem.Facts().SafeStep
	advice := fmt.Sprintf("try --step %.2g, the safe step for this data, or --step auto", safe)
	if result.Step <= safe {
		advice = fmt.Sprintf("try --step %.2g, less --momentum, or --scale standard", result.Step/10)
	}
	return fault.Errorf(fault.Diverged, "diverged by round %d (step %d) at step size %.3g, and no model was written; %s",
		result.Rounds, result.Steps, result.Step, advice)
}

func (m sgdMethod) chosen(result *solver.Result) rundir.Settings {
	return rundir.Settings{
		"step": result.Step, "step_steered": m.Steered, "momentum": result.Momentum, "momentum_ramped": m.SGD.Momentum == sgd.Ramp,
	}
}
