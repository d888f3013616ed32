package newton_test

import (
	"slices"
	"testing"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/solver/newton"
	"localsgd/internal/testbed/ranks"
)

func TestASearchOnASampleChoosesAsAllRowsDoAndLeavesTheLastFitAlone(t *testing.T) {
	const workers, folds = 2, 10
	r := seeded(5)
	p := counts(r, 80_000, 30_000, always(6)).labelled(r, "logistic", 0, 0, 1.0)
	settings := newton.Settings{Goal: newton.Goal{Tol: 1e-4}}
	plan := crossval.Plan{Folds: folds, Metric: crossval.Loss, L1: []float64{0}, Classes: true, Features: p.features, Automatic: true}
	search := func(count int) (first *solver.Result) {
		ranks.Run(count, func(comm collective.Comm) {
			data, each := p.dataset(workers, 1), workers/count
			for worker, shard := range data.Shards {
				for i := range shard.Len() { // the second worker's first row is outside the sample
					shard.Folds = append(shard.Folds, uint16((i+5*worker)%folds))
				}
			}
			data.Comm, data.FirstWorker = comm, each*comm.Rank()
			data.Shards = data.Shards[data.FirstWorker:][:each]
			if result, err := newton.CrossValidate(data, settings, plan); err != nil {
				t.Error(err)
			} else if comm.Rank() == 0 {
				first = result
			}
		})
		return first
	}
	chosen := func(r *solver.Result) float64 { return r.Choice.Points[r.Choice.Best].L2 }

	whole := search(1)
	defer func(work float64) { crossval.SampledWork = work }(crossval.SampledWork)
	crossval.SampledWork = 0
	sampled, spread := search(1), search(2)
	if whole.Choice.Sample != 0 || sampled.Choice.Sample != 0.2 || sampled.Passes > 0.8*whole.Passes {
		t.Errorf("%+v and %+v took %v and %v passes", whole.Choice, sampled.Choice, whole.Passes, sampled.Passes)
	}
	if chosen(sampled) != chosen(whole) || chosen(spread) != chosen(whole) {
		t.Errorf("all rows chose %+v, a sample %+v, and on two ranks %+v", whole.Choice, sampled.Choice, spread.Choice)
	}
	p.l2 = chosen(sampled)
	if named := run(t, p.dataset(workers, 1), settings); !slices.Equal(named.Model, sampled.Model) {
		t.Error("the chosen penalty gives another model when it is named")
	}
}
