package sgd

import (
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/pages"
)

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
	c := &consensus{message: pages.Make[float64](size + round.FlagCount)}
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
