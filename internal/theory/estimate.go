package theory

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/cluster"
)

// Objective is the objective of a data set, as one rank holds it.
type Objective objective.Spec

// estimator finds a table's constants by passes over its rows.
type estimator struct{ *objective.Engine }

// EstimateVectors is how many models [Objective.Estimate] holds, beside two a thread.
const EstimateVectors = 9

// Estimate finds a table's constants for a start, which may be nil for zero. It
// takes up to some thousands of passes over the rows. All ranks call it together.
func (o Objective) Estimate(start []float64) *Constants {
	s := estimator{objective.NewEngine(objective.Spec(o))}
	c := &Constants{L: s.Loss.MaxCurvature*s.longestRow() + o.L2}
	var settled bool
	c.Optimum, settled = o.minimise()
	if !settled {
		doubt := "the search for the optimum did not settle, so the constants are rough; try --scale standard or a larger --l2"
		if o.L2 == 0 {
			doubt += " (with --l2 0 there may be no optimum)"
		}
		c.Doubts = append(c.Doubts, doubt)
	}
	s.Project(c.Optimum)
	scratch := make([]float64, s.Size)
	c.Minimum = s.Gradient(scratch, c.Optimum)
	// The rows' gradients have the mean -L2*weights, which the penalty cancels.
	c.Noise = max(0, s.meanSquaredGradient(c.Optimum)-math.Pow(o.L2*floats.Norm(c.Optimum[:s.Penalised], 2), 2))
	c.Distance = floats.Norm(c.Optimum, 2)
	if start != nil {
		// Training never changes the part of the start that Project removes.
		copy(scratch, start)
		s.Project(scratch)
		floats.Add(c.Optimum, floats.SubTo(scratch, start, scratch))
		c.Distance = floats.Distance(c.Optimum, start, 2)
	}

	c.Mu, c.Largest, settled = s.spectrum(s.HessianProduct, true)
	if !settled {
		c.Doubts = append(c.Doubts, "the estimate of mu was still falling, so the true value is lower")
	}
	if c.Mu < negligible*c.Largest {
		c.Mu = 0
	}
	switch {
	case o.Loss.Quadratic() && settled:
		c.Convexity = c.Mu
	case !o.Intercept:
		c.Convexity = o.L2
	}
	c.M, c.NoiseAnywhere = s.thirdDerivative(), s.noiseAnywhere()
	return c
}

// minimise takes Newton rounds as far as the rows' precision allows. Each shard is a worker.
func (o Objective) minimise() (optimum []float64, settled bool) {
	data := solver.Dataset{Spec: objective.Spec(o), Seed: 1}
	var own, sizes []int
	for _, rows := range o.Shards {
		own = append(own, rows.Len())
	}
	for rank, theirs := range cluster.Gather(o.Comm, own) {
		if rank == o.Comm.Rank() {
			data.FirstWorker = len(sizes)
		}
		sizes = append(sizes, theirs...)
	}
	data.Workers, data.Uneven = len(sizes), slices.Max(sizes) > slices.Min(sizes)+1
	// The constants belong to the rows as stored, so their rounding sets no limit here.
	result, _ := newton.Run(data, newton.Settings{Goal: newton.Goal{Tol: 1e-12, AsStored: true}}) // only a checkpoint can fail
	if result.Model == nil {
		return make([]float64, objective.NewEngine(data.Spec).Size), false
	}
	return result.Model, slices.Contains([]solver.Verdict{solver.Proven, solver.Estimated, solver.ExactFit}, result.Verdict)
}

// negligible is the ratio of eigenvalues below which the smaller may be rounding.
const negligible = 1e-13

// longestRow is the largest weighted squared norm.
func (s estimator) longestRow() float64 {
	longest := []float64{0}
	for _, rows := range s.Shards {
		for i := range rows.Len() {
			longest[0] = max(longest[0], rows.Weight(i)*s.SquaredNorm(rows, i))
		}
	}
	s.Comm.Allreduce(longest, collective.Max)
	return longest[0]
}

// meanSquaredGradient is the mean squared length of a row's gradient, without the penalty.
func (s estimator) meanSquaredGradient(model []float64) float64 {
	totals := s.Run(objective.Pass{Shards: s.Shards, Model: model, Visit: func(r *objective.Row) {
		s.Loss.Gradient(r.Scores, r.Label)
		r.Totals.Weight++
		r.Totals.Extra[0] += r.Weight * r.Weight * floats.Dot(r.Scores, r.Scores) * s.SquaredNorm(r.Shard, r.Index)
	}})
	s.SumOverRanks(&totals)
	return totals.Extra[0] / totals.Weight
}

// thirdDerivative uses |<x, v>|^3 <= |x| <x, v>^2.
func (s estimator) thirdDerivative() float64 {
	if s.Loss.Quadratic() || math.IsInf(s.Loss.MaxThird, 1) {
		return s.Loss.MaxThird
	}
	_, largest, _ := s.spectrum(func(dst, v []float64) {
		s.MeanProduct(dst, v, func(r *objective.Row) { floats.Scale(r.Weight*math.Sqrt(s.SquaredNorm(r.Shard, r.Index)), r.Scores) })
	}, false)
	return s.Loss.MaxThird * largest
}

// noiseAnywhere exists for the losses whose derivative is bounded.
func (s estimator) noiseAnywhere() float64 {
	if !s.Loss.BoundedSlope() {
		return math.Inf(1)
	}
	sums := []float64{0, 0}
	for _, rows := range s.Shards {
		sums[1] += float64(rows.Len())
		for i := range rows.Len() {
			sums[0] += rows.Weight(i) * rows.Weight(i) * s.SquaredNorm(rows, i)
		}
	}
	s.Comm.Allreduce(sums, collective.Sum)
	return s.Loss.MaxSquaredSlope * sums[0] / sums[1]
}
