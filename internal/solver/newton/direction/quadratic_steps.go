package direction

import (
	"localsgd/internal/solver/newton/spread"
	"localsgd/kernels/step"
)

// quadraticSteps is Local SGD on a smooth objective's equation.
type quadraticSteps struct {
	localSGD
	// steppers has one for each thread, made when it is first needed.
	steppers []*step.QuadraticStepper
}

func newQuadraticSteps(e *Equation) Way {
	if e.Penalty != nil || e.Layout.ByUse() {
		return nil
	}
	return &quadraticSteps{localSGD{e: e}, make([]*step.QuadraticStepper, max(1, e.Engine.Threads))}
}

func (q *quadraticSteps) Solve(plan Plan) Direction {
	e, n := q.e, int64(plan.Effort)
	spread.Gather(e.Layout, e.Gradient)
	share := e.meanShare()
	size := q.stepSize(share, n)
	return q.average(n, size, q.workerWeights(), func(thread, shard int) stepper {
		if q.steppers[thread] == nil {
			q.steppers[thread] = step.NewQuadratic(e.Scores.Matrix)
		}
		q.steppers[thread].Start(step.Quadratic{
			Gradient: e.Gradient, Shrink: min(size*e.Engine.L2, step.MaxShrink), Gain: q.gainOf(shard, size*share),
			InterceptSquare: e.InterceptSquare,
		})
		return q.steppers[thread]
	})
}
