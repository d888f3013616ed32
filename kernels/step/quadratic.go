package step

import (
	"runtime"
	"unsafe"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Quadratic is the part of a quadratic that does not depend on the rows.
type Quadratic struct {
	// Gradient is a vector: the linear term.
	Gradient []float32
	// Shrink is the penalty times the step size, and Gain the share of the way to fitting its
	// own row that a step takes.
	Shrink, Gain float64
	// InterceptSquare is the square of the constant that stands for the intercept's
	// column, or 0 without an intercept.
	InterceptSquare float64
	// Shares is nil if the worker has an even share of every feature. Only sparse rows can have others.
	Shares *Shares
}

// QuadraticStepper takes stochastic gradient steps on a quadratic, from d = 0 and b = 0. A
// visit to row x at a rate r, with H the row's second derivative in its scores, scaled, is
//
//	d = (1 - r*Shrink)*d - r*Gradient
//	c = r*Gain*H*(<x, d> + b) / (|x|^2 + InterceptSquare)
//	d = d - c*x
//	b = b - c*InterceptSquare
//
// With one output H is 1: the rows must be drawn in proportion to their curvature. With
// several it is diag(p) - pp', times the row's weight over its Largest.
// Dense rows take the first line for four visits at once, before their other lines.
//
// The result only proposes a direction, so it is mostly held in single precision.
// It is scale*v + drift*Gradient, which makes a step cost only the row's length.
// A QuadraticStepper is not safe for concurrent use.
type QuadraticStepper struct {
	m *matrix.Matrix
	Quadratic
	storage      storage
	scale, drift float64
	// unfolded counts the steps since scale was 1 and drift 0.
	unfolded        int
	intercept, work []float64
	queue           []rows.Info
	// descent is the argument of a sparse routine, and lastVisits pads the end of a list for it.
	descent    simd.Descent
	lastVisits []uint32
}

// storage holds v in the way that one kind of row needs.
type storage interface {
	start(s *QuadraticStepper)
	// step takes a step for each rate on the next visit each. There are at most queueLength.
	step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64)
	// fold sets v to scale*v + drift*Gradient.
	fold(s *QuadraticStepper)
	// addTo adds scale*v + drift*Gradient to dst.
	addTo(s *QuadraticStepper, dst []float64)
}

// MaxShrink keeps the scale far from underflow within one queue.
const MaxShrink = 1.0 / 16

// NewQuadratic returns a stepper for the matrix's rows.
func NewQuadratic(m *matrix.Matrix) *QuadraticStepper {
	s := &QuadraticStepper{
		m: m, intercept: pages.Make[float64](m.Outputs), work: pages.Make[float64](m.Outputs),
		queue: make([]rows.Info, queueLength+queueSlack),
	}
	switch {
	case !m.Sparse:
		s.storage = &denseStorage{v: pages.Make[float32](m.Len), blocks: make([]simd.Block, m.Outputs)}
	case m.Outputs == 1:
		s.storage = newCellStorage(m.Len)
	default:
		s.storage = newGroupStorage(m)
	}
	return s
}

// Start begins again from zero, on another quadratic.
func (s *QuadraticStepper) Start(q Quadratic) {
	if len(q.Gradient) != s.m.Len || !(q.Shrink >= 0 && q.Shrink <= MaxShrink) {
		panic("step: a quadratic's gradient must be a vector, and its shrink at most MaxShrink")
	}
	s.Quadratic, s.scale, s.drift, s.unfolded = q, 1, 0, 0
	clear(s.intercept)
	s.storage.start(s)
}

// Step takes a step for each rate, which lies in [0, 1], on the next visit each.
// Further visits are prefetched.
func (s *QuadraticStepper) Step(shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64) {
	if shard.Layout() != s.m.Layout || len(visits) < len(rates) {
		panic("step: Step needs rows of the matrix's layout, and a visit for each rate")
	}
	// The two parts of the result cancel more the longer they grow. A fold costs a
	// pass over the vector, which the steps between two of them should outweigh.
	const smallestScale, fewestSteps = 1e-2, 1 << 17
	for len(rates) > 0 {
		if s.scale < smallestScale || s.unfolded > max(fewestSteps, s.m.Len) {
			s.storage.fold(s)
			s.scale, s.drift, s.unfolded = 1, 0, 0
		}
		n := min(len(rates), queueLength)
		for j := 0; shard.Spilled != nil && j < n; j++ {
			shard.Reach(int(visits[j]))
		}
		s.storage.step(s, shard, visits, curvature, rates[:n])
		visits, rates, s.unfolded = visits[n:], rates[n:], s.unfolded+n
	}
	runtime.KeepAlive(shard)
}

// enqueue fetches the rows of n visits, and more to look ahead to. It replaces the weight of
// each by the factor on its step.
func (s *QuadraticStepper) enqueue(shard *rows.Shard, visits []uint32, n int, curvature matrix.Curvature) {
	for j := range s.queue[:n+queueSlack] {
		s.queue[j] = shard.Info[visits[min(j, len(visits)-1)]]
	}
	if s.Shares != nil {
		queue, norms := s.queue[:n], s.Shares.Norms
		for j, visit := range visits[:n] { // a loop of its own, in which many cache misses overlap
			queue[j].SquaredNorm = norms[visit]
		}
	}
	const tiny = 1e-100 // a row that is all zeros, or has no curvature, is visited only with no gain
	for j, visit := range visits[:n] {
		row, gain := &s.queue[j], s.Gain
		if s.m.Outputs > 1 {
			gain *= row.Weight / (float64(curvature.Largest[visit]) + tiny)
		}
		row.Weight = gain / (float64(row.SquaredNorm) + s.InterceptSquare + tiny)
	}
}

// soon is the address of what the next queue will fetch for its step j.
func soon(shard *rows.Shard, visits []uint32, j int) *byte {
	return (*byte)(unsafe.Pointer(&shard.Info[visits[min(j+queueLength+queueSlack, len(visits)-1)]]))
}

// AddTo adds d to a vector, rounded to single precision.
func (s *QuadraticStepper) AddTo(dst []float64) { s.storage.addTo(s, dst[:s.m.Len]) }

// curve turns the changes of a row's scores, in work, into the step's c, and moves
// the intercepts.
func (s *QuadraticStepper) curve(gain, interceptStep float64, probabilities []float32, row uint32) {
	p, mean := probabilities[int(row)*len(s.work):][:len(s.work)], 0.0
	for k := range s.work {
		s.work[k] += s.intercept[k]
		mean += float64(p[k]) * s.work[k]
	}
	for k, change := range s.work {
		s.work[k] = gain * float64(p[k]) * (change - mean)
		s.intercept[k] -= s.work[k] * interceptStep
	}
}
