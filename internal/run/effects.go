package run

import (
	"slices"

	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/effects"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/solver"
	"localsgd/internal/sys/scatter"
)

// effectsFile traces the columns of a table, from the weights in the user's units. The errors may be nil.
// Only rank 0 has the file's points. All ranks call it together.
func (j *Job) effectsFile(w *solver.Weights, errors *inference.Result) []rundir.File {
	task := j.Task
	if task.samples == nil {
		return nil
	}
	features := effects.Features(task.Meta.Table)
	mine := w.Where(func(i int) bool {
		_, found := slices.BinarySearch(features, w.Features[i])
		return found
	})
	if j.comm.Rank() > 0 {
		features = nil
	}
	m := effects.Model{
		Schema: &task.Meta.Schema, Means: task.means.Of(j.comm, features), Samples: task.samples,
		Weights: scatter.Table{Width: w.Width, Features: features, Values: mine.AtHomes(j.comm, nil).Fetch(j.comm, features, 0)},
	}
	if j.comm.Rank() > 0 {
		return []rundir.File{rundir.Effects(nil)}
	}
	if errors != nil {
		m.Margins = errors.Margins
	}
	return []rundir.File{rundir.Effects(m.Trace())}
}
