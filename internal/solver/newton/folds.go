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
	"localsgd/kernels/rows"
)

// folds holds rows out of an objective by setting their weights to 0, where they lie. The solver
// then keeps their scores with all the others, so measuring a fit on them reads no row.
type folds struct {
	*objective.Spec
	shards []*rows.Shard
	// weights are the rows' own, and totals each fold's sum of them over all ranks.
	weights [][]float64
	totals  []float64
}

// newFolds refuses folds that cannot all be fitted and measured. All ranks call it together.
func newFolds(spec *objective.Spec, count int, metric crossval.Metric) (*folds, error) {
	f := &folds{Spec: spec}
	// For each fold: its weight, and its rows of the lowest label and of any other.
	sums := make([]float64, 3*count)
	f.totals = sums[:count]
	lowest, others := sums[count:2*count], sums[2*count:]
	for _, rows := range spec.Shards {
		shard, weights := rows, make([]float64, rows.Len())
		for i, fold := range shard.Folds {
			weights[i] = shard.Info[i].Weight
			f.totals[fold] += weights[i]
			if shard.Info[i].Label > 0 {
				others[fold] += one(weights[i] > 0)
			} else {
				lowest[fold] += one(weights[i] > 0)
			}
		}
		f.shards, f.weights = append(f.shards, shard), append(f.weights, weights)
	}
	spec.Comm.Allreduce(sums, collective.Sum)
	binary := spec.Loss.Task == schema.Binary
	const advice = "use fewer --folds or another --group, or more data"
	for fold := range count {
		switch {
		case binary && (lowest[fold] == floats.Sum(lowest) || others[fold] == floats.Sum(others)):
			return nil, fault.Input("fold %d holds every row of a class, so the other folds have nothing to learn from; %s", fold+1, advice)
		case spec.Loss.Link == schema.LogLink && others[fold] == floats.Sum(others):
			return nil, fault.Input("fold %d holds every label above 0, so the other folds have nothing to learn from; %s", fold+1, advice)
		case binary && metric == crossval.AUC && min(lowest[fold], others[fold]) == 0:
			return nil, fault.Input("fold %d holds only one class, so it has no AUC; leave out --metric, or %s", fold+1, advice)
		}
	}
	return f, nil
}

// holdOut makes the objective that of the other folds. Past the last fold it is that of all rows again.
func (f *folds) holdOut(fold int) {
	factor := 1.0
	if fold < len(f.totals) {
		factor = floats.Sum(f.totals) / (floats.Sum(f.totals[:fold]) + floats.Sum(f.totals[fold+1:]))
	}
	for k, shard := range f.shards {
		for i, own := range shard.Folds {
			shard.Info[i].Weight = f.weights[k][i] * factor * one(int(own) != fold)
		}
	}
}

// measure scores a solver's model on the rows of a fold. All ranks call it together.
func (f *folds) measure(s *Solver, fold int, metric crossval.Metric) (crossval.Fit, error) {
	sums, tally := make([]float64, 2), metrics.NewTally(&f.Loss, 0)
	var points []metrics.Point
	for k, shard := range f.shards {
		s.EachRow(k, func(i int) bool { return int(shard.Folds[i]) == fold && f.weights[k][i] > 0 }, func(i int, scores []float64) {
			row := objective.Row{Label: shard.Info[i].Label, Weight: f.weights[k][i], Scores: scores}
			sums[0] += row.Weight * f.Loss.Value(scores, row.Label)
			switch {
			case metric == crossval.Accuracy:
				sums[1] += solver.Quality(&f.Loss, &row)
			case metric == crossval.AUC && len(scores) == 1:
				points = append(points, metrics.Point{Score: scores[0], Positive: row.Weight * one(row.Label > 0), Negative: row.Weight * one(row.Label < 0)})
			case metric == crossval.AUC:
				tally.Add(scores, row.Label, row.Weight, 0)
			}
		})
	}
	f.Comm.Allreduce(sums, collective.Sum)
	const hopeless = 1e150 // and its square still fits a checkpoint's JSON
	fit := crossval.Fit{Weight: f.totals[fold], Loss: hopeless, Value: sums[1] / f.totals[fold]}
	if loss := sums[0] / fit.Weight; loss < hopeless {
		fit.Loss = loss
	}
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
		return fit, fault.Input("fold %d has no AUC, which needs from 2 to %d classes in it; leave out --metric", fold+1, metrics.MaxClasses)
	}
	return fit, nil
}

func one(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
