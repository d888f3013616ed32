package round

import "localsgd/internal/solver"

// Iterates are one worker's model, and the sum of the models that it has passed through.
// The methods are those of [step.Stepper].
type Iterates interface {
	solver.Stateful
	Model(dst []float64, share float64, add bool)
	SetModel(model []float64) (squaredNorm float64)
	AddSum(dst []float64)
	SetSum(sum []float64)
	ClearSum()
}

// A Worker takes stochastic gradient steps.
type Worker interface {
	Iterates
	// Advance takes a step for each rate, having taken done steps before. Its
	// samples depend only on the seed, the worker's number and the step's.
	Advance(done int64, rates []float64)
}

// A Group stands in a [Team] for several workers. Its Model is the sum of theirs.
type Group interface {
	// Drift is the sum of their squared distances from a model.
	Drift(model []float64) float64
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
