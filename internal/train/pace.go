package train

import (
	"math"
	"math/bits"
)

// shortestRound keeps even the first rounds from being mostly communication.
const shortestRound = 64

// pacer chooses the length of the rounds.
type pacer struct {
	// Drift is the workers' drift over what is allowed, smoothed.
	Drift float64 `json:"drift"`
	// Longest is the most steps that the drift allows, or 0 before the first check.
	Longest float64 `json:"longest"`
	Link    link    `json:"link"`
}

// length is that of the next round.
func (p *pacer) length(r *run) int64 {
	// Momentum needs many rounds for each doubling of the steps, and no more.
	// A round costs a few passes over the model, which its steps should outweigh.
	const roundsInRun, modelPasses = 128, 8
	due := r.Control.Due
	if !r.Control.active {
		due = max(2*shortestRound, int64(1)<<bits.Len64(uint64(r.Done)))
	}
	left := float64(due - r.Done)
	if r.Rounds > 0 {
		// Lengths that follow the steps would grow exponentially with the rounds asked for.
		left = min(left, max(shortestRound, r.pass()))
	}
	if r.facts.Workers == 1 && r.Outer.Stride == 1 && r.Momentum <= 0 {
		return int64(left)
	}
	n := max(float64(due)/roundsInRun, modelPasses*float64(r.facts.Size)/r.facts.StepCost)
	if r.table != nil && r.facts.Workers > 1 {
		// A worker that passes over its shard again and again learns it by heart.
		n = min(n, p.Longest, r.pass())
	}
	n = max(n, shortestRound)
	if p.Link.Shortest > min(n, left) {
		return int64(p.Link.Shortest)
	}
	// Equal rounds up to the next check, in whole blocks of the dense kernel.
	return int64(min(left, 4*math.Ceil(left/max(1, math.Floor(left/n))/4)))
}

// pass is the steps in a pass over a shard. Fresh samples have no pass, and get a chunk.
func (r *run) pass() float64 {
	if r.table == nil {
		return float64(r.team.chunk)
	}
	return math.Ceil(float64(r.table.data.Rows) / float64(r.facts.Workers*r.facts.Batch))
}

// review takes the loss that drift costs, and what the noise of the steps alone
// could cost, both as shares of the objective. More than that means that the
// shards pull the workers apart.
func (p *pacer) review(r *run, drift, jitter float64) {
	const allowed = 1.5
	p.Drift += (drift/(allowed*max(r.Tol, jitter)) - p.Drift) / 2
	p.Longest = float64(r.History[len(r.History)-1].Steps) * min(4, max(0.5, 1/max(p.Drift, tiny)))
}
