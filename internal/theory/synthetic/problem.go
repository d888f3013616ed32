package synthetic

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// Team says who samples a population.
type Team struct {
	// Workers counts those of all ranks, and Batch the samples in a step.
	Workers, Batch int
	Seed           uint64
}

// Problem is the [sgd.Problem] of a population.
type Problem struct {
	population *Population
	facts      round.Facts
	workers    []round.Worker
}

// The vectors of a model's length that a worker and a [Population] hold.
const (
	WorkerVectors     = 4
	PopulationVectors = 5
)

// NewProblem sets up this rank's workers, at zero.
func NewProblem(comm collective.Comm, population *Population, team Team) *Problem {
	// A normal draw costs about as much as this many multiply-adds.
	const drawCost, fixedCost, quadratureCost = 40, 200, 2e4
	dim, batch := population.Dim(), max(1, team.Batch)
	first, end := cluster.Share(team.Workers, comm.Rank(), comm.Size())
	convexity := population.L2
	if population.Kind != Logistic {
		convexity, _ = population.Curvatures()
	}
	p := &Problem{population: population, facts: round.Facts{
		Size: dim, Penalised: dim, L2: population.L2, Workers: team.Workers, FirstWorker: first, Batch: batch,
		SafeStep: 1 / (2 * population.Smoothness()), Convexity: convexity,
		Baseline: population.Objective(make([]float64, dim)),
		StepCost: float64(batch) * (fixedCost + drawCost*float64(dim)), EvaluateCost: 8 * float64(dim),
	}}
	if population.Kind == Logistic {
		p.facts.EvaluateCost += quadratureCost
	}
	for number := first; number < end; number++ {
		state := pages.Make[float64](3 * dim)
		p.workers = append(p.workers, &worker{
			sampler: population.Sampler(team.Seed, number), batch: batch,
			model: state[:dim], sum: state[dim : 2*dim], gradient: state[2*dim:],
		})
	}
	return p
}

// Facts implements [sgd.Problem].
func (p *Problem) Facts() round.Facts { return p.facts }

// Workers implements [sgd.Problem].
func (p *Problem) Workers() []round.Worker { return p.workers }

// Method implements [sgd.Problem].
func (p *Problem) Method() round.Method { return nil }

// Evaluate implements [sgd.Problem]. It is exact, and sends no message.
func (p *Problem) Evaluate(model []float64) solver.Evaluation {
	return solver.Evaluation{Objective: p.population.Objective(model), ExcessRisk: new(p.population.ExcessRisk(model))}
}

type worker struct {
	sampler              *Sampler
	batch                int
	model, sum, gradient []float64
}

func (w *worker) Advance(done int64, rates []float64) {
	model, sum := w.model[:len(w.gradient)], w.sum[:len(w.gradient)]
	for j, rate := range rates {
		w.sampler.Gradient(w.gradient, model, done+int64(j), w.batch)
		for i, slope := range w.gradient {
			model[i] -= rate * slope
			sum[i] += model[i]
		}
	}
}

func (w *worker) Model(dst []float64, share float64, add bool) {
	if add {
		floats.AddScaled(dst, share, w.model)
	} else {
		floats.ScaleTo(dst, share, w.model)
	}
}

func (w *worker) SetModel(model []float64) (squaredNorm float64) {
	copy(w.model, model)
	return floats.Dot(model, model)
}

func (w *worker) AddSum(dst []float64) { floats.Add(dst, w.sum) }
func (w *worker) SetSum(sum []float64) { copy(w.sum, sum) }
func (w *worker) ClearSum()            { clear(w.sum) }
func (w *worker) State() []float64     { return slices.Concat(w.model, w.sum) }

func (w *worker) Restore(state []float64) {
	copy(w.model, state)
	copy(w.sum, state[len(w.model):])
}
