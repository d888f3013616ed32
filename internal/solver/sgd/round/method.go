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

// A Lockstepper is a method whose workers keep nothing of their own between rounds.
type Lockstepper interface {
	// NewLockstep is called in place of NewStepper, for each group of this rank's workers in turn.
	NewLockstep(shard *rows.Shard, config step.Config, workers int) *step.Lockstep
}

// Traits are what a run must know of its method.
type Traits struct {
	// Curvature is what the method adds to the objective's in a local step.
	Curvature float64
	// Unsummed says that its steppers embed [Unsummed].
	Unsummed bool
	// WorkerVectors and RankVectors count the models' worth that it holds beyond plain Local SGD.
	WorkerVectors, RankVectors float64
}

// Unsummed is the sum of iterates of a stepper that keeps none, which is always zero. The run's
// averages are then those of the workers' mean after each round, counted once for each step of it.
type Unsummed struct{}

// AddSum adds zero.
func (Unsummed) AddSum([]float64) {}

// SetSum keeps nothing.
func (Unsummed) SetSum([]float64) {}

// ClearSum has nothing to clear.
func (Unsummed) ClearSum() {}
