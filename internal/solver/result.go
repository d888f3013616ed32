package solver

import (
	"time"

	"localsgd/internal/solver/crossval"
)

// Status is how a run ended.
type Status string

// The statuses.
const (
	Completed   Status = "completed"
	Interrupted Status = "interrupted"
	Diverged    Status = "diverged"
)

// Result is the outcome of a run. Apart from Seconds and a spread model it is the same on all ranks.
type Result struct {
	Status Status
	// Model and Final are set only for a completed run. Model is numbered as this rank's test
	// rows are: it is the whole model, unless Weights is set.
	Model []float64
	// Weights are set by a solver that has spread the model over the ranks.
	Weights *Weights
	Final   Evaluation
	Trace   []Point

	Rounds, Steps int64
	// Bytes is as in [Point].
	Bytes int64
	// Schedule lists the rounds as they were run.
	Schedule List
	// Step is the last step size, before decay, and Momentum the last beta.
	Step, Momentum float64
	// GapBound is a proven upper bound on the objective over the optimum, less 1, or nil.
	// LeastGap is a lower bound, for Local SGD.
	GapBound *float64
	LeastGap float64
	// Verdict says why Newton rounds ended, and Decrement estimates their gap if there is no penalty.
	Verdict   Verdict
	Decrement float64
	// Passes counts the training rows that all workers have read, over the number of rows.
	Passes float64
	// Choice is set once a cross-validation has chosen, and Followed has the places in the model
	// of its points' weights. Rounds, Steps and Trace are then those of the last fit alone.
	Choice   *crossval.Result
	Followed []int
	// Capped says that Local SGD stopped at its cap on the way to Tol.
	Capped bool
	// Recoveries counts the returns to an earlier model after a step proved too large.
	Recoveries int
	Seconds    Seconds
}

// Point is one row of a run's trace.
type Point struct {
	Round   int64   `json:"round"`
	Steps   int64   `json:"steps"`
	Seconds float64 `json:"seconds"`
	Evaluation
	// Sampled says that Objective was measured on a sample of the rows.
	Sampled bool `json:"sampled,omitempty"`
	// LocalSteps is the length of the last round, and StepSize that of its last step.
	LocalSteps int64   `json:"local_steps"`
	StepSize   float64 `json:"step_size"`
	// Drift is the workers' mean squared distance from their mean, before it replaced them.
	Drift float64 `json:"drift"`
	// GapBound is as in [Result].
	GapBound *float64 `json:"gap_bound,omitempty"`
	// Bytes is what the mean worker has sent in its rounds, as if each had a host of its own.
	Bytes int64 `json:"bytes,omitempty"`
	// ModelledSeconds is set if the run keeps a modelled clock.
	ModelledSeconds *float64 `json:"modelled_seconds,omitempty"`
}

// Seconds is where one rank's time went, over all the parts of a resumed run.
type Seconds struct {
	Compute time.Duration `json:"compute"`
	// Sync covers the Allreduce, the wait for other ranks in it, and the passes
	// over the model around it.
	Sync       time.Duration `json:"sync"`
	Evaluate   time.Duration `json:"evaluate"`
	Checkpoint time.Duration `json:"checkpoint"`
	// Modelled is the modelled clock, in seconds, and no part of the total.
	Modelled float64 `json:"modelled_seconds,omitempty"`
}

// Total is the time spent training.
func (s Seconds) Total() time.Duration { return s.Compute + s.Sync + s.Evaluate + s.Checkpoint }
