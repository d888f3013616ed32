package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// lasso is the part of a round that an L1 penalty changes: the proof, the local steps, the
// solution with a Hessian and the search. Every rank holds the whole of w.
type lasso struct {
	// scale is the factor on the rows' slopes that gave the best dual point at the last
	// gradient, and rest the part of its gap that does not depend on w.
	scale, rest float64
	scaled      bool
	// squares holds each feature's weighted mean square, in a vector.
	squares []float64
	// meanShare is the trace of the losses' Hessian at the last gradient.
	meanShare float64
	// hessian is the upper triangle of the losses' last Hessian that was formed, or nil.
	hessian []float64
}

func (s *Solver) isLasso() bool { return s.engine.L1 > 0 }

func (s *Solver) unpenalised() bool { return s.engine.L2 == 0 && !s.isLasso() }

// excess is how far a gradient is beyond l1, with its sign.
func excess(gradient, l1 float64) float64 { return gradient - max(-l1, min(l1, gradient)) }

// lassoPoint completes the current point, whose gradient is that of the smooth part. odds is
// the mean of the rows' odds against their labels.
//
// There are two dual points, and the better counts. With an L2 penalty the rows' slopes
// are one. Scaled down until no entry of X'g exceeds l1, they are one in any case, but
// for an anchor, whose pull counts here as part of X'g and cannot be scaled with it.
func (s *Solver) lassoPoint(odds float64, interceptSlopes []float64) {
	l1, l2, at := s.engine.L1, s.engine.L2, &s.current
	var top, square float64
	for i, w := range s.weights {
		g := s.exactGradient[i]
		top = max(top, math.Abs(g-l2*w))
		if w == 0 {
			g = excess(g, l1)
		} else {
			g += math.Copysign(l1, w)
		}
		square += g * g
	}
	loss := at.Objective - at.penalty
	at.penalty = s.lassoPenalty()
	at.Objective, at.slope, at.separated = loss+at.penalty, math.Sqrt(square), false

	// No weights within reach of the optimum are larger than objective/l1, in all.
	reach, rest := s.interceptResidue(interceptSlopes)
	rest += reach * 2 * at.Objective / l1
	s.lasso.scale, s.lasso.scaled = min(1, l1/top), true
	s.lasso.rest = rest + s.engine.Loss.ScaledSlopeGap(s.lasso.scale, loss, odds)
	at.Excess = s.lasso.rest + s.penaltyGap(s.weights, true)
	if gap := rest + s.penaltyGap(s.weights, false); gap < at.Excess || s.anchor.weights != nil {
		at.Excess, s.lasso.scale, s.lasso.rest, s.lasso.scaled = gap, 1, rest, false
	}
	s.shareCurrent()
}

// shareCurrent keeps the ranks' decisions alike, since each has made its own sums.
func (s *Solver) shareCurrent() {
	figures := []float64{s.current.Objective, s.current.Excess, s.current.slope}
	s.part.share(figures)
	s.current.Objective, s.current.Excess, s.current.slope = figures[0], figures[1], figures[2]
}

func (s *Solver) lassoPenalty() float64 {
	return s.engine.L1*floats.Norm(s.weights, 1) + s.wholeRidge()
}

// penaltyGap is the penalty's part of the duality gap between some weights and the dual point of
// the last gradient, which was taken at s.weights.
func (s *Solver) penaltyGap(weights []float64, scaled bool) (gap float64) {
	l1, l2 := s.engine.L1, s.engine.L2
	if !scaled && l2 == 0 {
		return math.Inf(1)
	}
	for i, w := range weights {
		v := s.exactGradient[i] - l2*s.weights[i]
		if scaled {
			gap += l1*math.Abs(w) + w*(l2/2*w+s.lasso.scale*v)
			continue
		}
		beyond := excess(v, l1)
		gap += l1*math.Abs(w) + w*(v-beyond) + (beyond+l2*w)*(beyond+l2*w)/(2*l2)
	}
	return max(0, gap)
}

// verifyLasso first makes the zeros exact. Averaging and the search leave tiny weights where
// a proximal step on that weight alone would leave none. The dual point serves any weights.
func (s *Solver) verifyLasso() {
	at, curvature := &s.current, s.diagonal()
	keptLoss, cleaned := at.Objective-at.penalty, s.scores.Scratch()
	for i, w := range s.weights {
		cleaned[i] = w
		if w != 0 && math.Abs(curvature(i)*w-s.exactGradient[i]) <= s.engine.L1 {
			cleaned[i] = 0
		}
	}
	s.part.agree(cleaned)
	gap := s.penaltyGap(cleaned, s.lasso.scaled)
	copy(s.weights, cleaned)
	loss, beyondTangent := s.scores.Refresh(cleaned, s.Intercepts)
	sums := []float64{loss, beyondTangent}
	s.engine.Comm.Allreduce(sums, collective.Sum)
	floats.Scale(1/s.facts.rows, sums)
	at.penalty = s.lassoPenalty()
	at.Objective = sums[0] + at.penalty
	at.Excess = max(0, s.lasso.rest+gap+max(0, sums[1])+(1-s.lasso.scale)*(sums[0]-keptLoss-sums[1]))
	s.shareCurrent()
}

// diagonal returns an estimate of the Hessian's diagonal at the last gradient, by a weight's place
// in the vector. Without a Hessian, every row counts as having the mean curvature.
func (s *Solver) diagonal() func(index int) float64 {
	m := s.scores.Matrix
	if s.lasso.hessian != nil {
		diagonal := make([]float64, m.Len)
		eachWeight(m, func(unknown, index int) { diagonal[index] = s.lasso.hessian[unknown*(hessianSize(m)+1)] })
		return func(index int) float64 { return diagonal[index] + s.engine.L2 }
	}
	curvature := s.meanCurvature()
	return func(index int) float64 { return curvature*s.lasso.squares[index] + s.engine.L2 }
}

// meanCurvature is that of the rows, each counted by its squared length.
func (s *Solver) meanCurvature() float64 {
	if s.lasso.squares == nil {
		s.lasso.squares = floats.ScaleTo(make([]float64, s.scores.Len), 1/s.facts.rows, s.part.sum(s.scores.ColumnSquares(), false))
		s.Passes++
	}
	s.lasso.meanShare = s.meanShare()
	return s.lasso.meanShare * inverseOrZero(floats.Sum(s.lasso.squares)/float64(s.scores.Outputs)+s.facts.interceptSquare)
}
