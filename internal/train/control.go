package train

import (
	"math"
)

// controller holds the automatic settings. Now and then it checks the objective
// of the recent mean, and from how that falls it sets the step and the length of
// a round, and decides when to stop. It counts steps and never reads the clock.
type controller struct {
	// Due is the step of the next check.
	Due    int64   `json:"due"`
	Checks history `json:"checks"`
	// Reach is the penalty times the sum of the steps, lengthened by momentum.
	Reach float64 `json:"reach"`
	Steer steerer `json:"step"`
	Pace  pacer   `json:"rounds"`

	// It is active if it steers the step, chooses the rounds of a table, or stops the run.
	active, steers, stops bool
	best                  []float64 // the recent mean with the lowest objective
	capped                bool
	gap                   float64
}

// Work is counted in the units of Facts.StepCost, over all workers.
const (
	// leastWork takes a few milliseconds. To stop sooner would save nothing, and a
	// plateau can pass for the optimum.
	leastWork = 4e7
	// A run gives up once it is past all three of these.
	capWork, capPasses, capSteps = 5e10, 100, 1 << 14
)

func (c *controller) configure(r *run) {
	c.steers = r.Step == 0 && r.table != nil && r.table.Steered
	c.stops = r.Steps == 0 && r.Rounds == 0
	c.active = c.steers || c.stops || r.table != nil && r.Schedule == nil
}

func (c *controller) begin(r *run) {
	found := r.table.probe(r.consensus)
	c.Checks = history{{0, found.objective}}
	// The first check waits until the steps have cost a fair part of what it does.
	for c.Due = 8 * shortestRound; float64(16*c.Due)*r.facts.StepCost < r.table.probeCost(); {
		c.Due *= 2
	}
	if c.steers {
		c.best = r.newVector()
		copy(c.best, r.consensus)
		c.Steer = steerer{Caution: 1}
		r.Eta = c.Steer.step(r, found, math.Inf(1))
	}
	if r.EvalEvery != 0 {
		r.record(Point{Evaluation: Evaluation{Objective: found.objective}, Sampled: found.sampled})
	}
}

// review takes in a check, and reports whether the run is to stop.
func (c *controller) review(r *run, found probe, lossDrift float64) (stop bool) {
	// Where the rows can be fitted exactly, "within 1%" would never come.
	scale := found.objective + 1e-9*r.Tracer.Baseline + tiny
	lowest := c.Checks.lowest()
	if c.steers && !(found.objective-lowest < scale/2) || r.hopeless(found.objective, divergedOnTheWay) {
		if !c.recover(r) {
			r.status = Diverged
		}
		return false
	}
	if c.steers && found.objective < lowest {
		copy(c.best, r.Mean.recent)
	}
	since := float64(r.Done - c.Checks[len(c.Checks)-1].Steps)
	c.Reach += r.facts.L2 * r.Decay.Rate(r.Eta, r.Done) * since / (1 - r.Outer.beta())
	c.Checks = append(c.Checks, check{r.Done, found.objective})
	trend := c.Checks.trend(scale)
	c.gap = trend.gap(c.Reach)

	// Noise is small by now, so if the end is far off it is for flat directions.
	const quietGradients, shortReach = 1 << 17, 0.25
	crawling := r.gradients() >= quietGradients && c.Reach < shortReach && c.gap > 2*r.Tol
	r.Outer.review(trend.gain < -r.Tol/10, crawling, r.facts.Workers)
	c.Pace.review(r, lossDrift/scale, r.Eta*found.noise/4/scale)
	settled := c.gap <= r.Tol
	if c.steers {
		settled = c.Steer.review(trend, c.gap, r.Tol)
		r.Eta = c.Steer.step(r, found, trend.late)
	}
	c.planCheck(r)
	if !c.stops {
		return false
	}
	if settled && r.work() >= leastWork && len(c.Checks) > 3 {
		return true
	}
	c.capped = r.work() >= capWork && r.gradients() >= capPasses*float64(r.table.data.Rows) && r.Done >= capSteps
	return c.capped
}

func (r *run) gradients() float64 { return float64(r.Done) * float64(r.facts.Workers*r.facts.Batch) }

func (r *run) work() float64 { return float64(r.Done) * float64(r.facts.Workers) * r.facts.StepCost }

// planCheck puts checks at every doubling of the steps, and closer together near the end.
func (c *controller) planCheck(r *run) {
	doublings := 1.0
	if c.Steer.Trial {
		doublings = 0.5
	} else if c.stops && 2*r.work() >= leastWork {
		// Enough for a gap that falls as 1/k^2, in quarters.
		doublings = max(1, min(4, math.Round(2*math.Log2(trialShare*c.gap/r.Tol)))) / 4
	}
	c.Due = int64(math.Round(float64(r.Done)*math.Exp2(doublings)/shortestRound)) * shortestRound
}

// recover goes back to the best model so far, with half the step.
func (c *controller) recover(r *run) bool {
	const attempts = 20
	if !c.steers || c.Steer.Recoveries == attempts {
		return false
	}
	c.Steer.retreat()
	r.Eta /= 2
	c.Due = r.Done + max(shortestRound, r.Done/8)
	copy(r.consensus, c.best)
	r.team.setModels(r.consensus)
	r.Outer.restart()
	r.forgetAll()
	return true
}
