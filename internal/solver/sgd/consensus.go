package sgd

import (
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/pages"
)

// consensus is the model that the workers start a round from.
type consensus struct {
	// message is the round's Allreduce: the mean of the workers' models, then the flags.
	message []float64
	// Without momentum velocity is nil, and with a serverStep of 1 as well, model is the front of message.
	model, velocity []float64
	serverStep      float64
	// best is the model that a steered run goes back to.
	best []float64
}

func newConsensus(size int, momentum bool, serverStep float64) *consensus {
	c := &consensus{message: pages.Make[float64](size + round.FlagCount), serverStep: serverStep}
	c.model = c.message[:size]
	if momentum || serverStep != 1 {
		c.model = pages.Make[float64](size)
	}
	if momentum {
		c.velocity = pages.Make[float64](size)
	}
	return c
}

// moveTo takes a step of Nesterov's method with the round's change for a gradient, as
// DiLoCo's outer optimiser does (Douillard et al., 2023): to the workers' mean, and beyond it.
func (c *consensus) moveTo(mean []float64, beta float64) {
	if c.velocity == nil && c.serverStep == 1 {
		return // they are one vector
	}
	model := c.model[:len(mean)]
	for i, next := range mean {
		if c.velocity != nil {
			c.velocity[i] = beta*c.velocity[i] + (next - model[i])
			next += beta * c.velocity[i]
		}
		if c.serverStep != 1 {
			next = model[i] + c.serverStep*(next-model[i])
		}
		model[i] = next
	}
}
