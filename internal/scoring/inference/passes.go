package inference

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// threadNumbers bounds the threads' copies of a matrix together.
const threadNumbers = 1 << 24

// passes finds means over all ranks' rows. A matrix is given by its upper triangle, and leaves out the penalty.
type passes struct {
	engine *objective.Engine
	count  int
	// rows counts those of all ranks, and weighedRows those of them that weigh anything.
	rows, weighedRows float64
	// factors holds what each of this rank's rows is to be multiplied by.
	factors []float64
}

func newPasses(spec objective.Spec) *passes {
	p := &passes{engine: objective.NewEngine(spec)}
	counts := make([]float64, 2)
	for _, shard := range spec.Shards {
		for i := range shard.Len() {
			p.factors = append(p.factors, shard.Weight(i))
		}
	}
	counts[0], counts[1] = float64(len(p.factors)), float64(floats.Count(func(w float64) bool { return w > 0 }, p.factors))
	spec.Comm.Allreduce(counts, collective.Sum)
	p.rows, p.weighedRows = counts[0], counts[1]
	return p
}

func (p *passes) visit(model []float64, visit func(*objective.Row)) objective.Totals {
	p.count++
	return p.engine.Run(objective.Pass{Shards: p.engine.Shards, Model: model, Visit: visit})
}

// gradient includes the penalty.
func (p *passes) gradient(model []float64) (gradient []float64, value float64) {
	p.count++
	gradient = make([]float64, len(model))
	return gradient, p.engine.Gradient(gradient, model)
}

// gram is the weighted mean of xx', for one output. It must be the first matrix.
func (p *passes) gram() []float64 { return p.outerProducts(nil) }

func (p *passes) hessian(model []float64) []float64 {
	loss, outputs := &p.engine.Loss, p.engine.Loss.Outputs()
	if outputs == 1 {
		return p.weighted(model, func(r *objective.Row) float64 {
			_, curvature := derivatives(loss, r.Scores[0], r.Label)
			return r.Weight * curvature
		})
	}
	probabilities := make([]float32, len(p.factors)*outputs)
	p.visit(model, func(r *objective.Row) {
		p.factors[r.Position] = r.Weight
		// With the likeliest class for the label, adding the 1 back loses no small probability.
		top := floats.MaxIdx(r.Scores)
		loss.Gradient(r.Scores, float64(top))
		r.Scores[top]++
		simd.Convert(probabilities[r.Position*outputs:], r.Scores)
	})
	return p.outerProducts(probabilities)
}

// information is the Hessian that a regression would have if each label were its prediction.
func (p *passes) information(model []float64) []float64 {
	return p.weighted(model, func(r *objective.Row) float64 { return r.Weight * p.expectedCurvature(r.Scores[0]) })
}

func (p *passes) expectedCurvature(score float64) float64 {
	_, curvature := derivatives(&p.engine.Loss, score, p.engine.Loss.Link.Mean(score))
	return curvature
}

// gradientSquares is the mean outer product of the rows' weighted gradients.
func (p *passes) gradientSquares(model []float64) []float64 {
	return p.weighted(model, func(r *objective.Row) float64 {
		slope, _ := derivatives(&p.engine.Loss, r.Scores[0], r.Label)
		return r.Weight * slope * r.Weight * slope
	})
}

// pearson is the weighted mean of a regression's squared residuals, each over its variance function.
func (p *passes) pearson(model []float64) float64 {
	totals := p.visit(model, func(r *objective.Row) {
		if slope, _ := derivatives(&p.engine.Loss, r.Scores[0], r.Label); slope != 0 && r.Weight > 0 {
			r.Totals.Extra[0] += r.Weight * slope * slope / p.expectedCurvature(r.Scores[0])
		}
	})
	p.engine.SumOverRanks(&totals)
	return totals.Extra[0] / p.rows
}

// curvedRows counts those whose loss has a second derivative above 0.
func (p *passes) curvedRows(model []float64) float64 {
	totals := p.visit(model, func(r *objective.Row) {
		if _, curvature := derivatives(&p.engine.Loss, r.Scores[0], r.Label); r.Weight*curvature > 0 {
			r.Totals.Extra[0]++
		}
	})
	p.engine.SumOverRanks(&totals)
	return totals.Extra[0]
}

func derivatives(loss *loss.Loss, score, label float64) (slope, curvature float64) {
	return loss.Slope(score, label), loss.Curvature(score, label)
}

func (p *passes) weighted(model []float64, factor func(*objective.Row) float64) []float64 {
	p.visit(model, func(r *objective.Row) { p.factors[r.Position] = factor(r) })
	return p.outerProducts(nil)
}

// outerProducts is the mean of the factors times xx', and times softmax's curvature if there are probabilities.
func (p *passes) outerProducts(probabilities []float32) []float64 {
	const rowsWorthAThread = 1024
	p.count++
	e, outputs, classes := p.engine, 1, 0
	if probabilities != nil {
		outputs, classes = e.Loss.Outputs(), e.Loss.Outputs()
	}
	m := matrix.New(e.Shards[0].Layout(), outputs, e.Tier)
	size := (m.Features + 1) * outputs
	threads := max(1, min(e.Threads, threadNumbers/(size*size), len(p.factors)/rowsWorthAThread))
	sums := objective.SumHessians(e.Comm, m, threads, func(hessian *matrix.Hessian, thread int) {
		before := 0
		for _, shard := range e.Shards {
			first, end := cluster.Share(shard.Len(), thread, threads)
			for row := first; row < end; row++ {
				if factor := p.factors[before+row]; factor > 0 {
					hessian.AddRow(shard, row, factor, probabilities[(before+row)*classes:][:classes])
				}
			}
			before += shard.Len()
		}
	})
	floats.Scale(1/p.rows, sums)
	return sums
}
