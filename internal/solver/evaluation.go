package solver

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/scoring/metrics"
	"localsgd/kernels/rows"
)

// Evaluation is what is known of one model.
type Evaluation struct {
	Objective float64 `json:"objective"`
	// ExcessRisk is set where the optimum is known.
	ExcessRisk *float64 `json:"excess_risk,omitempty"`
	Test       *Scores  `json:"test,omitempty"`
}

// Scores measure a model on held-out rows. The round loops fill in only the cheap ones.
type Scores = metrics.Figures

// EvalInterval is the number of rounds between evaluations, 0 for the end only, or a rule.
type EvalInterval int64

// The rules for evaluations.
const (
	// EvalAuto spaces them evenly on a log axis of steps, as far as they cost little.
	EvalAuto EvalInterval = -1
	// EvalLog is EvalAuto without regard to the cost.
	EvalLog EvalInterval = -2
)

// TestTotals sums over this rank's test rows.
func TestTotals(engine *objective.Engine, shard *rows.Shard, model []float64) objective.Totals {
	return engine.Run(objective.Pass{Shards: []*rows.Shard{shard}, Model: model, Visit: func(r *objective.Row) {
		if r.Weight > 0 {
			engine.AddLoss(r)
			r.Totals.Extra[0] += Quality(&engine.Loss, r)
		}
	}})
}

// TestScores takes the totals of all ranks. It is nil if no test row counts.
func TestScores(task schema.Task, test objective.Totals) *Scores {
	if !(test.Weight > 0) {
		return nil
	}
	scores, mean := &Scores{Loss: test.Loss / test.Weight}, test.Extra[0]/test.Weight
	switch {
	case task != schema.Regression:
		scores.Accuracy = &mean
	case mean < math.Inf(1):
		scores.RMSE = new(math.Sqrt(mean))
	}
	return scores
}

// Quality is a row's squared error, or 1 if its class is right, times its weight.
func Quality(loss *loss.Loss, r *objective.Row) float64 {
	switch loss.Task {
	case schema.Binary:
		return r.Weight * one(r.Scores[0] > 0 == (r.Label > 0))
	case schema.Multiclass:
		return r.Weight * one(floats.MaxIdx(r.Scores) == int(r.Label))
	case schema.Regression:
	}
	residual := loss.Link.Mean(r.Scores[0]) - r.Label
	return r.Weight * residual * residual
}
