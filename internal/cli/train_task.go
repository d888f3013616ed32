package cli

import (
	"math"

	"localsgd/internal/cluster"
	"localsgd/internal/dataset"
	"localsgd/internal/fault"
	"localsgd/internal/memory"
	"localsgd/internal/model"
	"localsgd/internal/record"
	"localsgd/internal/train"
	"localsgd/kernels"
)

// task is a problem, with what is needed to describe it and save its model.
type task struct {
	problem train.Problem
	// about is one line on the data.
	about       string
	data        *record.Data
	fingerprint string
	kernel      string
	notes       []string
	meta        model.Meta
	// toUser turns the problem's model into the weights of a saved one.
	toUser func(model []float64) []float64
}

func (t *training) loadTask() (*task, error) {
	ranksOnHost, _ := t.layout.OnHost(t.layout[t.comm.Rank()].Host)
	t.data.Memory = memory.Available(ranksOnHost)
	if t.synthetic.kind != "" {
		return t.syntheticTask(t.data.Memory)
	}
	initial, err := t.loadInitial()
	if err != nil {
		return nil, err
	}
	data, err := dataset.Load(t.comm, t.data)
	if err != nil {
		return nil, err
	}

	meta := model.Meta{Loss: t.loss, L2: t.table.L2, Intercept: t.table.Intercept, Scale: data.Transform.Scaling, Schema: data.Schema}
	if meta.Loss.Task() == "" {
		meta.Loss = model.DefaultLoss(data.Schema.Task)
	}
	if meta.Loss == model.Huber {
		meta.HuberDelta = t.huberDelta
	}
	t.table.Loss = meta.Kernel()
	if t.epochs > 0 {
		steps := math.Ceil(t.epochs * float64(data.Rows) / float64(data.Workers*t.table.Batch))
		t.settings.Steps = int64(min(steps, train.MaxSteps-1))
	}
	if initial != nil {
		t.settings.Start = initial.Widen(data.Schema.Features)
		data.Transform.FromUser(t.settings.Start, meta.Outputs())
	}
	described := describeData(t.data.Paths, data)
	return &task{
		problem: train.NewTable(t.comm, data, t.table), about: aboutData(described, &meta), data: described,
		fingerprint: data.Fingerprint, kernel: t.kernelName(data), notes: data.Notes, meta: meta,
		toUser: func(weights []float64) []float64 {
			data.Transform.ToUser(weights, meta.Outputs())
			return weights
		},
	}, nil
}

// loadInitial reads --init, whose schema the data must then follow.
func (t *training) loadInitial() (initial *model.Model, err error) {
	if t.init == "" {
		return nil, nil
	}
	initial, err = model.Load(t.init)
	if err = cluster.Agree(t.comm, err); err != nil {
		return nil, err
	}
	if t.loss.Task() == "" {
		t.loss, t.huberDelta = initial.Loss, initial.HuberDelta
	}
	if t.loss.Task() != initial.Task {
		return nil, fault.Input("%s was trained with the %s loss, so --loss %s cannot continue it; leave out --loss or --init", t.init, initial.Loss, t.loss)
	}
	if t.noIntercept {
		clear(initial.Weights[initial.Features*initial.Outputs():])
	}
	t.data.Known = &initial.Schema
	return initial, nil
}

func describeData(paths []string, data *dataset.Data) *record.Data {
	described := &record.Data{
		Paths: paths, Rows: data.Rows, TestRows: data.TestRows, Features: data.Schema.Features, Nonzeros: data.Nonzeros,
		Classes: len(data.Schema.Labels), Storage: "dense", Centred: data.Transform.Centre != nil,
	}
	if data.Layout.Sparse {
		described.Storage = "sparse"
	}
	return described
}

// kernelName is the implementation that really takes the steps.
func (t *training) kernelName(data *dataset.Data) string {
	switch {
	case t.table.Batch == 1:
		return string(t.table.Tier)
	case data.Layout.Sparse:
		return string(kernels.Portable)
	default:
		return string(kernels.BLAS)
	}
}
