package run

import (
	"cmp"
	"fmt"
	"sync"

	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"
	"localsgd/internal/objective/loss"
	"localsgd/kernels/rows"

	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/theory"
	"localsgd/kernels"
)

func (j *Job) dataOptions() load.Options {
	c := j.Config
	options := load.Options{
		Paths: j.source.Files, Rows: j.source.Rows, TestPaths: c.Test, Holdout: c.Holdout,
		Columns: ColumnChoice(&c.Config), Task: loss.TaskOf(c.Loss),
		Dialect: j.dialect(),
		Workers: c.Workers, Threads: c.Threads, Partition: partition.Kind(c.Partition), Seed: uint64(*c.Seed),
		Balanced: c.ClassWeight == "balanced", Scale: scale.Scaling(c.Scale), Intercept: !c.NoIntercept,
		Precision: j.precision(), Dense: kernels.Tier(c.Kernel) == kernels.BLAS, Memory: j.availableMemory(), Spill: c.Spill,
	}
	options.Positive, options.Classes = c.Positive, c.Loss == loss.CrossEntropy
	j.method().plan(&options)
	return options
}

func (j *Job) l2(data *load.Data) float64 {
	return j.Config.L2For(cmp.Or(data.TotalWeight, float64(data.Rows))) // generated rows have no weights
}

func (j *Job) newProblem(data *load.Data, loss loss.Loss, shared *rows.Shard) *sgd.DataProblem {
	c := j.Config
	return sgd.NewDataProblem(j.comm, data, sgd.DataOptions{
		Loss: loss, L2: j.l2(data), Intercept: !c.NoIntercept, Batch: c.Batch, Tier: j.tier,
		Sampling: sgd.Sampling(c.Sampling), Seed: uint64(*c.Seed), Threads: c.Threads, Steered: j.Steered, Tol: c.Tol,
		Uneven: partition.Kind(c.Partition).Uneven(), LocalMethod: j.localMethod(),
		FullBatch: c.FullBatch(), Shared: shared, SharedWorkers: c.Workers,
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
		j.keepUnits(&options, initial)
	}
	options.Response, options.Samples = j.response(), j.Dir != "" && !c.FixedObjective
	if loss.ParameterOf(c.Loss) == loss.HuberDelta {
		options.HuberDelta = c.HuberDelta
	}
	options.Resumed, options.Smoother = j.past.Encoding, smoother{j}
	data, err := load.Load(j.comm, options)
	if err != nil {
		return nil, err
	}
	if err := j.adoptSmoothing(data.Schema.Table); err != nil {
		return nil, err
	}

	meta := j.describeModel(data)
	if err := j.checkResponse(&meta); err != nil {
		return nil, err
	}
	task.Cautions, task.warnings, task.used = data.Cautions, data.Warnings, data.Used
	task.encoding = sync.OnceValues(data.Encoding)
	task.Meta, task.fingerprint, task.size = meta, data.Fingerprint, (meta.Features+1)*meta.Outputs()
	if !c.SharesRows() {
		c.Workers = data.Workers
	} else if task.shared, err = j.shareRows(data, meta.Outputs()); err != nil {
		return nil, err
	}
	task.Dataset = j.newDataset(data, LossOf(&meta))
	if initial != nil {
		task.Dataset.Start = j.startFrom(initial, data)
	}
	task.Notes, task.fileBytes = data.Notes, modelfile.Bytes(task.size, task.size)
	if data.Used != nil && initial == nil {
		task.fileBytes = modelfile.Bytes(task.size, int(data.Used.ByAll)*meta.Outputs())
	}
	if c.Anchor > 0 {
		task.Dataset.Anchor = objective.Anchor{Strength: c.Anchor, Weights: task.Dataset.Start.Table}
		task.Dataset.L2 += c.Anchor
	}
	if err := j.planBounds(task, data, initial); err != nil {
		return nil, err
	}
	j.method().adopt(task, data)
	task.Data, task.means, task.deviations = describeData(j.source.names(), data), data.Means, data.Deviations
	task.samples = data.Samples
	task.Data.Shards = j.describeShards(data)
	task.About = aboutShape(task.Data) + aboutLabels(task.Data, &meta)
	task.constants = func() (*theory.Constants, error) { return j.estimateConstants(data.Shards, &meta) }
	task.transform = &data.Transform
	return task, j.planStdErrors(task, data)
}

func (j *Job) describeModel(data *load.Data) modelfile.Meta {
	c := j.Config
	meta := modelfile.Meta{
		Loss: c.Loss, L1: settings.Number(c.L1), L2: j.l2(data), Intercept: !c.NoIntercept, Scale: data.Transform.Scaling,
		Scales: data.Scales, Schema: data.Schema,
	}
	if c.Loss == "auto" || c.Loss == loss.CrossEntropy {
		meta.Loss = loss.Default(data.Schema.Task)
	}
	given, stored := lossParameter(meta.Loss, &c.Config, &meta)
	*stored = *given
	return meta
}

// newDataset is called by all ranks together.
func (j *Job) newDataset(data *load.Data, loss loss.Loss) *solver.Dataset {
	c := j.Config
	return &solver.Dataset{
		Spec: objective.Spec{
			Comm: j.comm, Shards: data.Shards, Loss: loss, L1: settings.Number(c.L1), L2: j.l2(data), Intercept: !c.NoIntercept,
			Tier: j.tier, Threads: c.Threads,
		},
		Workers: data.Workers, FirstWorker: data.FirstWorker, Seed: uint64(*c.Seed), Test: data.Test,
		Uneven: partition.Kind(c.Partition).Uneven(), Memory: j.leastMemory(),
	}
}

// generatedTask can be timed, but has no model to save.
func (j *Job) generatedTask() (*Task, error) {
	data, err := j.source.Generate(j.comm, j.precision(), j.Config.Workers)
	if err != nil {
		return nil, err
	}
	described := describeData(j.source.names(), data)
	kind := loss.New(loss.Logistic, loss.Options{})
	problem := j.newProblem(data, kind, nil)
	return &Task{Problem: problem, Data: described, About: aboutShape(described), Dataset: j.newDataset(data, kind)}, nil
}

func describeData(paths []string, data *load.Data) *rundir.Data {
	described := &rundir.Data{
		Paths: paths, Rows: data.Rows, TestRows: data.TestRows, Features: data.Schema.Features, Nonzeros: data.Nonzeros,
		Classes: len(data.Schema.Labels), Storage: "dense", Centred: data.Transform.Centred != nil,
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
