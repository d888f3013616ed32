// Package sgd holds the round loops, and the schedules, averages and checkpoints around them.
//
// Start reading at [RunNewton] in newton.go, whose parts are in package newton, or at [Run]
// in sgd.go, which is Local SGD on a [Problem] with automatic settings from package control.
package sgd

// Settings say how to train. What is set is obeyed exactly.
type Settings struct {
	// Schedule gives the length of each round; nil leaves it to the controller.
	Schedule Schedule
	// Step is the step size. At 0 the controller steers it if the problem is a
	// [Table] made to be steered, and otherwise it is the safe step.
	Step     float64
	Decay    Decay
	Momentum Momentum
	Average  Average

	// The run ends after Steps a worker or after Rounds, whichever comes first.
	// With neither, it ends within Tol of the optimum, relatively.
	Steps, Rounds int64
	Tol           float64
	// AllRounds makes Newton rounds take all of Rounds, where they would stop within Tol.
	AllRounds bool
	// AsStored lets them go below the gap at which 32-bit rows stop standing for their file.
	AsStored bool
	// MaxSync, if positive, lengthens automatic rounds until communication takes
	// less than this share of the time. It makes a run depend on the clock.
	MaxSync float64

	Experiment

	// EvalEvery never changes the model.
	EvalEvery EvalInterval
	Threads   int
	// Start is the first model; nil leaves it to the problem.
	Start []float64

	// Checkpoints, if not nil, lets the run be saved and resumed.
	Checkpoints *Checkpoints
	// Monitor, if not nil, lets other goroutines watch and stop the run.
	Monitor *Monitor
}

// Momentum is applied to the consensus once a round: a beta in [0, 1), or [Ramp].
type Momentum float64

// Ramp lets the controller raise beta as the run goes.
const Ramp Momentum = -1

// EvalInterval is the number of rounds between evaluations, 0 for the end only, or a rule.
type EvalInterval int64

// The rules for evaluations.
const (
	// EvalAuto spaces them evenly on a log axis of steps, as far as they cost little.
	EvalAuto EvalInterval = -1
	// EvalLog is EvalAuto without regard to the cost.
	EvalLog EvalInterval = -2
)
