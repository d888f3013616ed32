package run

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective"
	"localsgd/internal/report/format"
	"localsgd/kernels/rows"
)

// checkOverfitting names --l2 cv where the model plainly needs it. It takes the model before
// it is put in the user's units. All ranks call it together.
func (j *Job) checkOverfitting(o *Outcome) {
	data, final := j.Task.Dataset, o.Result.Final
	if data == nil || o.Result.Choice != nil {
		return
	}
	defer func(sent int64) { j.comm.Sent = sent }(j.comm.Sent) // these messages are no part of training
	engine := objective.NewEngine(data.Spec)
	lossOn := func(model []float64, shards ...*rows.Shard) float64 {
		totals := engine.Run(objective.Pass{Shards: shards, Model: model, Visit: engine.AddLoss})
		engine.SumOverRanks(&totals)
		return totals.Loss / totals.Weight
	}
	// A test loss above the training loss is usual, even at the best penalty. What shows that
	// the penalty is too small is that the test rows prefer the same weights, shrunk.
	const wellAbove, kept, clearGain = 1.25, 0.7, 0.95
	// Without test rows there is only the suspicion that a close fit of few rows raises.
	const fewRowsEach, closeFit = 5, 0.2
	switch rows, features := j.Task.Data.Rows, j.Task.Meta.Features; {
	case final.Test != nil && final.Test.Loss > wellAbove*final.Objective:
		shrunk := constantModel(engine, rows)
		floats.Scale(1-kept, shrunk)
		floats.AddScaled(shrunk, kept, o.Result.Model)
		if loss := lossOn(shrunk, data.Test); loss < clearGain*final.Test.Loss {
			o.Warnings = append(o.Warnings, fmt.Sprintf(
				"the model is overfitted: its test loss is %.3g against an objective of %.3g, "+
					"and would be %.3g with its weights shrunk by %.0f%%; --l2 cv chooses the penalty on held-out rows",
				final.Test.Loss, final.Objective, loss, 100*(1-kept)))
		}
	case final.Test == nil && !j.Config.Given("l2") && rows < fewRowsEach*int64(features):
		if final.Objective < closeFit*lossOn(constantModel(engine, rows), data.Shards...) {
			j.Note(fmt.Sprintf("the model fits %s closely with %s, and may be overfitted; --l2 cv chooses the penalty on held-out rows",
				format.Counted(rows, "row"), format.Counted(features, "feature")))
		}
	}
}

// constantModel has no weights, and the intercepts that suit the training labels.
func constantModel(e *objective.Engine, rows int64) []float64 {
	model := make([]float64, e.Size)
	if !e.Intercept {
		return model
	}
	intercepts := model[e.Penalised:]
	copy(intercepts, e.MeanLabels())
	e.Loss.BestIntercept(intercepts, 0.5/float64(rows))
	e.AllowForOffsets(intercepts)
	return model
}
