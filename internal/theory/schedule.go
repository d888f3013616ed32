package theory

import (
	"math"

	"localsgd/internal/solver"

	"gonum.org/v1/gonum/floats"
)

// Threshold is N* = 1/(mu eta P), the longest round that the theorem ever allows.
func (c *Constants) Threshold(step float64, workers int) float64 {
	return 1 / (c.Mu * step * float64(workers))
}

// Allowed is the longest round from a consensus at some distance from the optimum.
// It is never below 1, which is mini-batch averaging itself.
func (c *Constants) Allowed(step float64, workers int, distance float64) int64 {
	n := c.Threshold(step, workers)
	if !c.Quadratic() {
		n = min(n, 1/(step*float64(workers)*c.M*distance))
	}
	if !(n > 1) {
		return 1
	}
	return int64(min(n*rounding, solver.MaxSteps))
}

// Schedule makes each round as long as the theorem allows, so rounds lengthen as
// the consensus nears the optimum and as the step decays. It has no state.
func (c *Constants) Schedule(workers int) solver.Schedule { return &schedule{c, workers} }

type schedule struct {
	constants *Constants
	workers   int
}

func (s *schedule) Next(at solver.Progress) int64 {
	return s.constants.Allowed(at.Rate, s.workers, floats.Distance(at.Consensus, s.constants.Optimum, 2))
}

// Forecast estimates the rounds that [Constants.Schedule] would choose for a plan.
// For the distance it takes B1's recursion, with the curvature at the optimum.
// On a quadratic with a constant step it is exact.
func (c *Constants) Forecast(plan Plan) solver.List {
	// A length is kept while the steps so far grow by this share, so that the work
	// grows with the logarithm of the plan's length.
	const resolution = 1e-3
	local := *c
	local.Convexity = c.Mu
	var list solver.List
	for done := int64(0); done < plan.Steps; {
		ahead := Bounds{&local, Plan{Batch: plan.Batch, Step: plan.Decay.Rate(plan.Step, done+1)}}
		n := c.Allowed(ahead.Step, plan.Workers, local.Distance)
		rounds := max(1, int64(resolution*float64(done))/n)
		if last := len(list) - 1; last >= 0 && list[last].Steps == n {
			list[last].Rounds += rounds
		} else {
			list = append(list, solver.Stretch{Steps: n, Rounds: rounds})
		}
		local.Distance = math.Sqrt(ahead.squaredDistance(n*rounds, float64(plan.Workers)))
		done += n * rounds
	}
	return list
}
