package sgd

import (
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
)

// A Problem is an objective, and this rank's workers on it.
type Problem interface {
	Facts() Facts
	Workers() []Worker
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
	// Search looks on all rows for a better model nearby. It returns the fall of the
	// objective, or 0, and the curvature along the move. All ranks call it together.
	Search(model []float64, search control.Search) (gain, curvature float64)
	// LossDrift is the loss that it costs one of this rank's workers to be at model, and not at mean.
	LossDrift(worker int, model, mean []float64) float64
	// Measured is the number of training rows that this rank has read for Evaluate, Sample
	// and LossDrift since it was last called.
	Measured() int64
}

// A Worker takes stochastic gradient steps on its own model, and sums its
// iterates. All methods but Advance are those of [step.Stepper].
type Worker interface {
	// Advance takes a step for each rate, having taken done steps before. Its
	// samples depend only on the seed, the worker's number and the step's.
	Advance(done int64, rates []float64)
	Model(dst []float64, share float64, add bool)
	SetModel(model []float64) (squaredNorm float64)
	AddSum(dst []float64)
	ClearSum()
	State() []float64
	Restore(state []float64)
}

// Facts are what the round loop needs to know of a problem. All ranks hold the same.
type Facts struct {
	// Size is the length of a model, of which the first Penalised numbers bear L2.
	Size, Penalised int
	L2              float64
	// Workers counts those of all ranks; this rank's start at FirstWorker.
	Workers, FirstWorker int
	// Batch is the number of gradients in a step.
	Batch int
	// SafeStep is 1/(2L), with L the largest curvature that one sample can have.
	SafeStep float64
	// Convexity is a lower bound on the curvature, or 0 if none is known.
	Convexity float64
	// Baseline is the objective of the zero model. A model far worse than both it
	// and the start has diverged.
	Baseline float64
	// StepCost and EvaluateCost are one worker's work, in dense multiply-adds.
	// They stand in for the clock, so that runs repeat.
	StepCost, EvaluateCost float64
}

func one(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
