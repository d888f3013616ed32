package run

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/metrics"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/scatter"
	"localsgd/internal/sys/subset"
)

// This file takes a completed run's weights to its model file, and no rank holds more than its part of them.
// All ranks call its methods together.

// userWeights puts a result's weights in the user's units, in place.
func (j *Job) userWeights(result *solver.Result) *solver.Weights {
	w := result.Weights
	switch {
	case j.Task.population != nil: // which has no intercept
		return &solver.Weights{Table: scatter.Share(j.comm, result.Model, 1), Intercepts: []float64{0}}
	case w == nil:
		w = solver.ShareOf(j.comm, result.Model, j.Task.Meta.Outputs())
	}
	j.Task.transform.ToUser(j.comm, w.Table, w.Intercepts)
	restoreBounds(j.Task.bounds, w.Table)
	return w
}

// describeWeights adds the figures about the weights to a summary, and to the model.
func (j *Job) describeWeights(s *rundir.Summary, w *solver.Weights) {
	nonzeros := []float64{float64(floats.Count(isNonzero, w.Values))}
	j.comm.Allreduce(nonzeros, collective.Sum)
	s.NonzeroWeights = new(int(nonzeros[0]))
	if j.Task.deviations != nil {
		deviations := j.Task.deviations.Of(j.comm, w.Features)
		j.Task.Meta.TermSpread = j.termSpread(w, deviations)
		largest := metrics.LargestWeights(&j.Task.Meta.Schema, w.Table, deviations)
		s.LargestWeights = metrics.Effects(&j.Task.Meta.Schema, slices.Concat(cluster.Gather(j.comm, largest)...))
		j.Task.mean = j.meanRow(w)
	}
}

// meanRow is as in [modelfile.Mean]. It leaves out the features without a weight.
func (j *Job) meanRow(w *solver.Weights) *modelfile.Mean {
	means, table := j.Task.means.Of(j.comm, w.Features), j.Task.Meta.Table
	if table == nil {
		row := scatter.Table{Width: 1, Features: w.Features, Values: means}.Where(func(i int) bool {
			return means[i] != 0 && slices.ContainsFunc(w.At(i), isNonzero)
		}).Gathered(j.comm)
		return &modelfile.Mean{Features: row.Features, Values: row.Values}
	}
	terms, outputs := table.Terms(), len(w.Intercepts)
	sums := make([]float64, len(terms)*outputs)
	for i, feature := range w.Features {
		if term := terms.Of(feature); term < len(terms) {
			floats.AddScaled(sums[term*outputs:][:outputs], means[i], w.At(i))
		}
	}
	j.comm.Allreduce(sums, collective.Sum)
	return &modelfile.Mean{Terms: sums}
}

// termSpread is as in [modelfile.Meta], for the output where it is largest.
func (j *Job) termSpread(w *solver.Weights, deviations []float64) float64 {
	variances := make([]float64, len(w.Intercepts))
	for i, deviation := range deviations {
		for k, weight := range w.At(i) {
			variances[k] += weight * deviation * weight * deviation
		}
	}
	j.comm.Allreduce(variances, collective.Sum)
	return math.Exp2(math.Ceil(math.Log2(min(floats.Max(variances), math.MaxFloat64)) / 2))
}

func isNonzero(weight float64) bool { return weight != 0 }

// gatherModel gives every rank the weights that are not 0.
func (j *Job) gatherModel(w *solver.Weights) *modelfile.Model {
	all := w.Where(func(i int) bool { return slices.ContainsFunc(w.At(i), isNonzero) }).Gathered(j.comm)
	return &modelfile.Model{
		Meta: j.Task.Meta, Mean: j.Task.mean, Listed: subset.Of(all.Features), Weights: append(all.Values, w.Intercepts...),
	}
}

// save writes the run directory, if there is one. The weights are nil if the run has no model.
func (j *Job) save(o *Outcome, w *solver.Weights, files []rundir.File) error {
	write := func(model *modelfile.Model) error {
		return j.dir.SaveOrRescue(o.Summary, o.Result.Trace, model, files...)
	}
	if w == nil || j.Dir == "" {
		return j.inDir(func() error { return write(nil) })
	}
	return w.Stream(j.comm, func(read scatter.Reader) error {
		source := &modelfile.Source{Nonzeros: *o.Summary.NonzeroWeights, Read: read}
		return write(&modelfile.Model{Meta: j.Task.Meta, Mean: j.Task.mean, Weights: w.Intercepts, Source: source})
	})
}
