package objective

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/dense"
)

// DescentVectors is how many models [Engine.Descend] holds, beside one a thread.
const DescentVectors = 5

// DescentRowBytes is what it holds for each row: the [Scores] of a loss with one output.
const DescentRowBytes = 24

// Descent is a move that lowers the objective. Its gain is therefore a lower bound
// on the distance from the optimum.
type Descent struct {
	Move []float64
	// Gain is the decrease of the objective, or 0 if none was found.
	Gain float64
	// Curvature is Move'H Move, with H the Hessian.
	Curvature float64
}

// Descend looks for a move from model that gains at least wanted. It solves Newton's
// equation roughly, by at most so many products of conjugate gradients. The Hessian's
// diagonal is the preconditioner, so that rare features and small columns show at once.
func (e *Engine) Descend(model []float64, wanted float64, products int) Descent {
	gradient, h := make([]float64, e.Size), hessian{e, make([]float64, e.Size)}
	value := e.Gradient(gradient, model)
	e.HessianDiagonal(h.diagonal)
	floats.Scale(-1, gradient)
	solver := dense.NewConjugateGradients(h, gradient)
	for range products {
		if solver.Step() == 0 {
			break
		}
	}
	move, curvature, trial := solver.X, 2*solver.Decrease, gradient

	// The quadratic model predicts a gain of curvature*length*(1 - length/2). Only the
	// objective itself can confirm that, since the Hessian changes along the move.
	const mostHalvings = 30
	for i, length := 0, 1.0; i < mostHalvings && curvature*length*(1-length/2) >= wanted; i, length = i+1, length/2 {
		if gain := value - e.Value(floats.AddScaledTo(trial, model, length, move)); gain >= wanted {
			return Descent{Move: move, Gain: gain, Curvature: curvature}
		}
	}
	return Descent{}
}

// hessian is that of an engine's last gradient, as a [dense.Operator].
type hessian struct {
	engine   *Engine
	diagonal []float64
}

func (h hessian) Multiply(dst, x []float64) { h.engine.HessianProduct(dst, x) }
func (hessian) Dot(a, b []float64) float64  { return floats.Dot(a, b) }

func (h hessian) Precondition(dst, x []float64) {
	clear(dst)
	for i, entry := range h.diagonal {
		if entry > 0 {
			dst[i] = x[i] / entry
		}
	}
	h.engine.Project(dst)
}

// Value is the objective of a model.
func (e *Engine) Value(model []float64) float64 {
	totals := e.Run(Pass{Shards: e.Shards, Model: model, Visit: e.AddLoss})
	e.SumOverRanks(&totals)
	return totals.Loss/totals.Weight + e.Penalty(model)
}
