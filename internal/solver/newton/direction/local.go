package direction

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/random"
	"localsgd/kernels/dense"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// localSGD is embedded by the ways in which every worker takes steps of SGD, and their mean is the direction.
type localSGD struct {
	stateless
	e       *Equation
	threads []*stepThread
}

// stepThread takes the local steps of some workers, one after another.
type stepThread struct {
	// direction holds a result that is yet to be weighted.
	direction []float64
	visits    []uint32
	rates     []float64
}

// A stepper takes one worker's steps from d = 0.
type stepper interface {
	Step(shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64)
	AddTo(dst []float64)
}

// A starter returns a thread's stepper, set to zero for one of this rank's shards.
type starter func(thread, shard int) stepper

const (
	// Keys keep this package's draws apart from the others of the same seed.
	localKey = iota + 2<<32
	hessianKey
)

const chunkSteps = 1024

// Plan has a worker's steps as its effort.
func (l *localSGD) Plan(at Progress) (Plan, bool) {
	return Plan{Effort: float64(cmp.Or(at.Steps, l.passSteps()))}, true
}

// passSteps is the usual length of a round: the rows of a mean shard. A larger shard
// gets no more steps, since all would wait for it.
func (l *localSGD) passSteps() int64 {
	return max(tuning.FewestSteps, int64(math.Ceil(l.e.Rows/float64(l.e.Workers))))
}

// average lets every worker take n steps, of which the first has the given size. Weights, if not nil, are
// those of this rank's workers in the mean.
func (l *localSGD) average(n int64, size float64, weights []float64, start starter) Direction {
	e := l.e
	shards := len(e.Scores.Shards)
	threads := min(e.Engine.Threads, shards, max(e.Scores.Threads(), int(n/l.passSteps())))
	for len(l.threads) < threads {
		l.threads = append(l.threads, &stepThread{rates: pages.Make[float64](chunkSteps)})
	}
	cut := make([]float64, threads)
	sum := e.Scores.Accumulate(threads, func(thread int, sum []float64) {
		t := l.threads[thread]
		first, end := cluster.Share(shards, thread, threads)
		for i := first; i < end; i++ {
			steps := start(thread, i)
			if !l.run(t, steps, workerRows{e.Scores.Shards[i], &e.Scores.Curvatures[i], e.FirstWorker + i, l.passSteps()}, n) {
				cut[thread] = 1
				return
			}
			t.add(sum, steps, weights, i)
		}
	})
	if n > l.passSteps() {
		cutShort := []float64{floats.Sum(cut)}
		e.Engine.Comm.Allreduce(cutShort, collective.Sum)
		if cutShort[0] > 0 {
			return Direction{}
		}
	}
	e.Passes += float64(n) * float64(e.Workers) / e.Rows
	own := e.Layout.Sum(sum, e.Workers == e.Engine.Comm.Size() && weights == nil)
	return Direction{Own: own, Scale: 1 / float64(e.Workers), Steps: n, Step: size}
}

// workerRows are those that one worker steps on. Its visits are drawn a pass at a time.
type workerRows struct {
	shard     *rows.Shard
	curvature *objective.Curvature
	worker    int
	passSteps int64
}

// run takes one worker's steps, unless it is asked to stop.
//
// The step size holds for the first half, and then falls evenly to 0. That quiets the noise
// as an average of the second half would, without a sum of iterates to keep.
func (l *localSGD) run(t *stepThread, steps stepper, w workerRows, n int64) (finished bool) {
	e, own, curvature := l.e, w.shard, w.curvature
	draws := random.Keyed(e.Seed, localKey, uint64(w.worker), uint64(e.Round))
	half := (n + 1) / 2
	decay := 1 / float64(half)
	for done := int64(0); done < n; {
		if done > 0 && e.Stopping != nil && e.Stopping() {
			return false
		}
		t.visits = draw(t.visits, &curvature.Shares, int(min(n-done, w.passSteps)), own.Spilled, &draws)
		for visits := t.visits; len(visits) > 0; {
			rates := t.rates[:min(len(visits), chunkSteps)]
			for j := range rates {
				rates[j] = float64(min(half, n-done-int64(j))) * decay
			}
			steps.Step(own, visits, curvature.Curvature, rates)
			visits, done = visits[len(rates):], done+int64(len(rates))
		}
	}
	return true
}

// add adds a shard's result to a sum, with its weight if there are any.
func (t *stepThread) add(sum []float64, steps stepper, weights []float64, shard int) {
	if weights == nil {
		steps.AddTo(sum)
		return
	}
	if t.direction == nil {
		t.direction = pages.Make[float64](len(sum))
	}
	clear(t.direction)
	steps.AddTo(t.direction)
	floats.AddScaled(sum, weights[shard], t.direction)
}

// workerWeights returns those of this rank's workers in the mean of the directions, of 1 on
// average, or nil if they are alike. A worker's steps scale its shard's Hessian to the same trace
// as the others', so the whole Hessian is the mean of those in proportion to the traces that they had.
func (l *localSGD) workerWeights() (weights []float64) {
	e := l.e
	if !e.Uneven {
		return nil
	}
	for i := range e.Scores.Curvatures {
		weights = append(weights, e.Scores.Curvatures[i].Shares.Total)
	}
	total := []float64{floats.Sum(weights)}
	e.Engine.Comm.Allreduce(total, collective.Sum)
	if total[0] == 0 {
		return nil
	}
	floats.Scale(float64(e.Workers)/total[0], weights)
	return weights
}

// stepSize suits n steps on rows of a mean share of the Hessian's trace.
func (l *localSGD) stepSize(share float64, n int64) float64 {
	l2 := l.e.Engine.L2
	return max(1e-300, dense.Finite(1/max(share/tuning.LongestJump+l2/step.MaxShrink, l2*float64(n)/tuning.Reach, 1e-300)))
}

// gainOf is a step's gain on a shard, which is 0 if its rows have no curvature.
func (l *localSGD) gainOf(shard int, gain float64) float64 {
	if l.e.Scores.Curvatures[shard].Shares.Total > 0 {
		return gain
	}
	return 0
}
