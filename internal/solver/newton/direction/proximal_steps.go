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
	keeper  shareKeeper
	threads []proximalThread
}

type proximalThread struct {
	stepper *step.ProximalStepper
	// set is the working set of the thread's present worker, if the workers have shares.
	set step.WorkingSet
}

func newProximalSteps(e *Equation) Way {
	if e.Penalty == nil {
		return nil
	}
	return &proximalSteps{localSGD{e: e}, shareKeeper{e: e, savedShares: &savedShares{}}, make([]proximalThread, max(1, e.Engine.Threads))}
}

func (p *proximalSteps) State() (any, map[string]*[]float64) { return p.keeper.savedShares, nil }

// Solve cuts the direction off at the bounds, since the steps see only one kink of each weight.
func (p *proximalSteps) Solve(plan Plan) Direction {
	e, d := p.e, p.steps(plan)
	for i := 0; i < len(d.Own) && e.Penalty.HasBounds(); i++ {
		to := e.Weights[i] + d.Scale*d.Own[i]
		if within := e.Penalty.At(i).Nearest(to); within != to {
			d.Own[i] = (within - e.Weights[i]) / d.Scale
		}
	}
	return d
}

func (p *proximalSteps) steps(plan Plan) Direction {
	e := p.e
	curvature, share := e.meanCurvature()
	all := p.workingSet()
	size := p.setSteps(all, curvature, plan.Effort)
	start := func(thread int, set *step.WorkingSet, gain float64) stepper {
		t := &p.threads[thread]
		if t.stepper == nil {
			t.stepper = step.NewProximal(e.Scores.Matrix)
		}
		t.stepper.Start(set, step.Quadratic{Gain: gain, InterceptSquare: e.InterceptSquare})
		return t.stepper
	}
	if !e.Layout.ByUse() || e.Workers == 1 {
		return p.average(int64(plan.Effort), size, p.workerWeights(), func(thread, shard int) stepper {
			return start(thread, all, p.gainOf(shard, share))
		})
	}
	p.keeper.renew(true, 0)
	return p.average(int64(plan.Effort), size, nil, func(thread, shard int) stepper {
		own := &p.threads[thread].set
		own.Restrict(all, &p.keeper.shares[shard])
		p.setSteps(own, curvature, plan.Effort)
		return start(thread, own, e.traceOf(shard))
	})
}

// workingSet shows the steps each weight's nearest kink. The search minds the others.
func (p *proximalSteps) workingSet() *step.WorkingSet {
	e := p.e
	const steep = 1e30 // stands for a bound, since a step of no length times an infinite slope is not a number
	whole := e.Penalty.For(e.WholeBounds)
	return step.NewWorkingSet(e.Scores.Matrix, e.Layout.Whole(e.Weights), e.Layout.Whole(e.ExactGradient),
		func(i int, w float64) (at, below, above float64) {
			at = penalty.NearestKink(whole.At(i).Kinks(), w)
			below, above = whole.At(i).Slopes(at)
			return at, max(-steep, below), min(steep, above)
		})
}

// setSteps gives the members their sizes for n steps, and returns the least.
func (p *proximalSteps) setSteps(set *step.WorkingSet, curvature, n float64) float64 {
	e := p.e
	features, trace, l2 := set.Features(), curvature*e.InterceptSquare, e.Engine.L2
	diagonal := func(feature uint32) float64 { return curvature * e.squares[e.Scores.Index(int(feature), 0)] }
	for _, feature := range features {
		trace += diagonal(feature)
	}
	size := max(1e-300, dense.Finite(tuning.CommonJump*dense.InverseOrZero(trace+l2)))
	rare := min(tuning.RareReach/n, tuning.RareJump/float64(len(features)+1))
	for member, feature := range features {
		set.SetStep(member, max(size, rare*dense.InverseOrZero(diagonal(feature)+l2)))
	}
	set.L2 = l2
	if e.Engine.Intercept {
		set.InterceptStep = max(size*e.InterceptSquare, rare*dense.InverseOrZero(curvature))
	}
	return size
}
