package run

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"

	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"

	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/internal/sys/pages"
	"localsgd/internal/theory"
	"localsgd/internal/theory/synthetic"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// Task is a problem, with what is needed to describe it and save its model.
type Task struct {
	Problem sgd.Problem

	Dataset *solver.Dataset

	About string

	Data *rundir.Data

	Kernel string
	Notes  []string
	Meta   modelfile.Meta

	warnings []string

	size int

	fingerprint, initChecksum string

	deviations []float32

	inference *inference.Problem

	toUser func(model []float64) []float64

	constants func() (*theory.Constants, error)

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
	j.Settings.Steps = j.stepsEach(j.Config.Workers)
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
	return int64(min(math.Ceil(c.Epochs*float64(j.Task.Data.Rows)/float64(j.Settings.Participants(workers)*c.Batch)), solver.MaxSteps-1))
}

func (j *Job) availableMemory() memory.Limit {
	ranksOnHost, _ := j.Layout.OnHost(j.Layout[j.comm.Rank()].Host)
	return memory.Available(ranksOnHost, j.Config.Threads, settings.Number(j.Config.Memory))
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

func (j *Job) dataOptions() load.Options {
	c := j.Config
	options := load.Options{
		Paths: j.source.Files, Rows: j.source.Rows, TestPaths: c.Test, Holdout: c.Holdout,
		Columns: ColumnChoice(&c.Config), Task: objective.TaskOf(c.Loss),
		Dialect: j.dialect(),
		Workers: c.Workers, Threads: c.Threads, Partition: partition.Kind(c.Partition), Seed: uint64(*c.Seed),
		Balanced: c.ClassWeight == "balanced", Scale: scale.Scaling(c.Scale), Intercept: !c.NoIntercept,
		Precision: j.precision(), Dense: kernels.Tier(c.Kernel) == kernels.BLAS, Memory: j.availableMemory(), Spill: c.Spill,
	}
	options.Positive, options.Classes = c.Positive, c.Loss == objective.CrossEntropy
	j.method().plan(&options)
	return options
}

func (j *Job) l2(data *load.Data) float64 {
	return j.Config.L2For(cmp.Or(data.TotalWeight, float64(data.Rows))) // generated rows have no weights
}

func (j *Job) newTable(data *load.Data, loss objective.Loss) *sgd.DataProblem {
	c := j.Config
	return sgd.NewDataProblem(j.comm, data, sgd.DataOptions{
		Loss: loss, L2: j.l2(data), Intercept: !c.NoIntercept, Batch: c.Batch, Tier: j.tier,
		Sampling: sgd.Sampling(c.Sampling), Seed: uint64(*c.Seed), Threads: c.Threads, Steered: j.Steered, Tol: c.Tol,
		Uneven: partition.Kind(c.Partition).Uneven(), LocalMethod: j.localMethod(),
	})
}

func (j *Job) dataTask() (*Task, error) {
	c, options, task := j.Config, j.dataOptions(), &Task{Kernel: string(j.tier)}
	var initial *modelfile.Model
	if c.Init != "" {
		var err error
		initial, task.initChecksum, err = j.loadInitial()
		if err != nil {
			return nil, err
		}
		options.Known = &initial.Schema
	}
	options.Response = j.response()
	if c.Loss == objective.Huber {
		options.HuberDelta = c.HuberDelta
	}
	data, err := load.Load(j.comm, options)
	if err != nil {
		return nil, err
	}

	meta := modelfile.Meta{Loss: c.Loss, L1: settings.Number(c.L1), L2: j.l2(data), Intercept: !c.NoIntercept, Scale: data.Transform.Scaling, Schema: data.Schema}
	if c.Loss == "auto" || c.Loss == objective.CrossEntropy {
		meta.Loss = objective.DefaultLoss(data.Schema.Task)
	}
	if meta.Loss == objective.Huber {
		meta.HuberDelta = c.HuberDelta
	}
	if meta.Loss == objective.Tweedie {
		meta.TweediePower = c.TweediePower
	}
	if err := j.checkResponse(&meta); err != nil {
		return nil, err
	}
	if initial != nil {
		j.Settings.Start = initial.Widen(&data.Schema)
		data.Transform.FromUser(j.Settings.Start, meta.Outputs())
		if initial.L2 != meta.L2 && c.CrossValidation() == nil && c.Anchor == 0 { // an anchor takes the penalty's place
			data.Notes = append(data.Notes, fmt.Sprintf("%s was trained with --l2 %g, and this run has %g; give --l2 %[2]g to keep its penalty", c.Init, initial.L2, meta.L2))
		}
	}
	task.warnings = data.Warnings
	task.Meta, task.Notes, task.fingerprint, task.size = meta, data.Notes, data.Fingerprint, (meta.Features+1)*meta.Outputs()
	c.Workers = data.Workers
	task.Dataset = &solver.Dataset{
		Spec:    objective.Spec{Comm: j.comm, Shards: data.Shards, Loss: LossOf(&meta), L1: meta.L1, L2: meta.L2, Intercept: meta.Intercept, Tier: j.tier, Threads: c.Threads},
		Workers: data.Workers, FirstWorker: data.FirstWorker, Seed: uint64(*c.Seed), Test: data.Test, Uneven: options.Partition.Uneven(),
	}
	if c.Anchor > 0 {
		task.Dataset.Anchor = objective.Anchor{Strength: c.Anchor, Weights: j.Settings.Start[:meta.Features*meta.Outputs()]}
		task.Dataset.L2 += c.Anchor
	}
	j.method().adopt(task, data)
	task.Data, task.deviations = describeData(j.source.names(), data), data.Deviations
	task.Data.Shards = j.describeShards(data)
	task.About = aboutShape(task.Data) + aboutLabels(task.Data, &meta)
	task.constants = func() (*theory.Constants, error) { return j.estimateConstants(data.Shards, &meta) }
	task.toUser = func(weights []float64) []float64 {
		data.Transform.ToUser(weights, meta.Outputs())
		return weights
	}
	return task, j.planStdErrors(task, data)
}

// LoadModel reads a model whose loss is known, as [LossOf] needs.
func LoadModel(path string) (*modelfile.Model, error) {
	m, err := modelfile.Load(path)
	if err != nil {
		return nil, err
	}
	return m, m.CheckLoss(path, objective.TaskFor(m.Loss, m.Link))
}

// LossOf is a model's loss as a function.
func LossOf(meta *modelfile.Meta) objective.Loss {
	return objective.NewLoss(meta.Loss, objective.Parameters{Classes: len(meta.Labels), HuberDelta: meta.HuberDelta, TweediePower: meta.TweediePower, Link: meta.Link})
}

// loadInitial reads --init, whose loss is the default and whose schema the data must follow.
func (j *Job) loadInitial() (initial *modelfile.Model, checksum string, err error) {
	c := j.Config
	initial, err = LoadModel(c.Init)
	if err := cluster.Agree(j.comm, err); err != nil {
		return nil, "", err
	}
	if c.Loss == "auto" {
		c.Loss = initial.Loss
	} else if c.Loss == objective.CrossEntropy && initial.Task != schema.Regression {
		c.Loss = objective.DefaultLoss(initial.Task)
	}
	if initial.Loss == objective.Huber && !c.Given("huber-delta") {
		c.HuberDelta = initial.HuberDelta
	}
	if err := j.continueResponse(initial); err != nil {
		return nil, "", err
	}
	checksum = fmt.Sprintf("%08x", crc32.ChecksumIEEE(pages.Bytes(initial.Weights)))
	if c.NoIntercept {
		clear(initial.Weights[initial.Features*initial.Outputs():])
	}
	return initial, checksum, nil
}

// generatedTask can be timed, but has no model to save.
func (j *Job) generatedTask() (*Task, error) {
	data, err := j.source.Generate(j.comm, j.precision(), j.Config.Workers)
	if err != nil {
		return nil, err
	}
	described := describeData(j.source.names(), data)
	c, loss := j.Config, objective.NewLoss(objective.Logistic, objective.Parameters{})
	return &Task{Problem: j.newTable(data, loss), Data: described, About: aboutShape(described), Dataset: &solver.Dataset{
		Spec:    objective.Spec{Comm: j.comm, Shards: data.Shards, Loss: loss, L2: j.l2(data), Intercept: !c.NoIntercept, Tier: j.tier, Threads: c.Threads},
		Workers: data.Workers, FirstWorker: data.FirstWorker, Seed: uint64(*c.Seed),
	}}, nil
}

func describeData(paths []string, data *load.Data) *rundir.Data {
	described := &rundir.Data{
		Paths: paths, Rows: data.Rows, TestRows: data.TestRows, Features: data.Schema.Features, Nonzeros: data.Nonzeros,
		Classes: len(data.Schema.Labels), Storage: "dense", Centred: data.Transform.Centre != nil,
	}
	if data.Layout.Sparse {
		described.Storage = "sparse"
	}
	return described
}

func aboutShape(data *rundir.Data) string {
	return fmt.Sprintf("%s x %s, %s", format.Counted(data.Rows, "row"), format.Counted(data.Features, "feature"), data.Storage)
}

func aboutLabels(data *rundir.Data, meta *modelfile.Meta) (about string) {
	switch meta.Task {
	case schema.Binary:
		about = fmt.Sprintf("; label %s against %s", meta.Labels[1], meta.Labels[0])
	case schema.Multiclass:
		about = fmt.Sprintf("; %d classes", data.Classes)
	case schema.Regression:
	}
	if data.TestRows > 0 {
		about += "; " + format.Counted(data.TestRows, "test row")
	}
	return about
}
