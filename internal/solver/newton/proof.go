package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// Point is what is known of the model.
type Point struct {
	Objective float64
	// Excess is a proven upper bound on the objective less the optimum. Without a penalty
	// it is infinite.
	Excess float64
	// Decrement estimates the gap of an objective without a penalty. It is infinite if it was not measured.
	Decrement float64

	// slope is the gradient's length.
	slope, penalty float64
	// separated says that every row's label has a better than even chance.
	separated bool
}

// Gap bounds the objective over the optimum, less 1. It is infinite where nothing is proven.
func (p Point) Gap() float64 { return relative(p.Excess, p.Objective) }

func relative(excess, objective float64) float64 {
	switch {
	case excess == 0 || objective == 0: // no objective is negative
		return 0
	case excess < objective:
		return excess / (objective - excess)
	default:
		return math.Inf(1)
	}
}

// dualityGap is |G|^2/(2 l2), the gap at the dual point that the rows' slopes form.
func (s *Solver) dualityGap(slope float64, interceptSlopes []float64) float64 {
	if s.engine.L2 == 0 {
		return math.Inf(1)
	}
	reach, gap := s.interceptResidue(interceptSlopes)
	return gap + (slope+reach)*(slope+reach)/(2*s.engine.L2)
}

// interceptResidue covers what is left of the intercepts' slopes, since a dual point is
// feasible only if they are zero. The search leaves them near rounding.
//
// The best intercepts move by at most the longest row times the change in the weights, for each
// class, so the slopes count as a gradient of length reach. Moving the intercepts to their best
// gains about Newton's decrement, of which gap is four times.
func (s *Solver) interceptResidue(slopes []float64) (reach, gap float64) {
	if !s.engine.Intercept {
		return 0, 0
	}
	for k, residue := range slopes {
		if residue != 0 {
			gap += 2 * residue * residue / s.InterceptCurvatures[k]
		}
	}
	return float64(len(slopes)) * floats.Norm(slopes, 1) * s.facts.longestRow, gap
}

// Verified repeats the last gradient's point with scores that are computed afresh.
//
// The dual point is a valid one wherever its slopes were taken. So the drift of the
// kept scores adds to the gap only what the loss has gained beyond its tangent there.
func (s *Solver) Verified() Point {
	if !s.Drifted {
		return s.current
	}
	s.Passes, s.Drifted = s.Passes+1, false
	if s.isLasso() {
		s.verifyLasso()
		return s.current
	}
	loss, beyondTangent := s.scores.Refresh(s.wholeWeights(), s.Intercepts)
	sums := []float64{loss, beyondTangent}
	s.engine.Comm.Allreduce(sums, collective.Sum)
	s.current.Objective = sums[0]/s.facts.rows + s.current.penalty
	s.current.Excess += max(0, sums[1]/s.facts.rows)
	return s.current
}
