package round

import (
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// Team is the workers of one rank. Their results are always added in the same
// order, so the number of threads never changes a bit.
type Team struct {
	Comm    collective.Comm
	Facts   Facts
	Workers []Worker
	// Members counts the workers, of whom Workers may hold each [Group] as one.
	Members int
	// Steps are those that each has taken. They differ only in a paused round.
	Steps   []int64
	Threads int
	// Taken counts the steps that these workers have really taken since the run began or was resumed.
	Taken atomic.Int64

	// Shares are all ranks' workers' parts of the rows, and Weights their parts in the mean. Each is nil if they are equal.
	Shares, Weights []float64
	// Participants of all ranks take part in a round. Idle marks the others by their number, and is nil if there are none.
	Participants int
	Idle         []bool
	// WholeRounds says that a round is never paused.
	WholeRounds bool
	// BetweenChunks, if set, is called by the thread that may use MPI.
	BetweenChunks func()

	monitor *solver.Monitor
	chunk   int64
	rates   [][]float64 // a buffer for each thread
	spare   []float64
}

// threadCost is the work that pays for waking another thread.
const threadCost = 3e5

// NewTeam returns workers that all take part, with equal weights.
func NewTeam(comm collective.Comm, facts Facts, workers []Worker, threads int, monitor *solver.Monitor) *Team {
	t := &Team{Comm: comm, Facts: facts, Workers: workers, Members: len(workers), Participants: facts.Workers, monitor: monitor}
	t.Steps, t.Threads = make([]int64, len(t.Workers)), max(1, min(threads, len(t.Workers)))
	t.chunk = ChunkSteps(t.Facts.Batch)
	for range t.Threads {
		t.rates = append(t.rates, make([]float64, t.chunk))
	}
	return t
}

// ChunkSteps is the most that a worker is asked for at once. Kernels round
// differently at a chunk's edges, so a run pauses only there, and resumes exactly.
func ChunkSteps(batch int) int64 { return int64(max(1, 1024/batch)) }

// Advance takes the workers to the end of the round, unless a pause is asked for.
func (t *Team) Advance(p Plan) (finished bool) {
	if t.Threads == 1 || float64(p.To-p.From)*t.Facts.StepCost*float64(t.Members) < threadCost {
		t.advanceShare(p, 0, 1)
	} else {
		cluster.OnThreads(t.Threads, func(thread int) { t.advanceShare(p, thread, t.Threads) })
	}
	for _, steps := range t.Steps {
		if steps < p.To {
			return false
		}
	}
	return true
}

func (t *Team) advanceShare(p Plan, thread, threads int) {
	first, end := cluster.Share(len(t.Workers), thread, threads)
	taken, shown := int64(0), int64(0)
	for i := first; i < end; i++ {
		if t.SitsOut(i) {
			t.skip(i, p)
		}
		// Each thread takes some steps, however often it is paused.
		for done := t.Steps[i]; done < p.To && (taken < t.chunk || t.WholeRounds || !t.monitor.Pausing()); done = t.Steps[i] {
			n := min(t.chunk, p.To-done)
			if done < p.TailStart {
				n = min(n, p.TailStart-done)
			} else if done == p.TailStart && done > 0 {
				t.Workers[i].ClearSum()
			}
			rates := t.rates[thread][:n]
			p.Decay.Fill(rates, p.Step, done)
			t.Workers[i].Advance(done, rates)
			t.Steps[i] += n
			taken += n
			if taken-shown >= t.chunk { // the threads share the monitor's count, which is too slow for every step
				t.monitor.AddSteps(taken - shown)
				shown = taken
			}
			if t.BetweenChunks != nil && thread == 0 {
				t.BetweenChunks()
			}
		}
	}
	t.monitor.AddSteps(taken - shown)
	t.Taken.Add(taken)
}

// SitsOut reports whether this rank's worker i takes no part in this round.
func (t *Team) SitsOut(i int) bool { return t.Idle != nil && t.Idle[t.Facts.FirstWorker+i] }

// skip takes a worker to the end of a round without a step.
func (t *Team) skip(i int, p Plan) {
	if t.Steps[i] <= p.TailStart && p.TailStart < p.To && p.TailStart > 0 {
		t.Workers[i].ClearSum()
	}
	t.monitor.AddSteps(p.To - t.Steps[i])
	t.Steps[i] = p.To
}

// Weight is a worker's in the mean of this round. i counts from this rank's first, and may be another rank's.
func (t *Team) Weight(i int) float64 {
	switch {
	case t.Weights == nil:
		return 1 / float64(t.Facts.Workers)
	case t.SitsOut(i):
		return 0
	}
	return t.Weights[t.Facts.FirstWorker+i]
}

// NewVector returns zeros, as many as a model has.
func (t *Team) NewVector() []float64 { return pages.Make[float64](t.Facts.Size) }

// NewVectors returns one for each worker.
func (t *Team) NewVectors() (vectors [][]float64) {
	for range t.Workers {
		vectors = append(vectors, t.NewVector())
	}
	return vectors
}

// ShareOfMean writes this rank's part of the mean of all workers' models to dst.
func (t *Team) ShareOfMean(dst []float64) {
	for i, w := range t.Workers {
		if i == 0 || !t.SitsOut(i) {
			w.Model(dst, t.Weight(i), i > 0)
		}
	}
}

// Each makes a pass over the model of each worker, on several threads if that pays.
func (t *Team) Each(pass func(worker int)) {
	threads := t.Threads
	if float64(t.Facts.Size*(len(t.Workers)-1)) <= threadCost {
		threads = 1
	}
	cluster.OnThreads(threads, func(thread int) {
		first, end := cluster.Share(len(t.Workers), thread, threads)
		for i := first; i < end; i++ {
			pass(i)
		}
	})
}

// SetModels returns the squared length of the model's weights.
func (t *Team) SetModels(model []float64) float64 {
	if len(t.Workers) == 1 { // a short round has no time for more
		return t.Workers[0].SetModel(model)
	}
	var squaredNorm float64
	t.Each(func(i int) {
		if squares := t.Workers[i].SetModel(model); i == 0 {
			squaredNorm = squares
		}
	})
	return squaredNorm
}

// SumIterates writes the sum of the workers' sums to dst, with weights of 1 on average.
func (t *Team) SumIterates(dst []float64) {
	clear(dst)
	if t.Weights != nil && t.spare == nil {
		t.spare = t.NewVector()
	}
	for i, w := range t.Workers {
		if t.Weights == nil {
			w.AddSum(dst)
			continue
		}
		clear(t.spare)
		w.AddSum(t.spare)
		floats.AddScaled(dst, t.Weights[t.Facts.FirstWorker+i]*float64(t.Facts.Workers), t.spare)
	}
}

// ClearSums empties the workers' sums of iterates.
func (t *Team) ClearSums() {
	for _, w := range t.Workers {
		w.ClearSum()
	}
}

// SumOver adds up a measure of each worker's model, weighted as in SumIterates, using scratch to hold it.
func (t *Team) SumOver(scratch []float64, measure func(worker int, model []float64) float64) (sum float64) {
	for i, w := range t.Workers {
		w.Model(scratch, 1, false)
		if t.Weights == nil {
			sum += measure(i, scratch)
		} else if !t.SitsOut(i) {
			sum += t.Weight(i) * float64(t.Facts.Workers) * measure(i, scratch)
		}
	}
	return sum
}

// Drift is the sum of the workers' squared distances from the mean.
func (t *Team) Drift(mean, scratch []float64) (sum float64) {
	if t.Members > len(t.Workers) {
		for _, group := range t.Workers {
			sum += group.(Group).Drift(mean)
		}
		return sum
	}
	return t.SumOver(scratch, func(_ int, model []float64) float64 {
		floats.Sub(model, mean)
		return floats.Dot(model, model)
	})
}
