package step

import (
	"math"
	"runtime"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Loss is what a step needs of a function of a row's scores and its label.
type Loss interface {
	Outputs() int
	// Gradient replaces the scores by the derivative in each.
	Gradient(scores []float64, label float64)
	// Slope is the derivative of a loss with one output.
	Slope(score, label float64) float64
}

// Config describes the steps that a [Stepper] takes.
type Config struct {
	Loss Loss
	// L2 is the penalty on the weights. The intercept is not penalised.
	L2 float64
	// InterceptRate multiplies the intercept's step. At 1 the intercept moves
	// like the weight of a constant 1; at 0 it stays where it is.
	InterceptRate float64
	// Batch is the number of rows whose gradients one step averages; 0 means 1.
	Batch int
	// Tier is the implementation; empty means the fastest.
	Tier kernels.Tier
}

// Visit is one use of a row.
type Visit struct {
	Row uint32
	// Gain multiplies the row's weight in this visit: normally 1, and 1/m for a
	// row that is visited m times as often as the others.
	Gain float32
}

// Stepper is one worker's model, and the sum of its iterates since the last
// ClearSum. It starts at zero, and is not safe for concurrent use.
type Stepper struct {
	shard    *rows.Shard
	config   Config
	outputs  int
	routines simd.Routines

	// The weights are scale*v and their sum is u + count*v.
	scale, count            float64
	vu                      weights
	intercept, interceptSum []float64

	queue    []rows.Info   // the next rows, fetched ahead of their steps
	upcoming []Visit       // those after the queue
	plan     []plannedStep // the fused steps for the queue
	reader   rows.Reader
	blocks   []simd.Block // for each output, the arguments of a fused pass
	scores   []float64    // batch x outputs
	block    []float64    // batch x stride: dense rows as float64, for BLAS
	factors  []float64    // what a sparse entry of 1 adds to its feature: on v, then on u
}

// queueLength rows' labels and addresses are fetched in one loop, so that their
// cache misses overlap.
const queueLength = 128

// New returns a stepper over rows, which it never changes.
func New(shard *rows.Shard, config Config) *Stepper {
	config.Batch = max(1, config.Batch)
	outputs := config.Loss.Outputs()
	s := &Stepper{
		shard: shard, config: config, outputs: outputs, routines: shard.Layout().Routines(config.Tier.Set()),
		scale: 1, vu: newWeights(shard.Layout(), outputs),
		intercept: ownLines(outputs), interceptSum: ownLines(outputs),
		queue:  make([]rows.Info, max(queueLength, config.Batch)+queueSlack),
		scores: ownLines(config.Batch * outputs), factors: ownLines(2 * groupSize(outputs)),
	}
	if s.fused() {
		s.plan = make([]plannedStep, queueLength+simd.BlockRows)
		s.blocks = make([]simd.Block, outputs)
	}
	if !shard.Layout().Sparse {
		s.routines.Step, s.reader = shard.Layout().DenseStep(config.Tier.Set(), outputs)
		s.block = make([]float64, config.Batch*shard.Layout().Stride())
	}
	return s
}

// ownLines returns zeros that share no cache line with another worker's.
func ownLines(n int) []float64 { return pages.Make[float64](n) }

func (s *Stepper) fused() bool {
	if s.shard.Layout().Sparse {
		return s.config.Batch == 1 && s.outputs == 1
	}
	return s.config.Batch == 1 && s.config.Tier != kernels.BLAS
}

// Step takes one step for each rate, on the next Batch visits each. With x the
// row and g the gradient of its loss, times its weight and gain, a step is
//
//	w = (1 - rate*L2)*w - rate*mean(g*x)
//	b = b - rate*InterceptRate*mean(g)
//	sum = sum + (w, b)
//
// Further visits are taken as a hint of what to prefetch. Step does not allocate.
func (s *Stepper) Step(visits []Visit, rates []float64) {
	batch := s.config.Batch
	if len(visits) < len(rates)*batch {
		panic("step: Step needs Batch visits for each rate")
	}
	for len(rates) > 0 {
		steps := min(len(rates), max(1, queueLength/batch))
		for j := 0; s.shard.Spilled != nil && j < steps*batch; j++ {
			s.shard.Reach(int(visits[j].Row))
		}
		s.enqueue(visits, steps*batch)
		if s.fused() {
			steps = s.stepFused(rates[:steps])
		} else {
			s.stepBatches(rates[:steps])
		}
		visits, rates = visits[steps*batch:], rates[steps:]
	}
	runtime.KeepAlive(s.shard)
}

// enqueue fetches n visits, and more to look ahead to. Past the end of visits the
// last row repeats, so that the loops need no special last step.
func (s *Stepper) enqueue(visits []Visit, n int) {
	queue, info := s.queue[:n+queueSlack], s.shard.Info
	known := min(len(visits), len(queue))
	visits, s.upcoming = visits[:known], visits[known:]
	for j, visit := range visits {
		queue[j] = info[visit.Row]
	}
	for j, visit := range visits {
		queue[j].Weight *= float64(visit.Gain)
	}
	for j := len(visits); j < len(queue); j++ {
		queue[j] = queue[j-1]
	}
}

// minScale bounds the cancellation in u + count*v: the sum's relative error
// stays near 1e-13. Underflow would come far later.
const minScale = 1e-4

func needsFold(scale float64) bool { return math.Abs(scale) < minScale || math.Abs(scale) > 1/minScale }

// shrink applies the penalty's part of a step, and counts the step in the sum.
// It returns the factors that turn a gradient into changes of v and u.
func (s *Stepper) shrink(rate float64) (onV, onU float64) {
	s.scale *= 1 - rate*s.config.L2
	if needsFold(s.scale) {
		s.vu.fold(s.scale, s.count)
		s.scale, s.count = 1, 0
	}
	onV = -rate / s.scale
	onU = -s.count * onV
	s.count += s.scale
	return onV, onU
}

// Model writes share times the current model to dst, or adds that to dst if add is
// set. With a share of 1/P, the mean of P models needs no pass of its own.
func (s *Stepper) Model(dst []float64, share float64, add bool) {
	weights, intercept := s.split(dst)
	s.vu.combine(weights, share*s.scale, 0, add)
	if !add {
		clear(intercept)
	}
	floats.AddScaled(intercept, share, s.intercept)
}

// SetModel replaces the model, and keeps the sum of iterates. It returns |w|^2,
// which costs nothing on the way, and shows whether a run has diverged.
func (s *Stepper) SetModel(model []float64) (squaredNorm float64) {
	weights, intercept := s.split(model)
	squaredNorm = s.vu.replace(weights, s.count)
	s.scale, s.count = 1, 0
	copy(s.intercept, intercept)
	return squaredNorm
}

// AddSum adds the sum of the iterates to dst.
func (s *Stepper) AddSum(dst []float64) {
	weights, intercept := s.split(dst)
	s.vu.combine(weights, s.count, 1, true)
	floats.Add(intercept, s.interceptSum)
}

// ClearSum sets the sum of the iterates to zero.
func (s *Stepper) ClearSum() {
	s.vu.clearU()
	s.count = 0
	clear(s.interceptSum)
}

func (s *Stepper) split(model []float64) (weights, intercept []float64) {
	n := s.shard.Layout().Features * s.outputs
	if len(model) != n+s.outputs {
		panic("step: a model must hold (features+1)*outputs numbers")
	}
	return model[:n], model[n:]
}

// State returns all that [Stepper.Restore] needs to continue bit for bit: v with
// the intercepts and u with their sums, each laid out as a model, then scale and
// count. It is the same for every tier and storage layout.
func (s *Stepper) State() []float64 {
	n := (s.shard.Layout().Features + 1) * s.outputs
	state := make([]float64, 2*n, 2*n+2)
	v, intercept := s.split(state[:n])
	u, interceptSum := s.split(state[n:])
	s.vu.each(func(i int, vi, ui *float64) { v[i], u[i] = *vi, *ui })
	copy(intercept, s.intercept)
	copy(interceptSum, s.interceptSum)
	return append(state, s.scale, s.count)
}

// Restore returns to a state from [Stepper.State].
func (s *Stepper) Restore(state []float64) {
	n := len(state)/2 - 1
	v, intercept := s.split(state[:n])
	u, interceptSum := s.split(state[n : 2*n])
	s.vu.each(func(i int, vi, ui *float64) { *vi, *ui = v[i], u[i] })
	copy(s.intercept, intercept)
	copy(s.interceptSum, interceptSum)
	s.scale, s.count = state[2*n], state[2*n+1]
}
