package control

import (
	"math"
	"math/bits"
)

// RoundState is what the rule for the length of the rounds remembers.
type RoundState struct {
	// Drift is the workers' drift over what is allowed, smoothed.
	Drift float64
	// Longest is the most steps that the drift allows, or 0 before the first check.
	Longest float64
	// Shortest is the fewest steps that MaxSync allows.
	Shortest float64
}

// Round is a round that has just ended.
type Round struct {
	// Number counts from 1. Steps are each worker's so far, and Length those of this round.
	Number, Steps, Length int64
	// Rate is the size of its last step.
	Rate float64
	// Compute and Sync are the time of all ranks so far, less this round's Allreduce.
	// They come with the models, so all ranks have the same.
	Compute, Sync float64
}

// EndRound takes in a round, and returns the momentum to apply after it.
func (c *Controller) EndRound(r Round) (beta float64) {
	if c.MaxSync > 0 {
		c.reviewSync(r)
	}
	if c.Ramp {
		c.Momentum.Shrinkage = c.L2 * r.Rate * float64(r.Length)
	}
	beta = c.CurrentBeta()
	c.Momentum.Age++
	return beta
}

// RoundLength is the length of the round that follows so many steps.
func (c *Controller) RoundLength(steps int64) int64 {
	end := c.NextCheck
	if !c.Checks {
		end = max(2*shortestRound, int64(1)<<bits.Len64(uint64(steps)))
	}
	left := float64(end - steps)
	if c.CountsRounds {
		// Lengths that follow the steps would grow exponentially with the rounds asked for.
		left = min(left, max(shortestRound, c.PassSteps))
	}
	if c.Workers == 1 && c.Momentum.Stride == 1 && c.Beta == 0 {
		return int64(left) // there is nothing to average, and no momentum
	}
	n := max(float64(end)/roundsInRun, modelPasses*float64(c.ModelSize)/c.StepCost)
	if c.Rows > 0 && c.Workers > 1 {
		// A worker that passes over its shard again and again overfits it.
		n = min(n, c.Rounds.Longest, c.PassSteps)
	}
	n = max(n, shortestRound)
	if c.Rounds.Shortest > min(n, left) {
		return int64(c.Rounds.Shortest)
	}
	// The rounds up to the next check are equal.
	return int64(min(left, kernelBlock*math.Ceil(left/max(1, math.Floor(left/n))/kernelBlock)))
}

// reviewDrift compares the loss that drift costs with what the noise of the steps
// alone could cost. More than that means that the shards pull the workers apart.
func (c *Controller) reviewDrift(o Observation, scale float64) {
	r, drift, noise := &c.Rounds, o.LossDrift/scale, o.Step*o.Noise/4/scale
	r.Drift += (drift/(allowedDrift*max(c.Tol, noise)) - r.Drift) / 2
	r.Longest = float64(o.RoundLength) * min(mostLengthening, max(mostShortening, 1/max(r.Drift, Tiny)))
}

// reviewSync lengthens the rounds until communication takes at most MaxSync of the time.
func (c *Controller) reviewSync(r Round) {
	since := c.timedSince
	if r.Number <= warmUpRounds || since.Number == 0 {
		c.timedSince = r
		return
	}
	perStep := (r.Compute - since.Compute) / float64(r.Steps-since.Steps)
	perRound := (r.Sync - since.Sync) / float64(r.Number-since.Number)
	needed := syncMargin * perRound / math.Max(perStep, 1) * (1 - c.MaxSync) / c.MaxSync
	// Waiting for a slower rank grows with the round, so no length would cure it:
	// a round is bounded by the run so far.
	needed = min(needed, float64(r.Steps)*syncRunMultiple)
	if r.Number-since.Number >= syncWindow || needed > 2*c.Rounds.Shortest {
		c.Rounds.Shortest = min(needed, max(c.Rounds.Shortest, longestSyncRound))
		c.timedSince = r
	}
}
