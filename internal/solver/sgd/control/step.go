package control

import "math"

// StepState is what the rule for the step remembers.
//
// A step changes the score of its own row by step*|g|*|x|^2, with g the loss's
// derivative. The rule sets the typical size of that jump, which means the same on any
// data. A large jump is fast, but leaves the average on a floor above the
// optimum, and so do long rounds on small shards. No formula gives that floor,
// so when progress slows the step is halved on trial. If that gains more than
// the trend predicted, there was a floor and the step stays down.
type StepState struct {
	// Backoff multiplies the step. It halves with each floor and each recovery.
	Backoff    float64
	Recoveries int
	// Trial says that the step is halved. Predicted is what a doubling of the steps
	// was gaining before the trial, and Excess what was thought to remain.
	Trial             bool
	Predicted, Excess float64
	// Cleared is for how many more doublings a trial that found no floor holds good.
	Cleared float64
}

// review starts and judges trials. It reports whether the run is within tol, floor included.
func (s *StepState) review(t trend, excess, tol float64) (settled bool) {
	s.Cleared = max(0, s.Cleared-t.doublings)
	if s.Cleared > 0 && t.progress >= 0 {
		return excess <= tol
	}
	if s.Trial {
		// A rise of the objective is noise, which counts as a floor too.
		floor := floorPerGain * max(t.gain-s.Predicted*t.doublings, -t.gain, 0)
		s.Trial, s.Excess = false, min(excess, trialShare*s.Excess)
		settled = s.Excess+floor <= tol
		if floor <= tol/negligibleFloor {
			s.Cleared = 1
			return settled
		}
		s.Backoff /= 2
		// The trend now includes the floor's removal, so the one before the trial stands in.
		excess, t.progress = min(excess, s.Excess+floor/2), s.Predicted*trialShare
	}
	if trialShare*excess <= tol || t.progress < 0 {
		s.Trial, s.Cleared, s.Predicted, s.Excess = true, 0, max(0, min(t.progress, excess)), excess
	}
	return settled
}

// stepSize suits a run whose last doubling gained progress. A floor grows about as
// the square of the jump, and need only be small beside the progress.
func (c *Controller) stepSize(o Observation, progress float64) float64 {
	jump := min(largestJump, jumpPerRoot*math.Sqrt(max(progress, c.Tol)))
	if c.Quadratic {
		jump = max(jump, quadraticJump)
	}
	largest := min(jump*o.UnitStep, c.stableStep(o.Objective))
	// Once the penalty has had its effect, the classical 1/(mu k) takes over. Backoff
	// does not apply to it, since a smaller multiple of 1/k converges more slowly than 1/k.
	classical := func(curvature float64) float64 { return (1 - c.CurrentBeta()) / (curvature * float64(o.Steps)) }
	step := min(c.Step.Backoff*largest, classical(2*c.L2))
	if c.Step.Trial {
		step /= 2
	}
	if c.Shortfall.Curvature > 0 {
		// The direction that is known to be unfinished needs at least its own classical step.
		step = max(step, min(largest, catchUp*classical(c.Shortfall.Curvature)))
	}
	return step
}

// StableChange is the most that a step's size times its visit's curvature may be. With
// an unbounded slope no visit may overshoot. A bounded gradient cannot run away, and
// most rows then lie where the loss is flat.
func StableChange(boundedSlope bool) float64 {
	if boundedSlope {
		return overshoot
	}
	return 1
}

// stableStep is the largest step at which the run cannot blow up.
func (c *Controller) stableStep(objective float64) float64 {
	step := StableChange(c.BoundedSlope) / c.VisitCurvature
	if c.BoundedSlope {
		// Residuals far beyond the curved part leave still more room.
		return min(step*max(1, objective/c.LossCurvature), mostShrinkage/c.L2)
	}
	return step
}
