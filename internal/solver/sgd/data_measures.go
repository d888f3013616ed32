package sgd

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/load"
	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
	"localsgd/kernels/rows"
)

// Evaluate implements [Problem].
func (p *DataProblem) Evaluate(model []float64) solver.Evaluation {
	p.count(p.data.Shards, 1)
	return evaluate(p.engine, p.data, model)
}

// count notes a pass that takes one row in every so many.
func (p *DataProblem) count(shards []*rows.Shard, every int) {
	for _, shard := range shards {
		p.measured.Add(int64((shard.Len() + every - 1) / every))
	}
}

// Measured implements [Checkable].
func (p *DataProblem) Measured() int64 { return p.measured.Swap(0) }

// evaluate measures a model on all ranks' training and test rows, with one message.
func evaluate(engine *objective.Engine, data *load.Data, model []float64) solver.Evaluation {
	var test objective.Totals
	if data.Test != nil {
		test = solver.TestTotals(engine, data.Test, model)
	}
	train := engine.Run(objective.Pass{Shards: data.Shards, Model: model, Visit: engine.AddLoss})
	engine.SumOverRanks(&train, &test)
	return solver.Evaluation{Objective: train.Loss/train.Weight + engine.Penalty(model), Test: solver.TestScores(engine.Loss.Task, test)}
}

// Sample implements [Checkable].
//
// A step changes the score of its own row by step*|g|*|x|^2, with g the loss's
// derivative. The typical jump is a mean in which rows count by g^2. It is measured
// in log-odds, or for the other losses against the residual.
func (p *DataProblem) Sample(model []float64) (sample control.Sample, partial bool) {
	every, shards := p.sampleEvery(), p.data.Shards
	// Shared rows are dealt out by the number of ranks, which must not change the sample.
	everywhere := p.Shared != nil && every > 1
	if everywhere {
		shards = []*rows.Shard{p.Shared}
	}
	p.count(shards, every)
	sums := p.engine.Run(objective.Pass{Shards: shards, Model: model, Every: every, Visit: func(r *objective.Row) {
		p.engine.AddLoss(r)
		p.Loss.Gradient(r.Scores, r.Label)
		squared := floats.Dot(r.Scores, r.Scores)
		weighted := r.Weight * squared
		noise := weighted * p.visitLength(r.Shard, r.Index)
		extra := &r.Totals.Extra
		extra[0], extra[1], extra[2] = extra[0]+weighted, extra[1]+noise, extra[2]+noise*math.Sqrt(squared)
	}})
	if !everywhere {
		p.engine.SumOverRanks(&sums)
	}
	weight, squared, noise, jump := max(sums.Weight, control.Tiny), sums.Extra[0], sums.Extra[1], sums.Extra[2]
	unitStep := 2 * (sums.Loss + control.Tiny) / noise
	if p.Loss.LogOdds {
		unitStep = (squared + control.Tiny) / jump
	}
	batch := float64(p.Batch)
	return control.Sample{
		Objective: sums.Loss/weight + p.engine.Penalty(model), Noise: noise / weight / batch, UnitStep: unitStep * batch,
	}, every > 1
}

// Search implements [Checkable]. A move's length is in the units of the steps, in which the intercept has a rate of its own.
func (p *DataProblem) Search(model []float64, search control.Search) (gain, curvature float64) {
	found := p.engine.Descend(model, search.Gain, search.Products)
	if found.Gain == 0 {
		return 0, 0
	}
	weights, intercepts := found.Move[:p.facts.Penalised], found.Move[p.facts.Penalised:]
	squaredLength := floats.Dot(weights, weights) + floats.Dot(intercepts, intercepts)/max(p.interceptRate, control.Tiny)
	return found.Gain, found.Curvature / squaredLength
}

// sampleEvery is the number of rows of which a check reads one.
func (p *DataProblem) sampleEvery() int {
	return max(1, int(float64(p.data.Rows)/control.SampleRows(p.Tol, p.rarity, p.facts.Workers)))
}

// Describe implements [Checkable]. A row of a check costs about as much as a row of a step.
func (p *DataProblem) Describe() (data control.Data, steerable bool) {
	return control.Data{
		Rows: p.data.Rows, CheckCost: p.facts.StepCost * float64(p.data.Rows) / float64(p.sampleEvery()*p.facts.Workers*p.Batch),
		LossCurvature: p.Loss.MaxCurvature, VisitCurvature: p.curvature, Quadratic: p.Loss.Quadratic(), BoundedSlope: p.Loss.BoundedSlope(),
	}, p.Steered
}

// LossDrift implements [Checkable]. On some of the worker's rows, it takes the
// change in the loss from the mean to the worker's model, less the linear part.
func (p *DataProblem) LossDrift(worker int, model, mean []float64) float64 {
	const rowsInAll, fewestEach = 2048, 16
	// The rows fit in one block, so a single thread visits them in order.
	wanted := min(objective.BlockRows, max(fewestEach, rowsInAll/p.facts.Workers))
	shard := p.Shared
	if shard == nil {
		shard = p.data.Shards[worker]
	}
	pass := objective.Pass{Shards: []*rows.Shard{shard}, Every: (shard.Len() + wanted - 1) / wanted}
	var own [][]float64
	pass.Model, pass.Visit = model, func(r *objective.Row) { own = append(own, slices.Clone(r.Scores)) }
	p.engine.Run(pass)
	p.measured.Add(2 * int64(len(own)))

	visited := 0
	pass.Model, pass.Visit = mean, func(r *objective.Row) {
		from, to := r.Scores, own[visited]
		change := p.Loss.Value(to, r.Label) - p.Loss.Value(from, r.Label)
		floats.Sub(to, from)
		p.Loss.Gradient(from, r.Label)
		r.Totals.Loss += r.Weight * (change - floats.Dot(from, to))
		visited++
	}
	return p.engine.Run(pass).Loss / float64(max(1, len(own)))
}
