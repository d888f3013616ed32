package theory

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/random"
	"localsgd/internal/theory/synthetic"
)

// A Trainer is [sgd.Run], or in tests a broken stand-in.
type Trainer func(collective.Comm, sgd.Problem, sgd.Settings) (*solver.Result, error)

// Lab measures expectations by repeating runs. Each run stays on one thread, and
// the runs are shared among the ranks, so the results depend on the seed alone.
// All ranks call its methods together.
type Lab struct {
	Comm    collective.Comm
	Threads int
	Seed    uint64
	Train   Trainer
}

// Sample holds one figure from each run. A run that diverged gives NaN.
type Sample []float64

// Mean is the sample's mean.
func (s Sample) Mean() float64 { return stat.Mean(s, nil) }

// Error is the standard error of the mean.
func (s Sample) Error() float64 { return stat.StdErr(stat.StdDev(s, nil), float64(len(s))) }

// Over returns a sample whose mean is the ratio of two means, and whose error is
// the ratio's to first order. The samples must come from the same seeds.
func (s Sample) Over(base Sample) Sample {
	ratio := s.Mean() / base.Mean()
	linear := floats.AddScaledTo(make(Sample, len(s)), s, -ratio, base)
	floats.Scale(1/base.Mean(), linear)
	floats.AddConst(ratio, linear)
	return linear
}

// Repeat fills some samples. once gives a run's figure for each, or nil if it diverged.
// The n-th run of every call has the same seed.
func (l Lab) Repeat(runs int, once func(seed uint64) []float64, samples ...*Sample) {
	all := make([]float64, runs*len(samples))
	for i, sample := range samples {
		*sample = all[i*runs:][:runs:runs]
	}
	first, end := cluster.Share(runs, l.Comm.Rank(), l.Comm.Size())
	cluster.ForEach(end-first, l.Threads, func(n int) {
		figures := once(uint64(random.Keyed(l.Seed, uint64(first+n))))
		for i, sample := range samples {
			if (*sample)[first+n] = math.NaN(); figures != nil {
				(*sample)[first+n] = figures[i]
			}
		}
	})
	l.Comm.Allreduce(all, collective.Sum)
}

// Run trains in this process alone, and returns nil if the run diverged.
func (l Lab) Run(problem sgd.Problem, settings sgd.Settings) *solver.Result {
	result, err := l.Train(collective.Solo(), problem, settings)
	if err != nil { // only settings without an end are refused, and there are no files
		panic(fmt.Sprintf("theory: the trainer refused a plan: %v", err))
	}
	if result.Status != solver.Completed {
		return nil
	}
	return result
}

// Team is the plan's workers, on the draws of a seed.
func (p Plan) Team(seed uint64) synthetic.Team {
	return synthetic.Team{Workers: p.Workers, Batch: p.Batch, Seed: seed}
}

// Measured is the counterpart of [Moments].
type Measured struct{ Consensus, Drift, Local, LastRisk, Risk, Gradient Sample }

// Measure trains on a population again and again.
func (l Lab) Measure(p *synthetic.Population, plan Plan, runs int) (m Measured) {
	l.Repeat(runs, func(seed uint64) []float64 {
		problem := synthetic.NewProblem(collective.Solo(), p, plan.Team(seed))
		result := l.Run(problem, plan.Settings())
		if result == nil {
			return nil
		}
		consensus, curved := make([]float64, p.Dim()), make([]float64, p.Dim())
		problem.Workers()[0].Model(consensus, 1, false)
		distance, drift := floats.Distance(consensus, p.Optimum, 2), result.Trace[len(result.Trace)-1].Drift
		p.Curve(curved, floats.SubTo(make([]float64, p.Dim()), result.Model, p.Optimum))
		return []float64{
			distance * distance, drift, distance*distance + drift, p.ExcessRisk(consensus), *result.Final.ExcessRisk,
			floats.Dot(curved, curved),
		}
	}, &m.Consensus, &m.Drift, &m.Local, &m.LastRisk, &m.Risk, &m.Gradient)
	return m
}

// Parts holds the lengths of the vectors of a [Decomposition], its mismatch, and the excess risk of its Pre.
type Parts struct{ Initial, Noise, Residual, Error, Mismatch, PreRisk Sample }

// Decompose trains on a population again and again, watching every step. It ignores the plan's average.
func (l Lab) Decompose(p *synthetic.Population, plan Plan, runs int) (parts Parts) {
	plan.Average = sgd.All
	l.Repeat(runs, func(seed uint64) []float64 {
		watched := Watch(collective.Solo(), p, plan.Team(seed))
		result := l.Run(watched, plan.Settings())
		if result == nil {
			return nil
		}
		d := watched.Decompose(collective.Solo(), result)
		return []float64{
			floats.Norm(d.Initial, 2), floats.Norm(d.Noise, 2), floats.Norm(d.Residual, 2), floats.Norm(d.Error, 2), d.Mismatch(),
			p.ExcessRisk(d.Pre),
		}
	}, &parts.Initial, &parts.Noise, &parts.Residual, &parts.Error, &parts.Mismatch, &parts.PreRisk)
	return parts
}
