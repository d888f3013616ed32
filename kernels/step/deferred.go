package step

import (
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
)

// DeferredStepper takes all its gradients at the model that it was last given. Its model
// is one step from there, along their mean, at the last rate that it has seen.
type DeferredStepper struct {
	rowWork
	config Config
	// start is the model that was given, and sum the sum of the gradients of count rows.
	start, sum  point
	count, rate float64
	slopes      []float64
}

// rowsAtOnce rows are scored before any is added, so that their cache misses overlap.
const rowsAtOnce = 32

// NewDeferred returns a stepper at zero.
func NewDeferred(shard *rows.Shard, config Config) *DeferredStepper {
	config.Batch = max(1, config.Batch)
	s := &DeferredStepper{rowWork: newRowWork(shard, config), config: config}
	s.start, s.sum, s.slopes = s.newPoint(), s.newPoint(), pages.Make[float64](rowsAtOnce*s.m.Outputs)
	return s
}

// Step adds the gradients of Batch visits for each rate. Further visits are a hint of what to prefetch.
func (s *DeferredStepper) Step(visits []Visit, rates []float64) {
	outputs, left := s.m.Outputs, len(rates)*s.config.Batch
	s.count, s.rate = s.count+float64(left), rates[len(rates)-1]
	for left > 0 {
		now := visits[:min(left, rowsAtOnce)]
		s.prefetch(visits, len(now))
		s.multiply(s.slopes, now, s.start.weights)
		for i, visit := range now {
			slopes := s.slopes[i*outputs:][:outputs]
			for k, intercept := range s.start.intercept {
				slopes[k] += intercept
			}
			s.differentiate(&s.config, slopes, visit, 1)
			for k, slope := range slopes {
				s.sum.intercept[k] += slope
			}
		}
		s.addRows(s.sum.weights, now, s.slopes)
		visits, left = visits[len(now):], left-len(now)
	}
	runtime.KeepAlive(s.shard)
}

// Model is [Stepper.Model].
func (s *DeferredStepper) Model(dst []float64, share float64, add bool) {
	if !add {
		clear(dst)
	}
	onSum := -share * s.rate / max(1, s.count)
	s.addPoint(dst, s.start, share*(1-s.rate*s.config.L2), share)
	s.addPoint(dst, s.sum, onSum, onSum*s.config.InterceptRate)
}

// SetModel forgets the gradients so far. It returns the squared length of the weights.
func (s *DeferredStepper) SetModel(model []float64) (squaredNorm float64) {
	s.setPoint(s.start, model)
	clear(s.sum.weights)
	clear(s.sum.intercept)
	s.count, s.rate = 0, 0
	return floats.Dot(s.start.weights, s.start.weights)
}

// State returns all that Restore needs to continue bit for bit, in an order that is the same for every layout.
func (s *DeferredStepper) State() []float64 {
	return slices.Concat([]float64{s.count, s.rate}, s.modelOf(s.start), s.modelOf(s.sum))
}

// Restore returns to a state from State.
func (s *DeferredStepper) Restore(state []float64) {
	s.count, s.rate, state = state[0], state[1], state[2:]
	s.setPoint(s.start, state[:len(state)/2])
	s.setPoint(s.sum, state[len(state)/2:])
}
