package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// Point is what is known of the model.
type Point struct {
	Objective float64
	// Excess is a proven upper bound on the objective less the optimum. Without a penalty it is infinite.
	Excess float64
	// Decrement estimates the gap of an objective without a penalty. It is infinite if it was not measured.
	Decrement float64

	// penalty is the part of the objective that is not the losses'.
	penalty float64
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

// interceptResidue covers what is left of the intercepts' slopes, since a dual point is
// feasible only if they are zero. The search leaves them near rounding.
//
// The best intercepts move by at most the longest row times the change in the weights, for each
// class, so the slopes count as a gradient of length reach. Moving the intercepts to their best
// gains about Newton's decrement, and gain is four times that. This is the one estimate in the
// proof. The search ends with a decrement below 1e-10 of the objective, where the quadratic holds.
func (s *Solver) interceptResidue(slopes []float64) (reach, gain float64) {
	if s.kinked != nil {
		return s.kinked.residue(slopes[0])
	} else if !s.Engine.Intercept {
		return 0, 0
	}
	for k, residue := range slopes {
		if residue != 0 {
			gain += 2 * residue * residue / s.interceptCurvatures[k]
		}
	}
	return float64(len(slopes)) * floats.Norm(slopes, 1) * s.LongestRow, gain
}

// Verified repeats the last gradient's point with scores that are computed afresh.
//
// The dual point is a valid one wherever its slopes were taken. So the drift of the
// kept scores adds to the gap only what the loss has gained beyond its tangent there.
func (s *Solver) Verified() Point {
	if s.drifted {
		s.Passes, s.drifted = s.Passes+1, false
		s.form.verify()
	}
	return s.current
}

// refresh computes the scores afresh. It returns the mean loss, and its excess over the tangent.
func (s *Solver) refresh() (loss, beyondTangent float64) {
	loss, beyondTangent = s.Scores.Refresh(s.wholeWeights(), s.Intercepts)
	sums := s.sumOverRanks([]float64{loss, beyondTangent})
	return sums[0] / s.Rows, sums[1] / s.Rows
}

func (s *Solver) sumOverRanks(terms []float64) []float64 {
	s.Engine.Comm.Allreduce(terms, collective.Sum)
	return terms
}
