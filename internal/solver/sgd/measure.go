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
func (t *Table) Evaluate(model []float64) solver.Evaluation {
	t.count(t.data.Shards, 1)
	return evaluate(t.engine, t.data, model)
}

// count notes a pass that takes one row in every so many.
func (t *Table) count(shards []*rows.Shard, every int) {
	for _, shard := range shards {
		t.measured.Add(int64((shard.Len() + every - 1) / every))
	}
}

// Measured implements [Checkable].
func (t *Table) Measured() int64 { return t.measured.Swap(0) }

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
// slope. The typical jump is a mean in which rows count by g^2. It is measured
// in log-odds, or for the other losses against the residual.
func (t *Table) Sample(model []float64) (sample control.Sample, partial bool) {
	every := t.sampleEvery()
	t.count(t.data.Shards, every)
	sums := t.engine.Run(objective.Pass{Shards: t.data.Shards, Model: model, Every: every, Visit: func(r *objective.Row) {
		t.engine.AddLoss(r)
		t.Loss.Gradient(r.Scores, r.Label)
		squared := floats.Dot(r.Scores, r.Scores)
		weighted := r.Weight * squared
		noise := weighted * t.visitLength(r.Shard, r.Index)
		extra := &r.Totals.Extra
		extra[0], extra[1], extra[2] = extra[0]+weighted, extra[1]+noise, extra[2]+noise*math.Sqrt(squared)
	}})
	t.engine.SumOverRanks(&sums)
	weight, squared, noise, jump := max(sums.Weight, control.Tiny), sums.Extra[0], sums.Extra[1], sums.Extra[2]
	unitStep := 2 * (sums.Loss + control.Tiny) / noise
	if t.Loss.LogOdds {
		unitStep = (squared + control.Tiny) / jump
	}
	batch := float64(t.Batch)
	return control.Sample{Objective: sums.Loss/weight + t.engine.Penalty(model), Noise: noise / weight / batch, UnitStep: unitStep * batch}, every > 1
}

// Search implements [Checkable]. A move's length is in the units of the steps, in which the intercept has a rate of its own.
func (t *Table) Search(model []float64, search control.Search) (gain, curvature float64) {
	found := t.engine.Descend(model, search.Gain, search.Products)
	if found.Gain == 0 {
		return 0, 0
	}
	weights, intercepts := found.Move[:t.facts.Penalised], found.Move[t.facts.Penalised:]
	return found.Gain, found.Curvature / (floats.Dot(weights, weights) + floats.Dot(intercepts, intercepts)/max(t.interceptRate, control.Tiny))
}

// sampleEvery is the number of rows of which a check reads one.
func (t *Table) sampleEvery() int {
	return max(1, int(float64(t.data.Rows)/control.SampleRows(t.Tol, t.rarity, t.data.Workers)))
}

// Describe implements [Checkable]. A row of a check costs about as much as a row of a step.
func (t *Table) Describe() (data control.Data, steerable bool) {
	return control.Data{
		Rows: t.data.Rows, CheckCost: t.facts.StepCost * float64(t.data.Rows) / float64(t.sampleEvery()*t.data.Workers*t.Batch),
		LossCurvature: t.Loss.Curvature(), VisitCurvature: t.curvature, Quadratic: t.Loss.Quadratic(), BoundedSlope: t.Loss.BoundedSlope(),
	}, t.Steered
}

// LossDrift implements [Checkable]. On some of the worker's rows, it takes the
// change in the loss from the mean to the worker's model, less the linear part.
func (t *Table) LossDrift(worker int, model, mean []float64) float64 {
	const rowsInAll, fewestEach = 2048, 16
	// The rows fit in one block, so a single thread visits them in order.
	wanted := min(objective.BlockRows, max(fewestEach, rowsInAll/t.data.Workers))
	pass := objective.Pass{Shards: t.data.Shards[worker : worker+1], Every: (t.data.Shards[worker].Len() + wanted - 1) / wanted}
	var own [][]float64
	pass.Model, pass.Visit = model, func(r *objective.Row) { own = append(own, slices.Clone(r.Scores)) }
	t.engine.Run(pass)
	t.measured.Add(2 * int64(len(own)))

	visited := 0
	pass.Model, pass.Visit = mean, func(r *objective.Row) {
		from, to := r.Scores, own[visited]
		change := t.Loss.Value(to, r.Label) - t.Loss.Value(from, r.Label)
		floats.Sub(to, from)
		t.Loss.Gradient(from, r.Label)
		r.Totals.Loss += r.Weight * (change - floats.Dot(from, to))
		visited++
	}
	return t.engine.Run(pass).Loss / float64(max(1, len(own)))
}
