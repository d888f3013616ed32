package objective

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// Spec is an objective, as one rank holds it: the weighted mean of the rows'
// losses, plus L2/2 times the squared length of the weights.
type Spec struct {
	Comm collective.Comm
	// Shards are this rank's rows. The weights of all ranks' rows have the mean 1.
	Shards []*rows.Shard
	Loss   Loss
	// L1 adds so many times the sum of the weights' sizes. Only package newton minimises with it.
	L1, L2 float64
	// Anchor, too, is for package newton.
	Anchor Anchor
	// Intercept is false if the intercepts are held at zero.
	Intercept bool

	Tier    kernels.Tier
	Threads int
	// Progress, if not nil, is told the number of gradients and products after each.
	Progress func(passes int)
}

// Engine makes passes over the rows. It never forms a Hessian: for derivatives it
// holds a model a thread, and a number for each output of each row. All ranks
// call its methods together, except for [Engine.Run] and those that read no row.
type Engine struct {
	Spec
	// Size is the length of a model, whose first Penalised numbers are weights.
	Size, Penalised int

	threads []*workspace
	rows    int // of this rank
	passes  int
	// second holds the rows' second derivatives where the last gradient was taken.
	second []float64
}

// NewEngine sends no message, and allocates its buffers when they are first needed.
func NewEngine(spec Spec) *Engine {
	e := &Engine{Spec: spec, threads: make([]*workspace, max(1, spec.Threads))}
	e.Penalised = spec.Shards[0].Layout().Features * spec.Loss.Outputs()
	e.Size = e.Penalised + spec.Loss.Outputs()
	for _, shard := range spec.Shards {
		e.rows += shard.Len()
	}
	return e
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
	penalty := e.ridge(weights)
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

// MeanProduct makes a pass over all ranks' rows with the scores of v. It writes the
// mean that corresponds to [Pass.Product] to dst, projected, and returns the means of the totals.
func (e *Engine) MeanProduct(dst, v []float64, visit func(*Row)) Totals {
	return e.mean(Pass{Shards: e.Shards, Model: v, Visit: visit, Product: dst})
}

func (e *Engine) mean(p Pass) Totals {
	dst := p.Product
	totals, count := e.Run(p), Totals{Weight: float64(e.rows)}
	e.Comm.Allreduce(dst, collective.Sum)
	e.SumOverRanks(&totals, &count)
	share := 1 / count.Weight
	floats.Scale(share, dst)
	floats.Scale(share, totals.Extra[:])
	totals.Weight, totals.Loss = share*totals.Weight, share*totals.Loss
	e.Project(dst)
	e.passes++
	if e.Progress != nil {
		e.Progress(e.passes)
	}
	return totals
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

// Gradient writes the gradient at a model to dst, and moves [Engine.HessianProduct] there.
// It returns the objective, and the mean squared length of a row's gradient without the penalty.
func (e *Engine) Gradient(dst, model []float64) (value, meanSquare float64) {
	outputs := e.Loss.Outputs()
	if e.second == nil {
		e.second = make([]float64, e.rows*outputs)
	}
	means := e.MeanProduct(dst, model, func(r *Row) {
		e.AddLoss(r)
		e.Loss.Derivatives(r.Scores, e.second[r.Position*outputs:][:outputs], r.Label)
		floats.Scale(r.Weight, r.Scores)
		r.Totals.Extra[0] += floats.Dot(r.Scores, r.Scores) * e.SquaredNorm(r.Shard, r.Index)
	})
	floats.AddScaled(dst[:e.Penalised], e.L2, model[:e.Penalised])
	floats.AddScaled(dst[:len(e.Anchor.Weights)], -e.Anchor.Strength, e.Anchor.Weights)
	return means.Loss + e.Penalty(model), means.Extra[0]
}

// HessianProduct writes the Hessian times v to dst, at the model of the last gradient.
func (e *Engine) HessianProduct(dst, v []float64) {
	outputs := e.Loss.Outputs()
	e.mean(Pass{Shards: e.Shards, Model: v, Direction: true, Product: dst, Visit: func(r *Row) {
		second, mean := e.second[r.Position*outputs:][:outputs], 0.0
		if outputs > 1 {
			mean = floats.Dot(second, r.Scores)
		}
		for k := range second {
			r.Scores[k] = r.Weight * second[k] * (r.Scores[k] - mean)
		}
	}})
	floats.AddScaled(dst[:e.Penalised], e.L2, v[:e.Penalised])
}

// HessianDiagonal writes the diagonal of the Hessian to dst, at the model of the last gradient.
func (e *Engine) HessianDiagonal(dst []float64) {
	outputs := e.Loss.Outputs()
	e.Run(Pass{Shards: e.Shards, Model: make([]float64, e.Size), Product: dst, Squares: true, Visit: func(r *Row) {
		for k, second := range e.second[r.Position*outputs:][:outputs] {
			if outputs > 1 {
				second *= 1 - second
			}
			r.Scores[k] = r.Weight * second
		}
	}})
	count := Totals{Weight: float64(e.rows)}
	e.Comm.Allreduce(dst, collective.Sum)
	e.SumOverRanks(&count)
	floats.Scale(1/count.Weight, dst)
	floats.AddConst(e.L2, dst[:e.Penalised])
}
