package step

import (
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
)

// Acceleration holds the coefficients of accelerated SGD. It has two sequences: the model x,
// and an auxiliary one z that takes longer steps. With g the gradient at y, a step of size eta is
//
//	y = Mix z + (1 - Mix) x
//	x = y - eta g
//	z = (1 - Pull) z + Pull y - Gamma g
type Acceleration struct{ Gamma, Pull, Mix float64 }

// Accelerate gives the coefficients of FedAc-I (Yuan and Ma, 2020) for a mu-strongly convex
// objective and rounds of so many local steps. Pull is their 1/alpha, and Mix their 1/beta.
func Accelerate(eta, mu float64, localSteps int64) Acceleration {
	gamma := max(eta, math.Sqrt(eta/(mu*float64(localSteps))))
	pull := gamma * mu
	return Acceleration{Gamma: gamma, Pull: pull, Mix: pull / (1 + pull)}
}

// scales stand before two vectors a and b: the weights of z are z*b, and those of x are x*a + cross*b.
type scales struct{ x, cross, z float64 }

// mix moves x to y.
func (s *scales) mix(c Acceleration) { s.x, s.cross = (1-c.Mix)*s.x, (1-c.Mix)*s.cross+c.Mix*s.z }

// penalise takes the penalty's part of a step, which removes a share of x's weights, and reports whether a fold is due.
func (s *scales) penalise(share float64, c Acceleration) bool {
	s.x, s.cross, s.z = (1-share)*s.x, (1-share)*s.cross, (1-c.Pull)*s.z
	return needsFold(s.x) || needsFold(s.z)
}

// factors turn the loss's gradient into changes of a and b.
func (s *scales) factors(rate float64, c Acceleration) (onA, onB float64) {
	onB = -c.Gamma / s.z
	return (-rate - s.cross*onB) / s.x, onB
}

// fold moves the scales into the vectors. b may be empty.
func (s *scales) fold(a, b []float64) {
	floats.Scale(s.x, a)
	floats.AddScaled(a[:len(b)], s.cross, b)
	floats.Scale(s.z, b)
}

// AcceleratedStepper takes the steps of an [Acceleration] whose mu is L2, which must be positive.
//
// The penalty's part of g then cancels the pull on z's weights, which only shrink. So both
// are kept behind [scales], and a step costs only its rows' non-zeros.
type AcceleratedStepper struct {
	rowWork
	config     Config
	localSteps int64

	// a has x's intercepts, and b has z's.
	a, b point
	scales

	// These hold a number for each output of each row of a step: its products, and then its factors.
	onA, onB []float64
}

// NewAccelerated returns a stepper with both sequences at zero.
func NewAccelerated(shard *rows.Shard, config Config, localSteps int64) *AcceleratedStepper {
	config.Batch = max(1, config.Batch)
	s := &AcceleratedStepper{rowWork: newRowWork(shard, config), config: config, localSteps: localSteps, scales: scales{x: 1, z: 1}}
	n := config.Batch * s.m.Outputs
	factors := pages.Make[float64](2 * n)
	s.a, s.b, s.onA, s.onB = s.newPoint(), s.newPoint(), factors[:n], factors[n:]
	return s
}

// Step takes one step for each rate, on the next Batch visits each. Further visits are a hint of what to prefetch.
func (s *AcceleratedStepper) Step(visits []Visit, rates []float64) {
	var c Acceleration
	for j, rate := range rates {
		if j == 0 || rate != rates[j-1] {
			c = Accelerate(rate, s.config.L2, s.localSteps)
		}
		s.prefetch(visits, s.config.Batch)
		s.step(visits[:s.config.Batch], rate, c)
		visits = visits[s.config.Batch:]
	}
	runtime.KeepAlive(s.shard)
}

func (s *AcceleratedStepper) step(visits []Visit, rate float64, c Acceleration) {
	outputs, x, z := s.m.Outputs, s.a.intercept, s.b.intercept
	s.multiply(s.onA, visits, s.a.weights)
	s.multiply(s.onB, visits, s.b.weights)

	// x moves to y, and is scored there.
	s.mix(c)
	for k := range x {
		x[k] += c.Mix * (z[k] - x[k])
		z[k] += c.Pull * (x[k] - z[k])
	}
	for i, visit := range visits {
		slopes := s.onA[i*outputs:][:outputs]
		for k := range slopes {
			slopes[k] = s.x*slopes[k] + s.cross*s.onB[i*outputs+k] + x[k]
		}
		s.differentiate(&s.config, slopes, visit, 1/float64(len(visits)))
	}

	if s.penalise(rate*s.config.L2, c) {
		s.fold(s.a.weights, s.b.weights)
		s.scales = scales{x: 1, z: 1}
	}
	onA, onB := s.factors(rate, c)
	for k := range x {
		for i := k; i < len(s.onA); i += outputs {
			slope := s.onA[i]
			x[k] -= rate * s.config.InterceptRate * slope
			z[k] -= c.Gamma * s.config.InterceptRate * slope
			s.onA[i], s.onB[i] = onA*slope, onB*slope
		}
	}
	s.addRows(s.a.weights, visits, s.onA)
	s.addRows(s.b.weights, visits, s.onB)
}

// Model is [Stepper.Model], for x.
func (s *AcceleratedStepper) Model(dst []float64, share float64, add bool) {
	if !add {
		clear(dst)
	}
	s.addPoint(dst, s.a, share*s.x, share)
	s.addPoint(dst, s.b, share*s.cross, 0)
}

// SetModel replaces x, and returns the squared length of its weights.
func (s *AcceleratedStepper) SetModel(model []float64) (squaredNorm float64) {
	s.setPoint(s.a, model)
	s.x, s.cross = 1, 0
	return floats.Dot(s.a.weights, s.a.weights)
}

// AddAuxiliary adds share times z to dst, which is laid out as a model.
func (s *AcceleratedStepper) AddAuxiliary(dst []float64, share float64) {
	s.addPoint(dst, s.b, share*s.z, share)
}

// SetAuxiliary replaces z. It must follow SetModel.
func (s *AcceleratedStepper) SetAuxiliary(z []float64) {
	s.setPoint(s.b, z)
	s.z = 1
}

// State returns all that Restore needs to continue bit for bit, in an order that is the same for every layout.
func (s *AcceleratedStepper) State() []float64 {
	return slices.Concat([]float64{s.x, s.cross, s.z}, s.modelOf(s.a), s.modelOf(s.b))
}

// Restore returns to a state from State.
func (s *AcceleratedStepper) Restore(state []float64) {
	s.x, s.cross, s.z, state = state[0], state[1], state[2], state[3:]
	s.setPoint(s.a, state[:len(state)/2])
	s.setPoint(s.b, state[len(state)/2:])
}
