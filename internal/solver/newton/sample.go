package newton

import (
	"localsgd/collective"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/solver/newton/spread"
	"localsgd/kernels/rows"
)

// searchRows are the rows that a search's fits read, with their numbering.
type searchRows struct {
	*folds
	numbering *spread.Numbering
	// share is their number over that of all rows.
	share float64
}

// sample views the rows of the first few folds, whose weights must be their own. It copies no features.
// The result has no splits if those rows have nothing to learn from. All ranks call it together.
func (all searchRows) sample(plan crossval.Plan, allRows float64) (searchRows, error) {
	spec, sums := *all.Spec, make([]float64, 2)
	spec.Shards = nil
	for _, shard := range all.Shards {
		// Every worker needs a row. One of another fold is given no weight.
		view := shard.Where(func(i int) bool { return shard.Folds[i] < crossval.SampleFolds || i == 0 })
		for i, fold := range view.Folds {
			if fold >= crossval.SampleFolds {
				view.Folds[i], view.Info[i].Weight = 0, 0
			}
			sums[0], sums[1] = sums[0]+1, sums[1]+view.Info[i].Weight
		}
		spec.Shards = append(spec.Shards, view)
	}
	spec.Comm.Allreduce(sums, collective.Sum)
	scaleWeights(spec.Shards, sums[0]/sums[1])
	plan.Folds = crossval.SampleFolds
	folds, _, err := newFolds(spec, plan)
	return searchRows{folds, all.numbering.Over(spec.Shards, sums[0]), sums[0] / allRows}, err
}

func scaleWeights(shards []*rows.Shard, factor float64) {
	for _, shard := range shards {
		for i := range shard.Info {
			shard.Info[i].Weight *= factor
		}
	}
}

// use makes the next solver read these rows, without those that a split holds out.
func (r *loop) use(some searchRows, split int) {
	some.holdOut(split)
	r.data.Shards, r.numbering = some.Shards, some.numbering
}
