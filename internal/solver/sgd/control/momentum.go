package control

import "math"

// MomentumState is what the ramp of the momentum remembers. Averaging P workers
// divides the noise by P, but moves no farther than one worker does. Momentum
// on the consensus moves farther, until the noise is again that of one worker.
type MomentumState struct {
	// Age counts the rounds since the velocity was last zero.
	Age int64
	// Stride is the most that 1/(1-beta) may be: how many times as far as without momentum.
	Stride float64
	// Shrinkage is the share by which the penalty alone shrank the model in the last round.
	Shrinkage float64
}

func (c *Controller) usualStride() float64 { return 1 + stridePerWorker*float64(c.Workers-1) }

// CurrentBeta is the momentum. A ramp climbs from 0, and stops at critical damping
// of the flattest direction, past which the run would only oscillate.
func (c *Controller) CurrentBeta() float64 {
	if !c.Ramp {
		return c.Beta
	}
	m, age := &c.Momentum, float64(c.Momentum.Age)
	return max(0, min(1-1/m.Stride, age/(age+rampRounds), 1-2*math.Sqrt(m.Shrinkage)))
}

// reviewMomentum restarts a ramp that has raised the objective. A long run that is
// still far from its end is held back by flat directions, which have little of the
// noise, and there the stride may grow.
func (c *Controller) reviewMomentum(steps int64, t trend) (restart bool) {
	m := &c.Momentum
	switch {
	case !c.Ramp:
	case t.gain < -c.Tol/harmlessRise:
		m.Age, m.Stride = 0, max(c.usualStride(), m.Stride/2)
		return true
	case c.gradients(steps) >= quietGradients && c.Reach < shortReach && c.Excess > 2*c.Tol:
		m.Stride = min(strideGrowth*m.Stride, mostStrides*c.usualStride())
	}
	return false
}
