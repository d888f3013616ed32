// Package control holds the rules that steer Local SGD: its step, its momentum,
// the length of its rounds, and its end. docs/automatic.md explains them.
//
// The rules see numbers only: an [Observation] goes in, and a [Decision] comes out.
// They count steps and work, and read no time unless Config.MaxSync asks for it.
package control

import "math"

// Config is what stays the same throughout a run. All ranks hold the same.
type Config struct {
	// Checks says that the run is checked at all. SteersStep leaves the step to the
	// rules, and Stops the end. CountsRounds says that a number of rounds ends the run.
	Checks, SteersStep, Stops, CountsRounds bool
	// Ramp leaves the momentum to the rules; otherwise it is Beta.
	Ramp bool
	Beta float64
	// Tol is the relative distance from the optimum to aim at.
	Tol float64
	// MaxSync, if positive, is the most of the time that communication may take.
	MaxSync float64

	Workers, Batch, ModelSize int
	L2                        float64
	// StepCost is one worker's work in a step, in dense multiply-adds.
	StepCost float64
	// PassSteps is a worker's steps in a pass over its shard.
	PassSteps float64
	Data
}

// Data describes a table and its loss. It is zero for a problem with fresh samples.
type Data struct {
	Rows int64
	// CheckCost is one worker's work in a check.
	CheckCost float64
	// LossCurvature bounds the loss's second derivative, and VisitCurvature the
	// objective's on one visit to a row.
	LossCurvature, VisitCurvature float64
	Quadratic, BoundedSlope       bool
}

// State is what the rules remember. With it a run continues to the same bits.
type State struct {
	// NextCheck is the step at which the next check is due.
	NextCheck int64
	History   History
	// Reach is the penalty times the sum of the steps, lengthened by momentum.
	Reach     float64
	Step      StepState
	Momentum  MomentumState
	Rounds    RoundState
	Shortfall Shortfall
}

// Controller applies the rules to one run.
type Controller struct {
	Config
	State
	// Excess is the last estimate of the relative distance from the optimum.
	Excess float64

	// timedSince is the round from whose end MaxSync is timing the link.
	timedSince Round
}

// New returns a controller for a run at step 0.
func New(config Config) *Controller {
	c := &Controller{Config: config}
	c.Momentum.Stride = c.usualStride()
	return c
}

// Sample is what a fixed sample of the rows says of a model.
type Sample struct {
	Objective float64
	// Noise is the mean squared length of a step's gradient.
	Noise float64
	// UnitStep is the step size at which a typical step has a jump of 1.
	UnitStep float64
}

// SampleRows is the size of a sample that shows a change of tol. A rare class
// calls for one that is larger by the factor rarity.
func SampleRows(tol, rarity float64, workers int) float64 {
	return max(sampleRowsTimesTol/tol*max(1, rarity), leastSampleRows*float64(workers))
}

// Observation is what a check finds.
type Observation struct {
	// Sample is of the recent mean of the iterates.
	Sample
	// Diverged says that its objective is not finite, or far above Baseline, which
	// is the worse of the objectives of the zero model and of the start.
	Diverged bool
	Baseline float64
	// Steps are each worker's so far, and RoundLength those of the last round.
	Steps, RoundLength int64
	// Step is the step size, and Rate what decay leaves of it.
	Step, Rate float64
	// LossDrift is the loss that the workers' distance from their mean costs.
	LossDrift float64
}

// scale is what decreases of the objective are measured against.
func (o Observation) scale() float64 { return o.Objective + exactFit*o.Baseline + Tiny }

// Action is what a run is to do next.
type Action int

// The actions.
const (
	Continue Action = iota
	// GoBack returns to the best model so far, and forgets the averages.
	GoBack
	// Verify asks for a search for a better model: see [Controller.PlanSearch] and [Controller.Verified].
	Verify
	// Finish ends a run that is thought to be within Tol, and StopAtCap one that is not.
	Finish
	StopAtCap
	// GiveUp ends a run that has diverged.
	GiveUp
)

// Decision is what follows from an observation.
type Decision struct {
	Action Action
	// Step is the step size from now on.
	Step float64
	// Best says that the observed model is the best so far, and is to be kept.
	Best bool
	// ResetVelocity asks for the momentum's velocity to be zeroed.
	ResetVelocity bool
}

