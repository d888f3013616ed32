package control

import "math"

// Shortfall is what a search on all rows proved about a run that seemed to have settled.
//
// The objective alone cannot tell a run that has arrived from one whose step has
// become too small to move it: both stop falling. A better model nearby can, and
// the curvature along the way to it says how large a step it takes to get there.
type Shortfall struct {
	// Steps is when the last search was made.
	Steps int64
	// Gain is the relative decrease of the objective, or 0 if none was found.
	Gain float64
	// Curvature is the objective's along the last move that was found, for a length of 1.
	Curvature float64
}

// Search says what a search for a better model is to look for.
type Search struct {
	// Gain is the least decrease of the objective that counts, and Products the Hessian products to spend.
	Gain     float64
	Products int
}

// PlanSearch follows the action [Verify]. The search gets a share of the work that the steps have had.
func (c *Controller) PlanSearch(o Observation) Search {
	product := float64(c.Rows)*c.StepCost/float64(c.Batch) + productModelPasses*float64(c.ModelSize)
	products := min(mostProducts, max(fewestProducts, searchShare*c.work(o.Steps)/product))
	return Search{Gain: seenShare * c.Tol * o.scale(), Products: int(products)}
}

// Verified takes in the search's result: the decrease of the objective, or 0, and the curvature along the move.
func (c *Controller) Verified(o Observation, gain, curvature float64) Decision {
	c.Shortfall.Steps, c.Shortfall.Gain = o.Steps, 0
	if gain > 0 {
		// Threads change the last bits of a gradient, which must not reach the model.
		c.Shortfall.Gain, c.Shortfall.Curvature = coarse(gain/o.scale()), coarse(curvature)
		c.Excess = max(c.Excess, c.Shortfall.excess(o.Steps))
		c.Step.Trial, c.Step.Cleared = false, 0
		c.planCheck(o.Steps)
	}
	return Decision{Action: c.ending(o.Steps, gain == 0), Step: c.stepSize(o, c.History.trend(o.scale()).progress)}
}

// coarse rounds to a power of the fourth root of 2.
func coarse(x float64) float64 { return math.Exp2(math.Round(4*math.Log2(x)) / 4) }

// wantsSearch reports whether a search could change the course of a run that seems settled.
// With a given length it can only undo a backoff, and one that finds nothing is the last.
func (c *Controller) wantsSearch(steps int64) bool {
	foundNothing := c.Shortfall.Steps > 0 && c.Shortfall.Gain == 0
	return c.SteersStep && c.longEnough(steps) && (c.Stops || c.Step.Backoff < 1 && !foundNothing)
}

// excess is what is left of a shortfall at best, if it falls as 1/k^2.
func (s Shortfall) excess(steps int64) float64 {
	age := float64(s.Steps) / float64(steps)
	return s.Gain / seenShare * age * age
}
