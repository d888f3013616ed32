package newton

import (
	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// Newton's decrement stands in for the proof where there is no penalty.

func (s *Solver) tookGivenRounds() bool { return s.Rounds > 0 && s.Round == s.Rounds }

// decrementIsDue reports whether the searches gain so little that the fit may be at its end.
func (s *Solver) decrementIsDue() bool {
	return s.unpenalised() && (s.lastDecrease <= s.target()*s.current.Objective || s.tookGivenRounds())
}

// measureDecrement solves Newton's equation properly, if the verdict depends on it. The decrease that
// the solution predicts is half the true one where a loss has an exponential tail, so it counts twice.
func (s *Solver) measureDecrement() {
	if _, settled := s.verdictWithoutDecrement(); settled || !s.decrementIsDue() || s.accurate.Own != nil {
		return
	}
	for _, way := range s.ways {
		if way, ok := way.(direction.Accurate); ok {
			var decrease float64
			s.accurate, decrease = way.SolveAccurately(s.target() * s.current.Objective)
			s.current.Decrement = relative(2*max(0, decrease), s.current.Objective)
			return
		}
	}
}

func (s *Solver) decrementIsSmall() bool {
	return s.decrementIsDue() && s.current.Decrement <= s.target() && (s.tookGivenRounds() || !s.mayHideADecrease())
}

// mayHideADecrease reports whether a small decrement should be followed further. A well fitted row
// with a value M times the others' has nearly all the curvature of its column, and so holds the
// decrement near 1/M however much the other rows have to gain. A few more rounds flatten its
// loss. A wide model cannot afford them.
func (s *Solver) mayHideADecrease() bool {
	gaining := s.lastDecrease > 100*dense.Rounding*s.current.Objective
	return s.FitsHessian() && !s.Engine.Loss.Quadratic() && gaining && s.current.Decrement > tuning.NegligibleDecrement
}
