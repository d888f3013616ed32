package sgd

import (
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// team is the workers of one rank. Their results are always added in the same
// order, so the number of threads never changes a bit.
type team struct {
	workers []Worker
	// steps are those that each has taken. They differ only in a paused round.
	steps   []int64
	threads int
	rates   [][]float64 // a buffer for each thread
	chunk   int64
	facts   Facts
	monitor *solver.Monitor

	// weights are those of all ranks' workers in the mean, or nil if they are the same.
	weights []float64
	// participants of all ranks take part in a round. idle marks the others by their number, and is nil if there are none.
	participants int
	idle         []bool
	// taken counts the steps that these workers have really taken since the run began or was resumed.
	taken atomic.Int64
	spare []float64
	// wholeRounds says that a round is never paused.
	wholeRounds bool
	// betweenChunks, if set, is called by the thread that may use MPI.
	betweenChunks func()
}

// threadCost is the work that pays for waking another thread.
const threadCost = 3e5

func newTeam(problem Problem, threads int, monitor *solver.Monitor) *team {
	t := &team{workers: problem.Workers(), facts: problem.Facts(), monitor: monitor}
	t.steps, t.threads = make([]int64, len(t.workers)), max(1, min(threads, len(t.workers)))
	t.chunk = chunkSteps(t.facts.Batch)
	for range t.threads {
		t.rates = append(t.rates, make([]float64, t.chunk))
	}
	return t
}

// chunkSteps is the most that a worker is asked for at once. Kernels round
// differently at a chunk's edges, so a run pauses only there, and resumes exactly.
func chunkSteps(batch int) int64 { return int64(max(1, 1024/batch)) }

// roundPlan is a round's work.
type roundPlan struct {
	// round counts from 0. last says that the run is known to end with it.
	round int64
	last  bool
	// Each worker goes from step from to step to.
	from, to int64
	// tailStart is the step after which the sum of iterates starts again, if it lies in between.
	tailStart int64
	step      float64
	decay     Decay
}

// advance takes the workers to the end of the round, unless a pause is asked for.
func (t *team) advance(p roundPlan) (finished bool) {
	if t.threads == 1 || float64(p.to-p.from)*t.facts.StepCost*float64(len(t.workers)) < threadCost {
		t.advanceShare(p, 0, 1)
	} else {
		cluster.OnThreads(t.threads, func(thread int) { t.advanceShare(p, thread, t.threads) })
	}
	for _, steps := range t.steps {
		if steps < p.to {
			return false
		}
	}
	return true
}

func (t *team) advanceShare(p roundPlan, thread, threads int) {
	first, end := cluster.Share(len(t.workers), thread, threads)
	taken := int64(0)
	for i := first; i < end; i++ {
		if t.sitsOut(i) {
			t.skip(i, p)
		}
		// Each thread takes some steps, however often it is paused.
		for done := t.steps[i]; done < p.to && (taken < t.chunk || t.wholeRounds || !t.monitor.Pausing()); done = t.steps[i] {
			n := min(t.chunk, p.to-done)
			if done < p.tailStart {
				n = min(n, p.tailStart-done)
			} else if done == p.tailStart && done > 0 {
				t.workers[i].ClearSum()
			}
			rates := t.rates[thread][:n]
			p.decay.fill(rates, p.step, done)
			t.workers[i].Advance(done, rates)
			t.steps[i] += n
			taken += n
			t.monitor.AddSteps(n)
			if t.betweenChunks != nil && thread == 0 {
				t.betweenChunks()
			}
		}
	}
	t.taken.Add(taken)
}

func (t *team) sitsOut(i int) bool { return t.idle != nil && t.idle[t.facts.FirstWorker+i] }

// skip takes a worker to the end of a round without a step.
func (t *team) skip(i int, p roundPlan) {
	if t.steps[i] <= p.tailStart && p.tailStart < p.to && p.tailStart > 0 {
		t.workers[i].ClearSum()
	}
	t.monitor.AddSteps(p.to - t.steps[i])
	t.steps[i] = p.to
}

// own is this rank's part of a list that has a number for every worker.
func (t *team) own(all []float64) []float64 { return all[t.facts.FirstWorker:][:len(t.workers)] }

// weight is a worker's in the mean of this round. i counts from this rank's first, and may be another rank's.
func (t *team) weight(i int) float64 {
	switch {
	case t.weights == nil:
		return 1 / float64(t.facts.Workers)
	case t.sitsOut(i):
		return 0
	}
	return t.weights[t.facts.FirstWorker+i]
}

func (t *team) newVector() []float64 { return pages.Make[float64](t.facts.Size) }

// newVectors returns one for each worker.
func (t *team) newVectors() (vectors [][]float64) {
	for range t.workers {
		vectors = append(vectors, t.newVector())
	}
	return vectors
}

// shareOfMean writes this rank's part of the mean of all workers' models to dst.
func (t *team) shareOfMean(dst []float64) {
	for i, w := range t.workers {
		if i == 0 || !t.sitsOut(i) {
			w.Model(dst, t.weight(i), i > 0)
		}
	}
}

// setModels returns the squared length of the model's weights.
func (t *team) setModels(model []float64) (squaredNorm float64) {
	first, others := t.workers[0], t.workers[1:]
	if t.threads > 1 && float64(len(model)*len(others)) > threadCost {
		cluster.ForEach(len(others), t.threads, func(i int) { others[i].SetModel(model) })
	} else {
		for _, w := range others {
			w.SetModel(model)
		}
	}
	return first.SetModel(model)
}

// sumIterates writes the sum of the workers' sums to dst, with weights of 1 on average.
func (t *team) sumIterates(dst []float64) {
	clear(dst)
	if t.weights != nil && t.spare == nil {
		t.spare = t.newVector()
	}
	for i, w := range t.workers {
		if t.weights == nil {
			w.AddSum(dst)
			continue
		}
		clear(t.spare)
		w.AddSum(t.spare)
		floats.AddScaled(dst, t.own(t.weights)[i]*float64(t.facts.Workers), t.spare)
	}
}

func (t *team) clearSums() {
	for _, w := range t.workers {
		w.ClearSum()
	}
}

// sumOver adds up a measure of each worker's model, weighted as in sumIterates, using scratch to hold it.
func (t *team) sumOver(scratch []float64, measure func(worker int, model []float64) float64) (sum float64) {
	for i, w := range t.workers {
		w.Model(scratch, 1, false)
		if t.weights == nil {
			sum += measure(i, scratch)
		} else if !t.sitsOut(i) {
			sum += t.weight(i) * float64(t.facts.Workers) * measure(i, scratch)
		}
	}
	return sum
}

// drift is the sum of the workers' squared distances from the mean.
func (t *team) drift(mean, scratch []float64) float64 {
	return t.sumOver(scratch, func(_ int, model []float64) float64 {
		floats.Sub(model, mean)
		return floats.Dot(model, model)
	})
}
