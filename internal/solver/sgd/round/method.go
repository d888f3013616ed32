package round

import (
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// A Stepper takes steps on the rows that it is given, as [step.Stepper] does.
type Stepper interface {
	Iterates
	Step(visits []step.Visit, rates []float64)
}

// A Method replaces the plain step by another, and does what that needs between rounds.
// It keeps the steppers that it makes, so one value serves one problem.
type Method interface {
	// NewStepper is called for each of this rank's workers in turn.
	NewStepper(shard *rows.Shard, config step.Config) Stepper
	// Wrap adds the method's part to a protocol.
	Wrap(inner Protocol, t *Team) Protocol
	Traits() Traits
}

// Traits are what a run must know of its method.
type Traits struct {
	// Curvature is what the method adds to the objective's in a local step.
	Curvature float64
	// WorkerVectors and RankVectors count the models' worth that it holds beyond plain Local SGD.
	WorkerVectors, RankVectors float64
}
