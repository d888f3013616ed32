package newton

import (
	"runtime"
	"slices"

	"localsgd/internal/solver"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/solver/newton/tuning"
)

// renumber gives wide sparse rows a numbering of this rank's own. It returns nil for others.
// The features of a first model count as used, so that those which no row has still get an owner.
func renumber(data *solver.Dataset, start *solver.Weights) *spread.Numbering {
	layout, outputs := data.Shards[0].Layout(), data.Loss.Outputs()
	limits := spread.Limits{All: tuning.WidestHessian/outputs - 1}
	if outputs <= tuning.MostCommonOutputs {
		limits.Most = tuning.CommonUnknowns / outputs
	}
	if !layout.Sparse || layout.Features <= limits.All {
		return nil
	}
	extra := excludingZero(data.Bounds)
	if start != nil {
		own := start.Table
		weighted := own.Where(func(i int) bool { return slices.ContainsFunc(own.At(i), func(w float64) bool { return w != 0 }) })
		extra = append(extra, weighted.Features...)
	}
	defer runtime.GC() // so that the solver's vectors take the memory that this needed
	return spread.Renumber(data.Comm, data.Shards, extra, limits, data.Threads)
}
