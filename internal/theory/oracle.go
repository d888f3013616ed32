package theory

import (
	"localsgd/internal/theory/synthetic"
)

// Moments are expectations at the end of a run.
type Moments struct {
	// Consensus is the squared distance from the last consensus to the optimum,
	// and Drift that from a worker to their mean, just before it was taken.
	Consensus float64
	Drift     float64
	// LastRisk is the excess risk of the last consensus, and Risk that of the plan's average.
	LastRisk float64
	Risk     float64
	// Gradient is the squared length of H(average - optimum).
	Gradient float64
}

// Local is the squared distance from a worker to the optimum, before the last averaging.
func (m Moments) Local() float64 { return m.Consensus + m.Drift }

// HasOracle reports whether a population's moments obey a closed recursion: it
// must have additive noise, or be least squares without a penalty.
func HasOracle(p *synthetic.Population) bool {
	return p.Kind == synthetic.Additive || p.Kind == synthetic.LeastSquares && p.L2 == 0
}

// coordinate holds the second moments of one coordinate's error.
type coordinate struct {
	curvature float64
	// mean is that of the workers' mean, and drift that of a worker about it.
	mean, drift float64
	// sum is that of the sum of the averaged iterates, and cross its product with the mean.
	sum, cross float64
}

// Oracle gives the exact moments of a run from zero, in time proportional to the
// steps times the dimension. The population must satisfy [HasOracle].
func Oracle(p *synthetic.Population, plan Plan) Moments {
	if !HasOracle(p) {
		panic("theory: this population has no oracle")
	}
	state := make([]coordinate, p.Dim())
	for i := range state {
		state[i] = coordinate{curvature: p.Variances[i] + p.L2, mean: p.Optimum[i] * p.Optimum[i]}
	}
	first, j := plan.firstAveraged(), int64(0)
	for s := range plan.stretches() {
		for range s.Rounds {
			for i := range state {
				state[i].drift = 0
			}
			for range s.Steps {
				j++
				stepMoments(state, p, plan, plan.Decay.Rate(plan.Step, j), j >= first)
			}
		}
	}

	var m Moments
	averaged := float64(plan.Steps - first + 1)
	for _, c := range state {
		average := c.sum / (averaged * averaged)
		m.Consensus += c.mean
		m.Drift += c.drift
		m.LastRisk += c.curvature * c.mean / 2
		m.Risk += c.curvature * average / 2
		m.Gradient += c.curvature * c.curvature * average
	}
	return m
}

func stepMoments(state []coordinate, p *synthetic.Population, plan Plan, rate float64, averaged bool) {
	// Gaussian features have E[xx'Axx'] = 2HAH + tr(HA)H, so a worker's squared
	// residual is all that ties the coordinates together.
	residual := p.Noise * p.Noise
	for _, c := range state {
		residual += c.curvature * (c.mean + c.drift)
	}
	share, gain := 1/float64(plan.Workers), rate*rate/plan.batch()
	for i := range state {
		c := &state[i]
		noise := c.curvature * (c.curvature*(c.mean+c.drift) + residual)
		if p.Kind == synthetic.Additive {
			noise = p.NoiseVariances[i]
		}
		kept := 1 - rate*c.curvature
		c.mean = kept*kept*c.mean + gain*noise*share
		c.drift = kept*kept*c.drift + gain*noise*(1-share)
		c.cross *= kept
		if averaged {
			c.sum += 2*c.cross + c.mean
			c.cross += c.mean
		}
	}
}
