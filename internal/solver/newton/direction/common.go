package direction

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// commonSolver is the [Refiner] of wide sparse rows. It solves exactly for the common features and the
// intercepts, by their Hessian A. They make the most curved directions, in which the workers' steps are
// noisy, and many of the flattest, which no worker's rows show alone.
type commonSolver struct {
	e       *Equation
	leading matrix.Leading
	// hessian is the losses' part of A, or nil until it is next needed. Rank 0, which owns these features,
	// has its factor with a ridge of l2, once it is factored.
	hessian  []float64
	factor   dense.Cholesky
	factored bool
	l2       float64
	// always is set where the local steps alone would need many rounds.
	always bool
	*savedCommon
}

type savedCommon struct {
	// Decrement is G' inverse(A) G for the gradient that the last round's [commonSolver.Finish] was to remove, or 0.
	Decrement float64 `json:"common_decrement"`
}

// CommonHessianName is that of the common features' Hessian in a checkpoint.
const CommonHessianName = "common-hessian"

// form sums A at the last gradient, over a sample of the rows.
func (c *commonSolver) form() {
	e, shape := c.e, c.leading.Shape()
	size := shape.Unknowns()
	rows := min(e.Rows, float64(size*min(tuning.CommonSample, tuning.FirstCommonSample<<min(e.Round, 8))))
	c.factored = false
	c.hessian = e.sumHessian(shape, rows, max(1, min(e.Scores.Threads(), tuning.HessianCopies/(size*size))))
	e.Passes += rows / e.Rows
}

// check drops an A that has left too much of the gradient which it was to remove.
func (c *commonSolver) check() {
	e, before := c.e, c.Decrement
	if c.Decrement = 0; before == 0 || c.hessian == nil {
		return
	}
	left := []float64{0}
	if n := c.leading.Shape().Len; e.Engine.Comm.Rank() == 0 {
		gradient := make([]float64, n+e.Outputs)
		simd.Convert(gradient[:n], e.Gradient[:n])
		left[0] = e.GradNorm * e.GradNorm * c.solve(make([]float64, n), gradient)
	}
	if e.Layout.Share(left); !(left[0] < tuning.CommonLeft*before) {
		c.hessian = nil
	}
}

// Correct changes a direction d on the common features, so that H d is 0 on them. That removes what the
// workers disagree on, so a single worker does without.
func (c *commonSolver) Correct(d Move) {
	if c.always && c.e.Workers > 1 {
		product := c.e.Scores.LeadingProduct(c.leading, d.Scores)
		c.subtract(d, product, false, func(room []float64) []float64 {
			simd.Convert(room, d.Weights[:len(room)])
			return room
		})
	}
}

// Finishes is true in every round, or else once the end is near.
func (c *commonSolver) Finishes(decrease, wanted float64) bool {
	return c.always || decrease <= tuning.NearTheEnd*wanted
}

// Finish is Newton's direction on the common features alone. Their gradient would otherwise
// be most of the duality gap, long after it had ceased to matter to the objective.
func (c *commonSolver) Finish(last Move) {
	clear(last.Weights)
	clear(last.Scores)
	c.Decrement = c.subtract(last, c.e.Scores.LeadingGradient(c.leading, c.e.Intercepts), true, func(room []float64) []float64 {
		return c.e.FromCentre(0, len(room), room)
	})
}

// subtract takes inverse(A) v from a move, and returns v' inverse(A) v. The vector v is the mean of sums over
// the rows, plus the ridge times some weights. With rescale, the largest change is made 1.
func (c *commonSolver) subtract(m Move, sums []float64, rescale bool, weights func(room []float64) []float64) float64 {
	e, n := c.e, c.leading.Shape().Len
	if c.hessian == nil {
		c.form()
	}
	e.Engine.Comm.Allreduce(sums, collective.Sum)
	message := make([]float64, n+1)
	change := message[:n]
	if e.Engine.Comm.Rank() == 0 {
		floats.Scale(1/e.Rows, sums)
		floats.AddScaled(sums[:n], e.Engine.L2, weights(change))
		if message[n] = dense.Finite(c.solve(change, sums)); rescale {
			floats.Scale(dense.InverseOrZero(floats.Norm(change, math.Inf(1))), change)
		}
		for i := range change { // the scores must follow the weights as they are rounded
			before := float64(m.Weights[i])
			m.Weights[i] = float32(before - change[i])
			change[i] = float64(m.Weights[i]) - before
		}
	}
	e.Layout.Share(message)
	e.Scores.AddLeading(c.leading, m.Scores, change)
	e.Passes += 2 * e.LeadingShare
	return message[n]
}

// solve multiplies a vector, followed by the intercepts' part, with the inverse of A. It gives the weights'
// part, and returns the product of the whole with the vector.
func (c *commonSolver) solve(solution, right []float64) float64 {
	e, shape := c.e, c.leading.Shape()
	defer e.timeUnshared(time.Now())
	size := shape.Unknowns()
	if !c.factored || c.l2 != e.Engine.L2 {
		c.factored, c.l2 = true, e.Engine.L2
		factorWithRidge(&c.factor, shape, c.hessian, c.l2)
	}
	unknowns := make([]float64, size)
	clear(solution)
	eachWeight(shape, func(unknown, index int) { unknowns[unknown] = right[index] })
	for output := 0; e.Engine.Intercept && output < shape.Outputs; output++ {
		unknowns[(output+1)*(shape.Features+1)-1] = right[shape.Len+output]
	}
	given := slices.Clone(unknowns)
	c.factor.Solve(unknowns)
	eachWeight(shape, func(unknown, index int) { solution[index] = unknowns[unknown] })
	return floats.Dot(given, unknowns)
}
