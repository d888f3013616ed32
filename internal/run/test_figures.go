package run

import (
	"time"

	"localsgd/internal/scoring/metrics"
	"localsgd/internal/solver"
	"localsgd/kernels/rows"
)

// measureTest gives a completed run the figures that are too costly for its trace. All
// ranks call it together.
func (j *Job) measureTest(result *solver.Result) {
	traced := result.Final.Test
	if result.Status != solver.Completed || traced == nil {
		return
	}
	defer func(sent int64) { j.comm.Sent = sent }(j.comm.Sent) // these messages are no part of training
	began, data := time.Now(), j.Task.Dataset
	figures, err := metrics.OfRows(data.TestEngine(), []*rows.Shard{data.Test}, result.Model)
	if err != nil {
		j.Task.Notes = append(j.Task.Notes, "there are no test figures: "+err.Error())
		j.Note(j.Task.Notes[len(j.Task.Notes)-1])
		result.Final.Test = nil
		return
	}
	// These are the last row of the trace, which sums in another order.
	figures.Loss, figures.Accuracy, figures.RMSE = traced.Loss, traced.Accuracy, traced.RMSE
	figures.Name(j.Task.Meta.ClassNames())
	result.Final.Test = figures
	result.Seconds.Evaluate += time.Since(began)
}
