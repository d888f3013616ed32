package train

import "math"

// link lengthens the rounds until communication takes at most MaxSync of the time.
// Its timings ride on the Allreduce, so all ranks reach the same length.
type link struct {
	// Shortest is the fewest steps in a round that the link allows.
	Shortest float64 `json:"shortest"`

	// The readings at the start of the current window of rounds.
	compute, sync float64
	steps, rounds int64
}

// observe takes the ranks' total seconds in the finished rounds, less the last one's Allreduce.
func (l *link) observe(r *run, compute, sync float64) {
	// The aim is lower than the limit, which makes up for the first short rounds.
	const margin, firstRounds, window = 1.5, 2, 8
	if r.Round <= firstRounds || l.rounds == 0 { // connections are still being made
		l.compute, l.sync, l.steps, l.rounds = compute, sync, r.Done, r.Round
		return
	}
	perStep := (compute - l.compute) / float64(r.Done-l.steps)
	perRound := (sync - l.sync) / float64(r.Round-l.rounds)
	needed := margin * perRound / math.Max(perStep, 1) * (1 - r.MaxSync) / r.MaxSync
	// Waiting for a slower rank grows with the round, so no length would cure it:
	// a round is bounded by the run so far.
	needed = min(needed, float64(r.Done)*8)
	if r.Round-l.rounds >= window || needed > 2*l.Shortest {
		l.Shortest = min(needed, max(l.Shortest, 1<<22))
		l.compute, l.sync, l.steps, l.rounds = compute, sync, r.Done, r.Round
	}
}
