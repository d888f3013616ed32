package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/scoring/metrics"
	"localsgd/internal/solver"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/sys/fault"
)

// folds holds rows out of an objective by setting their weights to 0, where they lie. The solver
// then keeps their scores with all the others, so measuring a fit on them reads no row.
type folds struct {
	*objective.Spec
	// weights are the rows' own, by shard.
	weights  [][]float64
	splits   []crossval.Split
	constant constantModel
}

// newFolds also describes the problem for a walk. All ranks call it together.
func newFolds(spec objective.Spec, plan crossval.Plan) (f *folds, shape crossval.Shape, err error) {
	f = &folds{Spec: &spec}
	strata := max(2, f.Loss.Outputs())
	weights := make([]float64, plan.RowFolds()*strata)
	for _, shard := range spec.Shards {
		own := make([]float64, shard.Len())
		for i, fold := range shard.Folds {
			own[i] = shard.Info[i].Weight
			weights[int(fold)*strata+f.stratum(shard.Info[i].Label)] += own[i]
		}
		f.weights = append(f.weights, own)
	}
	spec.Comm.Allreduce(weights, collective.Sum)
	census := crossval.Census{Weights: weights, Strata: strata, Classes: f.Loss.Task != schema.Regression}
	shape, f.constant = describe(&spec, plan.Features)
	shape.Evidence *= census.Telling()
	f.splits, err = census.Splits(plan, shape)
	return f, shape, err
}

// stratum is as in [crossval.Census].
func (f *folds) stratum(label float64) int {
	switch {
	case f.Loss.Outputs() > 1:
		return int(label)
	case label > 0 || f.Loss.Task == schema.Regression && f.Loss.Link != schema.LogLink:
		return 1
	}
	return 0
}

// holdOut makes the objective that of a split's training rows. Past the last split it is that of all rows again.
func (f *folds) holdOut(split int) {
	for k, shard := range f.Shards {
		for i, fold := range shard.Folds {
			row := &shard.Info[i]
			row.Weight = f.weights[k][i]
			if split < len(f.splits) {
				row.Weight *= f.splits[split].Factor(int(fold), f.stratum(row.Label))
			}
		}
	}
}

// measure scores a solver's model on the rows that a split holds out. All ranks call it together.
func (f *folds) measure(s *Solver, split int, metric crossval.Metric) (crossval.Fit, error) {
	held := &f.splits[split]
	sums, tally := make([]float64, 3), metrics.NewTally(&f.Loss, 0)
	var points []metrics.Point
	constant := make([]float64, len(f.constant))
	for k, shard := range f.Shards {
		isHeld := func(i int) bool {
			return held.Holds(int(shard.Folds[i]), f.stratum(shard.Info[i].Label)) && f.weights[k][i] > 0
		}
		s.EachRow(k, isHeld, func(i int, scores []float64) {
			row := objective.Row{Label: shard.Info[i].Label, Weight: f.weights[k][i], Scores: scores}
			sums[0] += row.Weight * f.Loss.Value(scores, row.Label)
			sums[2] += row.Weight * f.Loss.Value(f.constant.scores(constant, shard, i), row.Label)
			switch {
			case metric == crossval.Accuracy:
				sums[1] += solver.Quality(&f.Loss, &row)
			case metric == crossval.AUC && len(scores) == 1:
				positive := row.Weight * float64(f.stratum(row.Label))
				points = append(points, metrics.Point{Score: scores[0], Positive: positive, Negative: row.Weight - positive})
			case metric == crossval.AUC:
				tally.Add(scores, row.Label, row.Weight, 0)
			}
		})
	}
	f.Comm.Allreduce(sums, collective.Sum)
	floats.Scale(1/held.Weight, sums)
	fit := crossval.Fit{Weight: held.Weight, Loss: bounded(sums[0]), Value: sums[1], Baseline: bounded(sums[2])}
	switch {
	case metric == crossval.Loss:
		fit.Value = fit.Loss
	case metric == crossval.AUC && f.Loss.Outputs() == 1:
		fit.Value, _ = metrics.Rank(f.Comm, points).Areas()
	case metric == crossval.AUC:
		fit.Value = math.NaN()
		if figures, err := (metrics.Judge{Comm: f.Comm, Loss: &f.Loss}).Measure(tally); err == nil && figures.AUC != nil {
			fit.Value = *figures.AUC
		}
	}
	if math.IsNaN(fit.Value) {
		return fit, fault.Input("fold %d has no AUC, which needs from 2 to %d classes in it; leave out --metric", split+1, metrics.MaxClasses)
	}
	return fit, nil
}

// bounded gives a hopeless loss a value whose square still fits a checkpoint's JSON.
func bounded(loss float64) float64 {
	const hopeless = 1e150
	if loss < hopeless {
		return loss
	}
	return hopeless
}
