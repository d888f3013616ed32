package direction

import (
	"cmp"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/dense"
)

// exact factors the Hessian of a narrow, smooth objective.
type exact struct {
	withHessian
	// factor is that of the last Hessian that was formed, with a ridge of l2.
	factor *dense.Cholesky
	l2     float64
}

func newExact(e *Equation) Way {
	if !e.FitsHessian() || e.Penalty != nil {
		return nil
	}
	return &exact{withHessian: newWithHessian(e)}
}

func (x *exact) Solve(plan Plan) Direction { return x.e.solved(x.solve(plan)) }

func (x *exact) SolveAccurately(float64) (Direction, float64) {
	d := x.Solve(Plan{Effort: x.e.Rows})
	decrease := []float64{-floats.Dot(d.Own, x.e.ExactGradient) / 2}
	x.e.Layout.Share(decrease)
	if step, hidden := x.solveHidden(); hidden > decrease[0] {
		return x.e.solved(x.asWeights(step)), decrease[0] + hidden
	}
	return d, decrease[0]
}

func (x *exact) solve(plan Plan) []float64 {
	e := x.e
	formed := x.form(plan)
	defer e.timeUnshared(time.Now())
	if formed || x.factor == nil || x.l2 != e.Engine.L2 {
		x.factor, x.l2 = cmp.Or(x.factor, new(dense.Cholesky)), e.Engine.L2
		factorWithRidge(x.factor, e.Scores.Matrix, e.hessian, x.l2)
	}
	unknowns := x.descent()
	x.factor.Solve(unknowns)
	return x.asWeights(unknowns)
}

// descent is the negative gradient, by unknown.
func (x *exact) descent() []float64 {
	unknowns := make([]float64, x.e.Scores.Unknowns())
	eachWeight(x.e.Scores.Matrix, func(unknown, index int) { unknowns[unknown] = -x.e.ExactGradient[index] })
	return unknowns
}

func (x *exact) asWeights(unknowns []float64) []float64 {
	weights := make([]float64, x.e.Scores.Len)
	eachWeight(x.e.Scores.Matrix, func(unknown, index int) { weights[index] = unknowns[unknown] })
	return weights
}
