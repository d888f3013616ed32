// Package fit trains a linear model from a Go program, as localsgd train does from the
// command line, and with the same result. It never prints or exits.
//
// Its messages name each setting by its flag: --huber-delta is the field HuberDelta of [Config].
package fit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"

	"localsgd/collective"
	"localsgd/fit/config"
	"localsgd/internal/data/load"
	"localsgd/internal/run"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	stored "localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/model"
)

// Config holds the settings, a field for each flag of localsgd train. The zero Config is
// the defaults. The fields are listed at [config.Config].
type Config = config.Config

// Value is a setting that takes words as well as numbers: "safe", "0.03" or [Number](x).
type Value = config.Value

// AllRows is the Batch that takes all of a worker's rows.
const AllRows = config.AllRows

// Number is the [Value] of x.
func Number(x float64) Value { return Value(strconv.FormatFloat(x, 'f', -1, 64)) }

// Source is the training data: Files or Rows, or neither if Config.Synthetic names a problem.
type Source struct {
	// Files are in any format that train reads, or are directories. All ranks name the same.
	Files []string
	// Rows are this rank's own rows. The data set is those of all ranks, in rank order.
	Rows *Rows
}

// Rows are rows in memory, which are copied and never changed. A rank that has none
// gives Features alone. Messages count rows from 1.
type Rows struct {
	Features int
	// Values holds dense rows one after another, or the non-zeros of sparse ones.
	Values []float64
	// Sparse row i is Values[Offsets[i]:Offsets[i+1]], at the same Indices, which count
	// from 0. Both are nil for dense rows.
	Indices []int32
	Offsets []int64
	// Labels has one for each row, and so has Weights unless it is empty.
	Labels, Weights []float64
}

// Result is the outcome of a run. All ranks get the same model and figures.
type Result struct {
	// Objective is the model's penalised mean loss on the training rows.
	Objective float64
	// GapBound is a proven upper bound on Objective over the optimum, less 1. It is infinite
	// where nothing is proven.
	GapBound float64
	// Converged is true if GapBound is within Config.Tol or, with no penalty, if Newton's
	// decrement is or the fit is exact.
	Converged bool
	// Steps are each worker's.
	Rounds, Steps int64
	// Warnings are reasons to distrust the model.
	Warnings []string
	// Summary is the text of summary.json, which holds all the other figures.
	Summary []byte

	trained *stored.Model
	// storedIn is the run directory, if the run was already finished when it was resumed.
	storedIn string
}

// Model gives the trained model, as it would be loaded from the run directory. If the run
// was already finished when it was resumed, this rank must be able to read that directory.
func (r *Result) Model() (*model.Model, error) {
	if r.storedIn != "" {
		return model.Load(filepath.Join(r.storedIn, rundir.ModelFile))
	}
	if r.trained == nil {
		return nil, errors.New("the run was not completed, and has no model")
	}
	var file bytes.Buffer
	if err := r.trained.Write(&file); err != nil {
		return nil, err
	}
	return model.Parse(file.Bytes())
}

// The ways in which a run ends without a model, for [errors.Is]. With either, [Train]
// also returns a Result.
var (
	ErrInterrupted = errors.New("interrupted")
	ErrDiverged    = errors.New("diverged")
)

// Train fits a model. All ranks of comm call it together with the same Config, from the
// goroutine that runs main, and get the same error; [collective.Solo] is a job of one
// process. The observer may be nil.
//
// With Config.Out, rank 0 writes a run directory there. Cancelling ctx on any rank stops
// all of them, even within a round, and saves a checkpoint in that directory for
// Config.Resume. Loading is finished first.
func Train(ctx context.Context, comm collective.Comm, source Source, c Config, observer Observer) (*Result, error) {
	job, err := run.New(run.Source{Files: source.Files, Rows: (*load.Rows)(source.Rows)}, c)
	if err := cluster.Agree(comm, err); err != nil {
		return nil, err
	}
	if observer != nil {
		observe(job, observer)
	}
	if err := job.Run(ctx, comm); err != nil {
		return nil, err
	}
	return resultOf(job)
}

func resultOf(job *run.Job) (*Result, error) {
	outcome, summary := job.Outcome, job.Outcome.Summary
	var text bytes.Buffer
	if err := summary.Write(&text); err != nil {
		return nil, err
	}
	result := &Result{
		Rounds: summary.Rounds, Steps: summary.Steps, Warnings: outcome.Warnings, Summary: text.Bytes(), GapBound: math.Inf(1),
	}
	if summary.GapBound != nil {
		result.GapBound = *summary.GapBound
	}
	switch summary.Status {
	case solver.Diverged:
		return result, ending{outcome.Divergence, ErrDiverged}
	case solver.Interrupted:
		return result, fault.Errorf(fault.Interrupted, "%w in round %d", ErrInterrupted, summary.Rounds+1)
	case solver.Completed:
	}
	if summary.Objective == nil {
		return nil, fmt.Errorf("%s: the summary has no objective; train again with --force", job.Dir)
	}
	result.trained = outcome.Model
	if outcome.Result == nil {
		result.storedIn = job.Dir
	}
	result.Objective = *summary.Objective
	if summary.Converged != nil {
		result.Converged = *summary.Converged
	} else { // Newton rounds have fitted every row exactly, or Local SGD was not asked to converge
		result.Converged = summary.Method == settings.Newton || result.GapBound <= job.Config.Tol
	}
	return result, nil
}

// ending is an error that keeps its own words, and is of a kind that callers can test for.
type ending struct {
	error
	kind error
}

func (e ending) Unwrap() []error { return []error{e.error, e.kind} }
