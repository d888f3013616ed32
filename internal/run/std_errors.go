package run

import (
	"fmt"
	"math"
	"time"

	"localsgd/internal/data/load"
	"localsgd/internal/report/format"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
)

// planStdErrors refuses before training a model that is too wide for them.
func (j *Job) planStdErrors(task *Task, data *load.Data) error {
	if !j.Config.StdErrors {
		return nil
	}
	if task.size > inference.MaxCoefficients {
		return fault.Input("--std-errors takes at most %s coefficients, since it inverts a matrix of every pair, "+
			"and this model has %s; leave out columns with --ignore, or leave out --std-errors",
			format.Count(inference.MaxCoefficients), format.Count(task.size))
	}
	task.inference = &inference.Problem{
		Schema: &data.Schema, Transform: &data.Transform, MeanWeight: data.MeanWeight, Asked: j.Config.Covariance,
		FreeLines: j.Config.L2WasChosenWithCurves(), Groups: data.Groups,
	}
	return j.checkMemory(memory.Need{
		Shared: float64(data.Layout.Bytes(int(data.Rows), int(data.Nonzeros))), Each: inference.Bytes(task.size),
		What: fmt.Sprintf("the Hessians of --std-errors, for %d coefficients", task.size),
	}, j.comm.Size())
}

// findStdErrors also finishes the result's fit. It returns nil if none are wanted. All ranks call it together.
func (j *Job) findStdErrors(result *solver.Result) *inference.Result {
	problem := j.Task.inference
	if problem == nil || result.Status != solver.Completed {
		return nil
	}
	began, data := time.Now(), *j.Task.Dataset
	problem.Spec = data.Spec
	found := inference.Analyse(*problem, result.Model, result.Verdict == solver.Separable)
	result.Passes, result.Seconds.Compute = result.Passes+found.Passes, result.Seconds.Compute+time.Since(began)
	j.Task.Meta.StdErrors = storedErrors(found)
	if found.Model != nil {
		newton.Adopt(data, result, found.Model, found.Objective, found.Decrement, j.Config.Tol)
	}
	return found
}

// storedErrors are what a model keeps of them, or nil if there are none.
func storedErrors(found *inference.Result) *modelfile.StdErrors {
	stored := &modelfile.StdErrors{Covariance: found.Covariance, Clusters: found.Clusters}
	for _, c := range found.Coefficients {
		if c.StdError < math.Inf(1) {
			stored.Terms = append(stored.Terms, modelfile.Term{Feature: c.Feature, Class: c.Class, Coef: c.Coef, StdError: c.StdError})
		}
	}
	if stored.Terms == nil {
		return nil
	}
	return stored
}
