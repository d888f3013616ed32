// Package objective defines what training minimises, and makes the passes over the rows that give its value and derivatives.
package objective

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
)

// Spec is an objective, as one rank holds it: the weighted mean of the rows'
// losses, plus L2/2 times the squared length of the weights.
type Spec struct {
	Comm collective.Comm
	// Shards are this rank's rows. The weights of all ranks' rows have the mean 1.
	Shards []*rows.Shard
	Loss   loss.Loss
	// L1 adds so many times the sum of the weights' sizes. Only package newton minimises with it.
	L1, L2 float64
	// Anchor and Bounds, too, are for package newton. Every rank has all bounds, in the order of their features. They need one output.
	Anchor Anchor
	Bounds []penalty.Bound
	// Intercept is false if the intercepts are held at zero.
	Intercept bool

	Tier    kernels.Tier
	Threads int
	// Progress, if not nil, is told the number of gradients and products after each.
	Progress func(passes int)
}

// Engine makes passes over the rows, all through package matrix. It takes and gives models as package step lays
// them out; [Scores] is the level below, for a solver that keeps vectors of its own. All ranks
// call its methods together, except for [Engine.Run] and those that read no row.
type Engine struct {
	Spec
	// Size is the length of a model, whose first Penalised numbers are weights.
	Size, Penalised int

	matrix   *matrix.Matrix
	visitors []visitor
	// weights is a model as a vector, and sums holds a vector for each thread that has needed one.
	weights []float64
	sums    [][]float64
	// scores are those of the last gradient.
	scores *Scores
	rows   int // of this rank
	passes int
}

// NewEngine sends no message, and allocates its buffers when they are first needed.
func NewEngine(spec Spec) *Engine {
	m := matrix.New(spec.Shards[0].Layout(), spec.Loss.Outputs(), spec.Tier)
	e := &Engine{Spec: spec, matrix: m, visitors: make([]visitor, max(1, spec.Threads))}
	e.Size, e.Penalised = (m.Features+1)*m.Outputs, m.Features*m.Outputs
	for _, shard := range spec.Shards {
		e.rows += shard.Len()
	}
	return e
}

// weightsOf returns a model's weights as a vector, which is valid until the next call.
func (e *Engine) weightsOf(model []float64) []float64 {
	if e.matrix.ReadsModels() {
		return model
	}
	if e.weights == nil {
		e.weights = pages.Make[float64](e.matrix.Len)
	}
	matrix.FromModel(e.matrix, e.weights, model)
	return e.weights
}

// accumulate lets each of the threads add to a vector of zeros, and returns their sum, which is valid until the next call.
func (e *Engine) accumulate(threads int, add func(thread int, vector []float64)) []float64 {
	e.makeSums(threads)
	cluster.OnThreads(threads, func(thread int) {
		clear(e.sums[thread])
		add(thread, e.sums[thread])
	})
	total := e.sums[0]
	if threads > 1 {
		e.matrix.OverVector(len(total), threads, func(_, first, end int) {
			for _, part := range e.sums[1:threads] {
				floats.Add(total[first:end], part[first:end])
			}
		})
	}
	return total
}

func (e *Engine) makeSums(threads int) {
	for len(e.sums) < threads {
		e.sums = append(e.sums, pages.Make[float64](e.matrix.Len))
	}
}

// AddLoss is the visit that adds a row's weight and its weighted loss to the totals.
func (e *Engine) AddLoss(r *Row) {
	r.Totals.Weight += r.Weight
	r.Totals.Loss += r.Weight * e.Loss.Value(r.Scores, r.Label)
}

// SumOverRanks replaces each of the totals by its sum over the ranks, in one message.
func (e *Engine) SumOverRanks(totals ...*Totals) {
	var sums []float64
	for _, t := range totals {
		sums = append(append(sums, t.Weight, t.Loss), t.Extra[:]...)
	}
	e.Comm.Allreduce(sums, collective.Sum)
	for _, t := range totals {
		t.Weight, t.Loss = sums[0], sums[1]
		sums = sums[2+copy(t.Extra[:], sums[2:]):]
	}
}