// Start takes in the first model, and plans the first check.
func (c *Controller) Start(o Observation) Decision {
	c.History = History{{0, o.Objective}}
	c.NextCheck = firstCheck
	for float64(firstCheckCost*c.NextCheck)*c.StepCost < c.CheckCost {
		c.NextCheck *= 2
	}
	if !c.SteersStep {
		return Decision{Step: o.Step}
	}
	c.Step = StepState{Backoff: 1}
	return Decision{Step: c.stepSize(o, math.Inf(1)), Best: true}
}

// Due reports whether a run that has taken so many steps is to be checked.
func (c *Controller) Due(steps int64) bool { return c.Checks && steps >= c.NextCheck }

// Check takes in a check, and plans the next.
func (c *Controller) Check(o Observation) Decision {
	scale := o.scale()
	lowest := c.History.lowest()
	doubled := !(o.Objective-lowest < scale/2)
	if c.SteersStep && doubled || o.Diverged {
		return c.Recover(o.Steps, o.Step)
	}
	since := float64(o.Steps - c.History[len(c.History)-1].Steps)
	c.Reach += c.L2 * o.Rate * since / (1 - c.CurrentBeta())
	c.History = append(c.History, Check{o.Steps, o.Objective})
	trend := c.History.trend(scale)
	c.Excess = max(trend.excess(c.Reach), c.Shortfall.excess(o.Steps))

	d := Decision{Step: o.Step, Best: c.SteersStep && o.Objective < lowest}
	d.ResetVelocity = c.reviewMomentum(o.Steps, trend)
	c.reviewDrift(o, scale)
	settled := c.Excess <= c.Tol
	if c.SteersStep {
		settled = c.Step.review(trend, c.Excess, c.Tol)
		d.Step = c.stepSize(o, trend.progress)
	}
	c.planCheck(o.Steps)
	d.Action = c.ending(o.Steps, settled)
	if settled && c.wantsSearch(o.Steps) {
		d.Action = Verify
	}
	return d
}

// Recover answers a run that has blown up: it goes back, with half the step.
func (c *Controller) Recover(steps int64, step float64) Decision {
	if !c.SteersStep || c.Step.Recoveries == mostRecoveries {
		return Decision{Action: GiveUp, Step: step}
	}
	c.Step.Backoff /= 2
	c.Step.Recoveries++
	c.Momentum.Age, c.Shortfall.Curvature = 0, 0
	c.NextCheck = steps + max(shortestRound, steps/recheckAfter)
	return Decision{Action: GoBack, Step: step / 2, ResetVelocity: true}
}

func (c *Controller) ending(steps int64, settled bool) Action {
	switch {
	case !c.Stops:
	case settled && c.longEnough(steps):
		return Finish
	case c.work(steps) >= capWork && c.gradients(steps) >= capPasses*float64(c.Rows) && steps >= capSteps:
		c.Excess = max(c.Excess, c.Shortfall.Gain/seenShare) // nothing has shown that it fell
		return StopAtCap
	}
	return Continue
}

// longEnough reports whether a run is long enough to be taken as settled.
func (c *Controller) longEnough(steps int64) bool {
	return c.work(steps) >= leastWork && len(c.History) > leastChecks
}

// planCheck puts checks at every doubling of the steps, and closer together near the end.
func (c *Controller) planCheck(steps int64) {
	doublings := 1.0
	if c.Step.Trial {
		doublings = trialDoublings
	} else if c.Stops && 2*c.work(steps) >= leastWork {
		// Enough for an excess that falls as 1/k^2.
		parts := math.Round(checksInADoubling / 2 * math.Log2(trialShare*c.Excess/c.Tol))
		doublings = max(1, min(checksInADoubling, parts)) / checksInADoubling
	}
	c.NextCheck = int64(math.Round(float64(steps)*math.Exp2(doublings)/shortestRound)) * shortestRound
}

func (c *Controller) gradients(steps int64) float64 {
	return float64(steps) * float64(c.Workers*c.Batch)
}

func (c *Controller) work(steps int64) float64 {
	return float64(steps) * float64(c.Workers) * c.StepCost
}
