package direction

import (
	"slices"

	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/step"
)

// sharedSteps is Local SGD on the equation of wide sparse rows. Each worker steps on its own features, weighted
// by its share of each, and the common features are solved exactly. For differential equations that is Mandel's
// balancing Neumann-Neumann method (1993) with stiffness scaling; here SGD is the local solver.
type sharedSteps struct {
	localSGD
	keeper   shareKeeper
	steppers []*step.QuadraticStepper
	// common is nil if no feature is.
	common *commonSolver
	saved  struct {
		savedShares
		savedCommon
	}
}

func newSharedSteps(e *Equation) Way {
	if e.Penalty != nil || !e.Layout.ByUse() {
		return nil
	}
	s := &sharedSteps{localSGD: localSGD{e: e}, steppers: make([]*step.QuadraticStepper, max(1, e.Engine.Threads))}
	s.keeper = shareKeeper{e: e, savedShares: &s.saved.savedShares}
	if common := e.Layout.Numbering.Common; common > 0 {
		s.common = &commonSolver{e: e, leading: e.Scores.Leading(common), savedCommon: &s.saved.savedCommon}
	}
	return s
}

func (s *sharedSteps) Observe(at Progress) {
	if at.Round == 0 { // the gradient is that of another penalty
		s.saved.Decrement = 0
	}
}

func (s *sharedSteps) State() (any, map[string]*[]float64) {
	if s.common == nil {
		return &s.saved, nil
	}
	return &s.saved, map[string]*[]float64{CommonHessianName: &s.common.hessian}
}

func (s *sharedSteps) Solve(plan Plan) Direction {
	e, n := s.e, int64(plan.Effort)
	spread.Gather(e.Layout, e.Gradient)
	if e.Engine.Loss.LogOdds && e.Scores.Outputs == 1 && e.Moved != nil {
		e.Scores.AllowForMoves(e.Moved, tuning.NextMove, e.Intercepts[0], e.InterceptSquare)
	}
	renewed := s.renewShares(n)
	shares, interceptSquares := s.keeper.shares, slices.Repeat([]float64{e.InterceptSquare}, len(e.Scores.Shards))
	cluster.ForEach(len(shares), e.Scores.Threads(), func(shard int) { interceptSquares[shard] = s.weighRows(shard) })
	found := s.average(n, s.stepSize(e.meanShare(), n), nil, func(thread, shard int) stepper {
		if s.steppers[thread] == nil {
			s.steppers[thread] = step.NewQuadratic(e.Scores.Matrix)
		}
		trace := e.traceOf(shard)
		size := s.stepSize(trace, n)
		q := step.Quadratic{
			Gradient: e.Gradient, Shrink: min(size*e.Engine.L2, step.MaxShrink), Gain: size * trace, InterceptSquare: interceptSquares[shard],
		}
		if shares != nil {
			q.Shares = &shares[shard]
		}
		s.steppers[thread].Start(q)
		return s.steppers[thread]
	})
	if s.common != nil {
		if renewed {
			s.common.hessian = nil
		}
		s.common.check()
		found.Refiner, s.common.always = s.common, s.saved.Short
	}
	return found
}

// renewShares tells the keeper how far n steps reach.
func (s *sharedSteps) renewShares(n int64) (renewed bool) {
	e := s.e
	if s.common == nil { // shorter steps do harm unless those features are solved otherwise
		return s.keeper.renew(e.Workers > 1, 0)
	}
	// On a Hessian of this trace the steps would add up to 1/l2.
	enough, trace := tuning.LongestJump*float64(n)*e.Engine.L2, e.meanShare()
	if e.Round == 0 && e.Cold && e.Engine.Loss.LogOdds {
		trace /= tuning.ColdCurvature
	}
	least := tuning.ShortReach
	if e.Workers > 1 {
		least = tuning.SharedShortReach
	}
	return s.keeper.renew(enough < least*trace, max(1e-300, enough/tuning.WantedReach))
}

// weighRows sets the rows' parts in the trace of a worker's own quadratic. It returns the square of the intercept's column there.
func (s *sharedSteps) weighRows(shard int) (interceptSquare float64) {
	e, norms := s.e, s.keeper.shares[shard].Norms
	curvature := &e.Scores.Curvatures[shard]
	if e.Engine.Intercept {
		interceptSquare = tuning.InterceptShare * tuning.InterceptShare * curvature.Mean(norms)
	}
	curvature.Weigh(e.Scores.Shards[shard], norms, float32(interceptSquare))
	return interceptSquare
}
