package run

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective"
	"localsgd/internal/report/format"
)

// checkOverfitting names --l2 cv where the model plainly needs it. It takes the model before
// it is put in the user's units. All ranks call it together.
func (j *Job) checkOverfitting(o *Outcome) {
	data, final := j.Task.Dataset, o.Result.Final
	if data == nil || o.Result.Choice != nil {
		return
	}
	defer func(sent int64) { j.comm.Sent = sent }(j.comm.Sent) // these messages are no part of training
	lossOn := func(engine *objective.Engine, model []float64) float64 {
		totals := engine.Run(objective.Pass{Shards: engine.Shards, Model: model, Visit: engine.AddLoss})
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
		shrunk := floats.ScaleTo(make([]float64, len(o.Result.Model)), kept, o.Result.Model)
		intercepts := constantIntercepts(objective.NewEngine(data.Spec), rows)
		floats.AddScaled(shrunk[len(shrunk)-len(intercepts):], 1-kept, intercepts)
		if loss := lossOn(data.TestEngine(), shrunk); loss < clearGain*final.Test.Loss {
			o.Warnings = append(o.Warnings, fmt.Sprintf(
				"the model is overfitted: its test loss is %.3g against an objective of %.3g, "+
					"and would be %.3g with its weights shrunk by %.0f%%; --l2 cv chooses the penalty on held-out rows",
				final.Test.Loss, final.Objective, loss, 100*(1-kept)))
		}
	case final.Test == nil && !j.Config.Given("l2") && rows < fewRowsEach*int64(features):
		engine := objective.NewEngine(data.Spec)
		constant := make([]float64, engine.Size)
		copy(constant[engine.Penalised:], constantIntercepts(engine, rows))
		if final.Objective < closeFit*lossOn(engine, constant) {
			j.Note(fmt.Sprintf("the model fits %s closely with %s, and may be overfitted; --l2 cv chooses the penalty on held-out rows",
				format.Counted(rows, "row"), format.Counted(features, "feature")))
		}
	}
}

// constantIntercepts are those that suit the training labels in a model without weights.
func constantIntercepts(e *objective.Engine, rows int64) []float64 {
	intercepts := make([]float64, e.Loss.Outputs())
	if !e.Intercept {
		return intercepts
	}
	copy(intercepts, e.MeanLabels())
	e.Loss.BestIntercept(intercepts, 0.5/float64(rows))
	e.AllowForOffsets(intercepts)
	return intercepts
}
