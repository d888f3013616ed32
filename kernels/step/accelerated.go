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

// AcceleratedStepper takes the steps of an [Acceleration] whose mu is L2, which must be positive.
//
// The penalty's part of g then cancels the pull on z's weights, which only shrink. So they are kept
// as zScale*b, and those of x as xScale*a + cross*b, and a step costs only its rows' non-zeros.
type AcceleratedStepper struct {
	rowWork
	config     Config
	localSteps int64

	// a has x's intercepts, and b has z's.
	a, b                  point
	xScale, cross, zScale float64

	// These hold a number for each output of each row of a step: its products, and then its factors.
	onA, onB []float64
}

// NewAccelerated returns a stepper with both sequences at zero.
func NewAccelerated(shard *rows.Shard, config Config, localSteps int64) *AcceleratedStepper {
	config.Batch = max(1, config.Batch)
	s := &AcceleratedStepper{rowWork: newRowWork(shard, config), config: config, localSteps: localSteps, xScale: 1, zScale: 1}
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
	s.xScale, s.cross = (1-c.Mix)*s.xScale, (1-c.Mix)*s.cross+c.Mix*s.zScale
	for k := range x {
		x[k] += c.Mix * (z[k] - x[k])
		z[k] += c.Pull * (x[k] - z[k])
	}
	for i, visit := range visits {
		slopes := s.onA[i*outputs:][:outputs]
		for k := range slopes {
			slopes[k] = s.xScale*slopes[k] + s.cross*s.onB[i*outputs+k] + x[k]
		}
		s.differentiate(&s.config, slopes, visit, 1/float64(len(visits)))
	}

	kept := 1 - rate*s.config.L2
	s.xScale, s.cross, s.zScale = kept*s.xScale, kept*s.cross, (1-c.Pull)*s.zScale
	if needsFold(s.xScale) || needsFold(s.zScale) {
		s.fold()
	}
	onB := -c.Gamma / s.zScale
	onA := (-rate - s.cross*onB) / s.xScale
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

// fold moves the scalars into the vectors.
func (s *AcceleratedStepper) fold() {
	floats.Scale(s.xScale, s.a.weights)
	floats.AddScaled(s.a.weights, s.cross, s.b.weights)
	floats.Scale(s.zScale, s.b.weights)
	s.xScale, s.cross, s.zScale = 1, 0, 1
}

// Model is [Stepper.Model], for x.
func (s *AcceleratedStepper) Model(dst []float64, share float64, add bool) {
	if !add {
		clear(dst)
	}
	s.addPoint(dst, s.a, share*s.xScale, share)
	s.addPoint(dst, s.b, share*s.cross, 0)
}

// SetModel replaces x, and returns the squared length of its weights.
func (s *AcceleratedStepper) SetModel(model []float64) (squaredNorm float64) {
	s.setPoint(s.a, model)
	s.xScale, s.cross = 1, 0
	return floats.Dot(s.a.weights, s.a.weights)
}

// AddAuxiliary adds share times z to dst, which is laid out as a model.
func (s *AcceleratedStepper) AddAuxiliary(dst []float64, share float64) {
	s.addPoint(dst, s.b, share*s.zScale, share)
}

// SetAuxiliary replaces z. It must follow SetModel.
func (s *AcceleratedStepper) SetAuxiliary(z []float64) {
	s.setPoint(s.b, z)
	s.zScale = 1
}

// State returns all that Restore needs to continue bit for bit, in an order that is the same for every layout.
func (s *AcceleratedStepper) State() []float64 {
	return slices.Concat([]float64{s.xScale, s.cross, s.zScale}, s.modelOf(s.a), s.modelOf(s.b))
}

// Restore returns to a state from State.
func (s *AcceleratedStepper) Restore(state []float64) {
	s.xScale, s.cross, s.zScale, state = state[0], state[1], state[2], state[3:]
	s.setPoint(s.a, state[:len(state)/2])
	s.setPoint(s.b, state[len(state)/2:])
}
