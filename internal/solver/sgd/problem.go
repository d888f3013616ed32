package sgd

import (
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
	"localsgd/internal/solver/sgd/round"
)

// A Problem is an objective, and this rank's workers on it.
type Problem interface {
	Facts() round.Facts
	Workers() []round.Worker
	// Method made the workers' steps. It is nil if they are plain.
	Method() round.Method
	// Evaluate measures a model. All ranks call it together, and get the same answer.
	Evaluate(model []float64) solver.Evaluation
}

// A Checkable problem has rows that the controller can measure. Only such a
// problem can have a steered step, or an end of its own.
type Checkable interface {
	Problem
	// Describe also says whether the problem was prepared for a steered step.
	Describe() (data control.Data, steerable bool)
	// Start writes the first model over zeros.
	Start(model []float64)
	// Sample measures a model on a fixed sample of the rows, which may be only a part.
	// All ranks call it together, and get the same answer.
	Sample(model []float64) (sample control.Sample, partial bool)
	// Search looks on all rows for a better model nearby. It returns the decrease of the
	// objective, or 0, and the curvature along the move. All ranks call it together.
	Search(model []float64, search control.Search) (gain, curvature float64)
	// LossDrift is the loss that it costs one of this rank's workers to be at model, and not at mean.
	LossDrift(worker int, model, mean []float64) float64
	// Measured is the number of training rows that this rank has read for Evaluate, Sample
	// and LossDrift since it was last called.
	Measured() int64
}

func one(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
