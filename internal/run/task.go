package run

import (
	"math"

	"localsgd/collective"
	"localsgd/fit/config"
	"localsgd/internal/data/scale"
	"localsgd/internal/objective/loss"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/internal/theory"
	"localsgd/internal/theory/synthetic"
	"localsgd/kernels/rows"
)

// Task is a problem, with what is needed to describe it and save its model.
type Task struct {
	// Problem is what Local SGD trains on, and nil under another method.
	Problem sgd.Problem
	// Dataset is nil for a synthetic problem.
	Dataset *solver.Dataset
	// About is one line on the data.
	About string
	// Data is nil for a synthetic problem.
	Data *rundir.Data
	// Kernel is the implementation that really takes the steps.
	Kernel string
	Notes  []string
	// Cautions are those of the notes which say that data is lost, or is not taken as it was written.
	Cautions []string
	Meta     modelfile.Meta

	// warnings are what loading found.
	warnings []string
	// unproven says why Local SGD's result has no proof, if memory was short.
	unproven error
	// start is the first model of Local SGD, or nil.
	start []float64
	// shared holds all ranks' rows under --partition shared.
	shared *rows.Shard
	// size is the length of the model, and fileBytes about the most that it takes in its file.
	size, fileBytes int
	// fingerprint identifies the rows, and initChecksum the model of --init, if any.
	fingerprint, initChecksum string
	// encoding gives the schema and scaling of data from files, for a checkpoint.
	encoding func() ([]byte, error)
	// used counts the features that the rows have. It is nil unless the data is wide.
	used *memory.Used
	// bounds are in the user's units.
	bounds []penalty.Bound
	// mean is set once the model is trained, unless means is nil.
	mean *modelfile.Mean
	// means and deviations are those of the features, or nil.
	means, deviations *scale.Numbers
	// samples has some values of a table's numbers, or is nil if no effects are to be written.
	samples map[int][]float64
	// inference is set if standard errors are wanted.
	inference *inference.Problem
	// transform turned the user's features into the problem's.
	transform *scale.Transform
	// constants may take many passes over the data. All ranks call it together.
	constants func() (*theory.Constants, error)
	// population is set for a synthetic problem.
	population *synthetic.Population
}

// loadTask loads the problem, and settles the settings that depend on it.
func (j *Job) loadTask() (err error) {
	switch {
	case j.Config.Synthetic != "":
		j.Task, err = j.syntheticTask()
	case j.source.Generate != nil:
		j.Task, err = j.generatedTask()
	default:
		j.Task, err = j.dataTask()
	}
	if err != nil {
		return err
	}
	j.SGD.Steps, j.SGD.Start = j.stepsEach(j.Config.Workers), j.Task.start
	if caution := j.overfitsShards(); caution != "" {
		j.Task.Notes = append(j.Task.Notes, caution)
	}
	if j.Config.Schedule == "theory" {
		return j.scheduleByTheory()
	}
	return nil
}

// stepsEach is the length that --steps or --epochs gives a run of some workers, or 0.
func (j *Job) stepsEach(workers int) int64 {
	c := j.Config
	if c.Epochs == 0 {
		return c.Steps
	}
	return int64(min(math.Ceil(c.Epochs*float64(j.Task.Data.Rows)/j.gradientsInStep(workers)), solver.MaxSteps-1))
}

func (j *Job) availableMemory() memory.Limit {
	ranksOnHost, _ := j.Layout.OnHost(j.Layout[j.comm.Rank()].Host)
	return memory.Available(ranksOnHost, j.Config.Threads, settings.Number(j.Config.Memory))
}

// leastMemory is what the rank with the least can still take, and never 0. All ranks call it together.
func (j *Job) leastMemory() float64 {
	negated := []float64{-j.availableMemory().Bytes}
	j.comm.Allreduce(negated, collective.Max)
	return max(1, -negated[0])
}

func (j *Job) checkMemory(need memory.Need, ranks int) error {
	if err := cluster.Agree(j.comm, j.availableMemory().Check(need, ranks)); err != nil {
		return fault.Input("%w", err)
	}
	return nil
}

func (j *Job) precision() rows.Precision {
	if j.Config.Precision == 64 {
		return rows.Float64
	}
	return rows.Float32
}

// LoadModel reads a model whose loss is known, as [LossOf] needs.
func LoadModel(path string) (*modelfile.Model, error) { return loadPart(path, nil) }

func loadPart(path string, keep func(feature uint32) bool) (*modelfile.Model, error) {
	m, err := modelfile.LoadPart(path, keep)
	if err != nil {
		return nil, err
	}
	return m, m.CheckLoss(path, loss.TaskFor(m.Loss, m.Link))
}

// LossOf is a model's loss as a function.
func LossOf(meta *modelfile.Meta) loss.Loss {
	_, parameter := lossParameter(meta.Loss, &config.Config{}, meta)
	return loss.New(meta.Loss, loss.Options{Classes: len(meta.Labels), Parameter: *parameter, Link: meta.Link})
}
