package sgd

import (
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
	"localsgd/internal/sys/pages"
)

// What follows the model in a round's message, each summed over the ranks.
const (
	flagStop = iota
	flagSave
	flagUnfinished
	flagCompute // time so far, for MaxSync
	flagSync
	flagCount
)

// planRound plans a round, or returns the one that was paused.
func (r *sgd) planRound() roundPlan {
	s := &r.settings
	if r.length == 0 {
		if s.Schedule == nil {
			r.length = r.control.RoundLength(r.Steps)
		} else {
			r.length = s.Schedule.Next(solver.Progress{r.Rounds, r.Steps, s.Decay.Rate(r.step, r.Steps+1), r.consensus.model})
		}
		if s.Steps > 0 {
			r.length = min(r.length, s.Steps-r.Steps)
		}
	}
	end := r.Steps + r.length
	return roundPlan{
		round: r.Rounds, last: end == s.Steps || r.Rounds+1 == s.Rounds,
		from: r.Steps, to: end, tailStart: r.averager.tailStart, step: r.step, decay: s.Decay,
	}
}

// average returns the mean of all workers' models, and the sums of the ranks' flags.
func (r *sgd) average(finished bool) (mean, flags []float64) {
	message := r.consensus.message
	mean, flags = message[:r.facts.Size], message[r.facts.Size:]
	flags[flagStop], flags[flagSave] = r.Requests()
	flags[flagUnfinished] = one(!finished)
	flags[flagCompute], flags[flagSync] = float64(r.Seconds.Compute), float64(r.Seconds.Sync)
	r.protocol.average(message)
	return mean, flags
}

// closeRound counts the round, and returns the momentum to apply after it.
func (r *sgd) closeRound(flags []float64) (beta float64) {
	length := r.length
	r.length, r.lengths = 0, r.lengths.Add(length, 1)
	r.CountRound(length)
	r.Bytes = float64(r.Rounds) * r.roundBytes
	r.averager.count(length, r.Steps)
	return r.control.EndRound(control.Round{
		Number: r.Rounds, Steps: r.Steps, Length: length, Rate: r.rate(), Compute: flags[flagCompute], Sync: flags[flagSync],
	})
}

// rate is the size of the last step.
func (r *sgd) rate() float64 { return r.settings.Decay.Rate(r.step, r.Steps) }

// consensus is the model that the workers start a round from.
type consensus struct {
	// message is the round's Allreduce: the mean of the workers' models, then the flags.
	message []float64
	// Without momentum, model is the front of message, and velocity is nil.
	model, velocity []float64
	// best is the model that a steered run goes back to.
	best []float64
}

func newConsensus(size int, momentum bool) *consensus {
	c := &consensus{message: pages.Make[float64](size + flagCount)}
	c.model = c.message[:size]
	if momentum {
		c.model, c.velocity = pages.Make[float64](size), pages.Make[float64](size)
	}
	return c
}

// moveTo takes a step of Nesterov's method: to the workers' mean, and beyond it.
func (c *consensus) moveTo(mean []float64, beta float64) {
	if c.velocity == nil {
		return // they are one vector
	}
	model, velocity := c.model[:len(mean)], c.velocity[:len(mean)]
	for i, target := range mean {
		v := beta*velocity[i] + (target - model[i])
		velocity[i], model[i] = v, target+beta*v
	}
}
