// Package sgd is Local SGD on a [Problem], with its averages and with automatic settings from
// package control. Start reading at [Run].
package sgd

import (
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated"
)

// Settings say how to train. What is set is obeyed exactly.
type Settings struct {
	// Schedule gives the length of each round; nil leaves it to the controller.
	Schedule solver.Schedule
	// Step is the step size. At 0 the controller steers it if the problem is a
	// [DataProblem] made to be steered, and otherwise it is the safe step.
	Step     float64
	Decay    Decay
	Momentum Momentum
	// ServerStep multiplies the change from one consensus to the next; 0 means 1.
	ServerStep float64
	Average    Average

	// The run ends after Steps a worker or after Rounds, whichever comes first.
	// With neither, it ends within Tol of the optimum, relatively.
	Steps, Rounds int64
	Tol           float64
	// MaxSync, if positive, lengthens automatic rounds until communication takes
	// less than this share of the time. It makes a run depend on the clock.
	MaxSync float64

	federated.Experiment

	// EvalEvery never changes the model.
	EvalEvery solver.EvalInterval
	Threads   int
	// Start is the first model; nil leaves it to the problem.
	Start []float64

	// Checkpoints, if not nil, lets the run be saved and resumed.
	Checkpoints *solver.Checkpoints
	// Monitor, if not nil, lets other goroutines watch and stop the run.
	Monitor *solver.Monitor
}

// Momentum is applied to the consensus once a round: a beta in [0, 1), or [Ramp].
type Momentum float64

// Ramp lets the controller raise beta as the run goes.
const Ramp Momentum = -1
