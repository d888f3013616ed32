package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/random"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// worker is what one thread needs to take the local steps of its workers, one after another.
type worker struct {
	// direction holds a result that is yet to be weighted.
	direction []float64
	// Each stepper is made when it is first needed.
	smooth   *step.QuadraticStepper
	proximal *step.ProximalStepper
	visits   []uint32
	rates    []float64
}

// A stepper is either of those of package matrix.
type stepper interface {
	Step(shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64)
	AddTo(dst []float64)
}

// A starter sets a worker's stepper to zero, for a shard that has some curvature or none.
type starter func(w *worker, curved bool) stepper

// fewestSteps keeps a round on a tiny shard from being all communication.
const fewestSteps = 64

// passSteps is the usual length of a round: the rows of a mean shard. A larger shard
// gets no more steps, since all would wait for it.
func (s *Solver) passSteps() int64 {
	return max(fewestSteps, int64(math.Ceil(s.facts.rows/float64(s.Workers))))
}

// localSteps lets every worker take n steps of SGD on Newton's equation, and makes
// their mean the direction of the next search. It returns the first step's size. If
// [Config.Stopping] cut any worker short, it changes nothing and returns 0.
func (s *Solver) localSteps(n int64) (step float64) {
	prepare := s.smoothSteps
	if s.isLasso() {
		prepare = s.proximalSteps
	} else if s.startsCold() {
		prepare = s.lossSteps
	}
	start, step := prepare(n)
	shards, weights := len(s.scores.Shards), s.workerWeights()
	threads := min(s.engine.Threads, shards, max(s.scores.Threads(), int(n/s.passSteps())))
	for len(s.workers) < threads {
		s.workers = append(s.workers, &worker{rates: pages.Make[float64](chunkSteps)})
	}
	cut := make([]float64, threads)
	sum := s.scores.Accumulate(threads, func(thread int, sum []float64) {
		first, end := cluster.Share(shards, thread, threads)
		for i := first; i < end && cut[thread] == 0; i++ {
			if !s.runWeighted(s.workers[thread], i, start, n, weights, sum) {
				cut[thread] = 1
			}
		}
	})
	if n > s.passSteps() {
		cutShort := []float64{floats.Sum(cut)}
		s.engine.Comm.Allreduce(cutShort, collective.Sum)
		if cutShort[0] > 0 {
			return 0
		}
	}
	s.Passes += float64(n) * float64(s.Workers) / s.facts.rows
	s.propose(s.part.sum(sum, s.Workers == s.engine.Comm.Size() && weights == nil), 1/float64(s.Workers))
	return step
}

// stepSize suits n steps on rows of a mean share of the Hessian's trace.
//
// At 1/curvature a visit fits its own row exactly, and it is stable up to twice that. Once
// the steps add up to several times 1/l2, which is what the flattest direction needs, a
// smaller size only has less noise.
func (s *Solver) stepSize(curvature float64, n int64) float64 {
	const longestJump, reach = 1.25, 8
	l2 := s.engine.L2
	return max(1e-300, finite(1/max(curvature/longestJump+l2/step.MaxShrink, l2*float64(n)/reach, 1e-300)))
}

// smoothSteps prepares n plain steps, and returns their size.
func (s *Solver) smoothSteps(n int64) (start starter, size float64) {
	gather(s.part, s.gradient)
	curvature, l2 := s.meanShare(), s.engine.L2
	size = s.stepSize(curvature, n)
	return func(w *worker, curved bool) stepper {
		if w.smooth == nil {
			w.smooth = step.NewQuadratic(s.scores.Matrix)
		}
		q := step.Quadratic{Gradient: s.gradient, Shrink: min(size*l2, step.MaxShrink), InterceptSquare: s.facts.interceptSquare}
		if curved {
			q.Gain = size * curvature
		}
		w.smooth.Start(q)
		return w.smooth
	}, size
}

const (
	// Keys keep this package's draws apart from the others of the same seed.
	localKey = iota + 2<<32
	hessianKey
)

const chunkSteps = 1024

// run takes one worker's steps, and adds its result to sum.
//
// The step size holds for the first half, and then falls evenly to 0. That quiets the noise
// as an average of the second half would, without a sum of iterates to keep.
func (s *Solver) run(w *worker, shard int, start starter, n int64, sum []float64) (finished bool) {
	rows, curvature := s.scores.Shards[shard], &s.scores.Curvatures[shard]
	draws := random.Keyed(s.Seed, localKey, uint64(s.FirstWorker+shard), uint64(s.History.Rounds))
	steps := start(w, curvature.Shares.Total > 0)
	half := (n + 1) / 2
	fall := 1 / float64(half)
	for done := int64(0); done < n; {
		if done > 0 && s.Stopping != nil && s.Stopping() {
			return false
		}
		w.visits = draw(w.visits, &curvature.Shares, int(min(n-done, s.passSteps())), rows.Spilled, &draws)
		for visits := w.visits; len(visits) > 0; {
			rates := w.rates[:min(len(visits), chunkSteps)]
			for j := range rates {
				rates[j] = float64(min(half, n-done-int64(j))) * fall
			}
			steps.Step(rows, visits, curvature.Curvature, rates)
			visits, done = visits[len(rates):], done+int64(len(rates))
		}
	}
	steps.AddTo(sum)
	return true
}
