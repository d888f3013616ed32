package solver

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/scatter"
)

// Weights are one rank's part of a model: the features that it owns, with a weight for each output.
// No two ranks have the same feature, and one that no rank has is 0.
type Weights struct {
	scatter.Table
	// Intercepts are the same on all ranks.
	Intercepts []float64
}

// ShareOf is this rank's part of a model that every rank has whole. It does not copy the model.
func ShareOf(comm collective.Comm, model []float64, outputs int) *Weights {
	weights := len(model) - outputs
	return &Weights{scatter.Share(comm, model[:weights], outputs), model[weights:]}
}

// Whole gives every rank the model of so many features. All ranks call it together.
func (w *Weights) Whole(comm collective.Comm, features int) []float64 {
	model := make([]float64, (features+1)*w.Width)
	for i, feature := range w.Features {
		copy(model[int(feature)*w.Width:], w.At(i))
	}
	comm.Allreduce(model[:features*w.Width], collective.Sum)
	copy(model[features*w.Width:], w.Intercepts)
	return model
}

// Of gives a model of just some features, in their order. Each rank names its own, and all call it together.
func (w *Weights) Of(comm collective.Comm, features []uint32) []float64 {
	return slices.Concat(w.AtHomes(comm, nil).Fetch(comm, features, 0), w.Intercepts)
}
