package direction

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver/newton/tuning"
)

// accelerated is to a problem with a penalty what [conjugate] is to a smooth one, and is tried by the same
// rule. It minimises the quadratic plus the penalty by accelerated proximal gradient steps (Beck and
// Teboulle's FISTA), scaled by the Hessian's diagonal. So its products grow only with the root of the condition number.
type accelerated struct{ conjugate }

func newAccelerated(e *Equation) Way {
	if e.Penalty == nil {
		return nil
	}
	return &accelerated{conjugate{e: e}}
}

// trial is a change of the weights and the intercepts, and its product with the Hessian.
type trial struct{ change, product []float64 }

func (a *accelerated) Solve(plan Plan) Direction {
	d, _ := a.minimise(int(plan.Effort*tuning.ProximalProducts), tuning.SmallResidual)
	return d
}

// SolveAccurately is for bounds with no other penalty.
func (a *accelerated) SolveAccurately(float64) (Direction, float64) {
	return a.minimise(tuning.ProximalProducts*tuning.AccurateProducts, tuning.Accuracy*tuning.Accuracy)
}

// minimise stops once the squared residual has fallen to a share. It returns the smooth terms' decrease, or infinity if that took too long.
func (a *accelerated) minimise(products int, share float64) (d Direction, decrease float64) {
	h := a.e.newHessianOperator()
	vector := func() []float64 { return make([]float64, len(h.inverse)) }
	at, ahead, next := trial{vector(), vector()}, trial{vector(), vector()}, trial{vector(), vector()}
	step, scaled, work := vector(), vector(), vector()
	// bound is that on the scaled Hessian's eigenvalues, as far as the steps have met them.
	bound, run, first := 1.0, 0.0, 0.0
	decrease = math.Inf(1)
	for range products {
		a.proximalStep(next.change, ahead, h.inverse, bound)
		h.Multiply(next.product, next.change)
		floats.SubTo(step, next.change, ahead.change)
		for i, inverse := range h.inverse {
			scaled[i] = step[i] / max(inverse, math.SmallestNonzeroFloat64)
		}
		square, curvature := h.Dot(step, scaled), h.Dot(step, floats.SubTo(work, next.product, ahead.product))
		if curvature > bound*square {
			bound = tuning.BoundMargin * curvature / square
			continue
		}
		bound *= tuning.BoundDecay
		// The momentum starts afresh once it leads uphill (O'Donoghue and Candès).
		if run++; h.Dot(scaled, floats.SubTo(work, next.change, at.change)) < 0 {
			run = 1
		}
		momentum := (run - 1) / (run + 2)
		floats.AddScaledTo(ahead.change, next.change, momentum, work)
		floats.AddScaledTo(ahead.product, next.product, momentum, floats.SubTo(work, next.product, at.product))
		at, next = next, at
		residual := bound * bound * square
		if first = max(first, residual); !(residual > share*first) {
			clear(work[copy(work, a.e.ExactGradient):])
			decrease = -h.Dot(at.change, work) - h.Dot(at.change, at.product)/2
			break
		}
	}
	return a.e.solved(at.change[:len(a.e.Weights)]), decrease
}

// proximalStep sets the change that one step from another gives.
func (a *accelerated) proximalStep(change []float64, from trial, inverse []float64, bound float64) {
	e := a.e
	for i := range change {
		switch curvature := bound / inverse[i]; {
		case inverse[i] == 0:
		case i < len(e.Weights):
			w := e.Weights[i]
			change[i] = e.Penalty.At(i).Prox(curvature*(w+from.change[i])-e.ExactGradient[i]-from.product[i], curvature) - w
		default: // an intercept, whose gradient is 0
			change[i] = from.change[i] - from.product[i]/curvature
		}
	}
}