// Penalty is the part of the objective that reads no row.
func (e *Engine) Penalty(model []float64) float64 {
	weights := model[:e.Penalised]
	penalty := e.L2 / 2 * floats.Dot(weights, weights)
	if e.L1 > 0 {
		penalty += e.L1 * floats.Norm(weights, 1)
	}
	return penalty
}

// SquaredNorm is a row's squared length, with the intercept's 1.
func (e *Engine) SquaredNorm(shard *rows.Shard, row int) float64 {
	if e.Intercept {
		return shard.SquaredNorm(row) + 1
	}
	return shard.SquaredNorm(row)
}

// MeanProduct makes a pass over all ranks' rows with the scores of v, and writes the mean
// that corresponds to [Pass.Product] to dst, projected.
func (e *Engine) MeanProduct(dst, v []float64, visit func(*Row)) {
	e.Run(Pass{Shards: e.Shards, Model: v, Visit: visit, Product: dst})
	e.average(dst, 0)
	e.Project(dst)
}

// average turns this rank's sums, a model's worth and one more, into means over all ranks' rows.
func (e *Engine) average(dst []float64, sum float64) (mean float64) {
	totals := []float64{sum, float64(e.rows)}
	e.Comm.Allreduce(dst, collective.Sum)
	e.Comm.Allreduce(totals, collective.Sum)
	floats.Scale(1/totals[1], dst)
	e.passes++
	if e.Progress != nil {
		e.Progress(e.passes)
	}
	return totals[0] / totals[1]
}

func (e *Engine) toModel(dst, weights, intercepts []float64) {
	matrix.ToModel(e.matrix, dst, weights)
	copy(dst[e.Penalised:], intercepts)
}

// Project removes the directions in which no gradient ever points: an intercept
// that is held at zero, and a shift of all softmax scores alike.
func (e *Engine) Project(v []float64) {
	if !e.Intercept {
		clear(v[e.Penalised:])
	}
	if outputs := e.Loss.Outputs(); outputs > 1 {
		for classes := range slices.Chunk(v, outputs) {
			floats.AddConst(-floats.Sum(classes)/float64(outputs), classes)
		}
	}
}

// Gradient writes the gradient at a model to dst, moves [Engine.HessianProduct] there, and returns the objective.
func (e *Engine) Gradient(dst, model []float64) (value float64) {
	if e.scores == nil {
		e.scores = e.NewScores()
		e.scores.exact = true
	}
	e.scores.set(e.weightsOf(model))
	onWeights, sums := e.scores.Gradient(model[e.Penalised:], 0)
	e.toModel(dst, onWeights, sums.Intercepts)
	value = e.average(dst, sums.Loss) + e.Penalty(model)
	e.Project(dst)
	floats.AddScaled(dst[:e.Penalised], e.L2, model[:e.Penalised])
	return value
}

// HessianProduct writes the Hessian times v to dst, at the model of the last gradient.
func (e *Engine) HessianProduct(dst, v []float64) {
	onWeights, onIntercepts := e.scores.HessianProduct(e.weightsOf(v), v[e.Penalised:])
	e.toModel(dst, onWeights, onIntercepts)
	e.average(dst, 0)
	e.Project(dst)
	floats.AddScaled(dst[:e.Penalised], e.L2, v[:e.Penalised])
}

// HessianDiagonal writes the diagonal of the same Hessian to dst.
func (e *Engine) HessianDiagonal(dst []float64) {
	onWeights, onIntercepts := e.scores.HessianDiagonal()
	e.toModel(dst, onWeights, onIntercepts)
	e.average(dst, 0)
	floats.AddConst(e.L2, dst[:e.Penalised])
}
