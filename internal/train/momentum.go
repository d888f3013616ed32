package train

import "math"

// momentum is Nesterov's, applied to the consensus once a round. Averaging P
// workers removes noise but gains no ground; this spends the quiet on longer strides.
type momentum struct {
	// Age counts the rounds since the velocity was last zero.
	Age int64 `json:"age"`
	// Pull is the share by which the penalty alone shrank the model in the last round.
	Pull     float64 `json:"pull"`
	limit    float64
	ramps    bool
	velocity []float64
}

func newMomentum(setting float64, workers int) momentum {
	if setting == Ramp {
		// The stride is then about P times as long, and as noisy as one worker's.
		return momentum{limit: 1 - 1/(1+1.25*float64(workers-1)), ramps: true}
	}
	return momentum{limit: setting}
}

// beta climbs from 0, as in Nesterov's method for convex functions. It stops at
// critical damping of the flattest direction, past which the run would only ring.
func (m *momentum) beta() float64 {
	if !m.ramps {
		return m.limit
	}
	age := float64(m.Age)
	return max(0, min(m.limit, age/(age+1.5), 1-2*math.Sqrt(m.Pull)))
}

// advance moves the consensus to the workers' mean, and beyond it.
func (m *momentum) advance(consensus, mean []float64) {
	if m.limit == 0 {
		return // they are one vector
	}
	beta, velocity := m.beta(), m.velocity[:len(mean)]
	consensus = consensus[:len(mean)]
	for i, target := range mean {
		v := beta*velocity[i] + (target - consensus[i])
		velocity[i], consensus[i] = v, target+beta*v
	}
	m.Age++
}

func (m *momentum) restart() {
	clear(m.velocity)
	m.Age = 0
}
