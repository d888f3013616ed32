package theory

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/theory/synthetic"
)

// Decomposition splits one run's error. With pre the mean of the iterates before
// each step, a correct run has, to rounding,
//
//	Error = H(pre - optimum) = Initial + Noise + Residual
type Decomposition struct {
	Error []float64
	// Initial is what is left of the start, and falls as 1/K.
	Initial []float64
	// Noise is minus the mean of the samples' errors, and falls as 1/sqrt(T).
	Noise []float64
	// Residual comes from the change in the Hessian. Averaging does not remove it.
	Residual []float64
	Pre      []float64
}

// Mismatch is the length by which the three parts miss the error.
func (d Decomposition) Mismatch() float64 {
	sum := floats.AddTo(make([]float64, len(d.Error)), d.Initial, d.Noise)
	floats.Add(sum, d.Residual)
	return floats.Distance(sum, d.Error, 2)
}

// Watched is a synthetic problem whose workers are watched at every step. The
// samples' gradients are drawn again rather than read off the steps, so the parts
// add up only if the trainer really does Local SGD. It cannot be checkpointed.
type Watched struct {
	sgd.Problem
	population *synthetic.Population
	watchers   []*watcher
}

// Watch is [synthetic.NewProblem] for a run that is to be decomposed.
func Watch(comm collective.Comm, population *synthetic.Population, team synthetic.Team) *Watched {
	w := &Watched{Problem: synthetic.NewProblem(comm, population, team), population: population}
	facts := w.Facts()
	vector := func() []float64 { return make([]float64, facts.Size) }
	for i, worker := range w.Problem.Workers() {
		w.watchers = append(w.watchers, &watcher{
			Worker: worker, population: population, sampler: population.Sampler(team.Seed, facts.FirstWorker+i), batch: facts.Batch,
			left: vector(), model: vector(), sampled: vector(), exact: vector(), linear: vector(), sums: make([]float64, 3*facts.Size),
		})
	}
	return w
}

// Workers implements [sgd.Problem].
func (w *Watched) Workers() []round.Worker {
	workers := make([]round.Worker, len(w.watchers))
	for i, watcher := range w.watchers {
		workers[i] = watcher
	}
	return workers
}

// Decompose takes the result of a run from zero with [sgd.All] and no momentum.
// All ranks call it together.
func (w *Watched) Decompose(comm collective.Comm, result *solver.Result) Decomposition {
	dim, steps := w.population.Dim(), float64(result.Steps)
	sums := make([]float64, 3*dim)
	for _, watcher := range w.watchers {
		floats.Add(sums, watcher.sums)
	}
	comm.Allreduce(sums, collective.Sum)
	floats.Scale(1/(steps*float64(w.Facts().Workers)), sums)
	d := Decomposition{
		Initial: sums[:dim], Noise: sums[dim : 2*dim], Residual: sums[2*dim:], Error: make([]float64, dim), Pre: make([]float64, dim),
	}

	// The trainer's average has the last consensus where pre has the start.
	w.watchers[0].Model(d.Pre, 1, false)
	floats.AddScaledTo(d.Pre, result.Model, -1/steps, d.Pre)
	w.population.Curve(d.Error, floats.SubTo(make([]float64, dim), d.Pre, w.population.Optimum))
	return d
}

type watcher struct {
	round.Worker
	population *synthetic.Population
	sampler    *synthetic.Sampler
	batch      int
	// left is where the last step ended, before any averaging. Its mean over the
	// workers is the consensus, if the averaging is right.
	left                          []float64
	model, sampled, exact, linear []float64
	sums                          []float64
}

func (w *watcher) Advance(done int64, rates []float64) {
	dim := len(w.model)
	w.Model(w.model, 1, false)
	for j, rate := range rates {
		step := done + int64(j)
		w.sampler.Gradient(w.sampled, w.model, step, w.batch)
		w.population.Gradient(w.exact, w.model)
		floats.Sub(w.model, w.population.Optimum)
		w.population.Curve(w.linear, w.model)

		w.Worker.Advance(step, rates[j:j+1])
		w.Model(w.model, 1, false)
		for i := range dim {
			w.sums[i] += (w.left[i] - w.model[i]) / rate
			w.sums[dim+i] += w.exact[i] - w.sampled[i]
			w.sums[2*dim+i] += w.linear[i] - w.exact[i]
		}
		copy(w.left, w.model)
	}
}
