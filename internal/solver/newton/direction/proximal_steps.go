package direction

import (
	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
	"localsgd/kernels/step"
)

// proximalSteps is Local SGD on the quadratic plus the penalty, with a proximal step after each step.
//
// Without a ridge, a rare feature's direction is as flat as the feature is rare. But these steps
// can have a size for each feature, so each gets at least enough to go its whole way.
type proximalSteps struct {
	localSGD
	steppers []*step.ProximalStepper
}

func newProximalSteps(e *Equation) Way {
	if e.Penalty == nil {
		return nil
	}
	return &proximalSteps{localSGD{e: e}, make([]*step.ProximalStepper, max(1, e.Engine.Threads))}
}

func (p *proximalSteps) Solve(plan Plan) Direction {
	e, m, l2, kinks := p.e, p.e.Scores.Matrix, p.e.Engine.L2, p.e.Penalty.Kinks()
	curvature, share := e.meanCurvature()
	// The steps see each weight's nearest kink. The search minds the others.
	set := step.NewWorkingSet(m, e.Weights, e.ExactGradient, func(w float64) (at, below, above float64) {
		at = penalty.NearestKink(kinks, w)
		below, above = e.Penalty.Slopes(at)
		return at, below, above
	})
	features, trace := set.Features(), curvature*e.InterceptSquare
	diagonal := func(feature uint32) float64 { return curvature * e.squares[m.Index(int(feature), 0)] }
	for _, feature := range features {
		trace += diagonal(feature)
	}
	size := max(1e-300, dense.Finite(tuning.CommonJump*dense.InverseOrZero(trace+l2)))
	rare := min(tuning.RareReach/plan.Effort, tuning.RareJump/float64(len(features)+1))
	for member, feature := range features {
		set.SetStep(member, max(size, rare*dense.InverseOrZero(diagonal(feature)+l2)))
	}
	set.L2 = l2
	if e.Engine.Intercept {
		set.InterceptStep = max(size*e.InterceptSquare, rare*dense.InverseOrZero(curvature))
	}
	return p.average(int64(plan.Effort), size, func(thread, shard int) stepper {
		if p.steppers[thread] == nil {
			p.steppers[thread] = step.NewProximal(m)
		}
		p.steppers[thread].Start(set, step.Quadratic{Gain: p.gainOf(shard, share), InterceptSquare: e.InterceptSquare})
		return p.steppers[thread]
	})
}
