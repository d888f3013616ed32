package run

import (
	"cmp"
	"fmt"
	"time"

	"localsgd/collective"
	"localsgd/fit/config"
	"localsgd/internal/report/format"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/fault"
	"localsgd/internal/theory"
	"localsgd/kernels/rows"
)

// The length of the run that is reasoned about, unless one is given.
const (
	theoryEpochs = 10
	theorySteps  = 10_000
)

// NewForTheory is [New] with the defaults of the theory command, for [Job.Advise].
func NewForTheory(source Source, c config.Config) (*Job, error) {
	switch {
	case c.Steps > 0 || c.Epochs > 0:
	case c.Synthetic == "":
		c.Epochs = theoryEpochs
	default:
		c.Steps = theorySteps
	}
	if c.Step == "" || c.Step == "auto" {
		c.Step = "safe"
	}
	if c.Schedule == "theory" { // which the advice always shows
		c.Schedule = ""
	}
	if c.Batch == config.AllRows {
		return nil, fault.Input("the theory is about sampled gradients; give --batch a number of rows")
	}
	return New(source, c)
}

// Advise loads the problem, and says what the theory allows on it, or what stands in its
// way. On a synthetic problem it also measures some runs. All ranks call it together.
func (j *Job) Advise(comm collective.Comm, runs int) (advice *theory.Advice, obstacle string, err error) {
	c, s := j.Config, &j.SGD
	plan := theory.Plan{Workers: cmp.Or(c.Workers, comm.Size()), Batch: c.Batch, Decay: s.Decay, Average: s.Average}
	plan.Schedule, _ = s.Schedule.(solver.List)
	c.Workers = comm.Size() // the constants do not depend on the workers, so each rank holds a single shard
	showShards := c.Given("partition") && c.Synthetic == "" && !c.SharesRows()
	if showShards {
		c.Workers = plan.Workers
	}
	if err := j.Load(comm); err != nil {
		return nil, "", err
	}
	for _, note := range j.Task.Notes {
		j.Note(note)
	}
	if j.Task.Data != nil {
		plan.Sampling = theory.Sampling{Rows: j.Task.Data.Rows, Shared: c.SharesRows(), InPasses: c.Sampling != string(sgd.Replace)}
	}
	facts := j.Task.Problem.Facts()
	plan.Steps, plan.Step = j.stepsEach(plan.Workers), cmp.Or(s.Step, facts.SafeStep)
	if err := plan.Decay.Resolve(facts); err != nil {
		return nil, "", err
	}
	if runs > 0 { // a watched worker is as large as three
		if err := j.checkSyntheticMemory(3*plan.Workers*min(runs, c.Threads), 1); err != nil {
			return nil, "", err
		}
	}
	constants, err := j.Task.constants()
	if err != nil {
		return nil, "", err
	}
	advice = constants.Advise(plan)
	if showShards {
		advice.AddShards(theory.Objective(j.Task.Dataset.Spec).Heterogeneity(constants))
	}
	if j.Task.population != nil {
		advice.Solve(j.Task.population)
	}
	if runs > 0 {
		advice.Measure(theory.Lab{Comm: comm, Threads: c.Threads, Seed: uint64(*c.Seed), Train: sgd.Run}, j.Task.population, runs)
	}
	return advice, constants.Obstacle(), nil
}

// scheduleByTheory sets the schedule, which has to wait for the problem's constants.
func (j *Job) scheduleByTheory() error {
	c, err := j.Task.constants()
	if err != nil {
		return err
	}
	if obstacle := c.Obstacle(); obstacle != "" {
		return fault.Input("--schedule theory does not apply: %s", obstacle)
	}
	workers, step := j.Config.Workers, cmp.Or(j.SGD.Step, j.Task.Problem.Facts().SafeStep)
	j.SGD.Schedule = c.Schedule(workers)
	note := fmt.Sprintf("the theorem allows N = %s at first; mu is %s and M is %s, and the threshold 1/(mu eta P) is %s",
		format.Count(c.Allowed(step, workers, c.Distance)), format.Number(c.Mu, 3), format.Number(c.M, 3),
		format.Number(c.Threshold(step, workers), 3))
	j.Task.Notes = append(append(j.Task.Notes, note), c.Doubts...)
	return nil
}

// estimateConstants solves a data set's problem, if there is room.
func (j *Job) estimateConstants(shards []*rows.Shard, meta *modelfile.Meta) (*theory.Constants, error) {
	footprint := newton.Footprint(j.Config.Threads)
	footprint.RankVectors = max(0, float64(theory.EstimateVectors+2*j.Config.Threads)-footprint.LocalVectors-footprint.OwnedVectors)
	need := footprint.Need(float64((meta.Features+1)*meta.Outputs()), meta.Outputs(), j.Task.Data.Rows, j.Task.Dataset.Workers, j.comm.Size())
	need.What = "finding the theory's constants"
	if err := j.checkMemory(need, j.comm.Size()); err != nil {
		return nil, err
	}
	began := time.Now()
	progress := func(passes int) { j.Passed(passes, time.Since(began)) }
	return theory.Objective{
		Comm: j.comm, Shards: shards, Loss: LossOf(meta), L2: meta.L2, Intercept: meta.Intercept, Threads: j.Config.Threads,
		Progress: progress,
	}.Estimate(j.wholeStart(j.Task)), nil
}
