package newton

import (
	"math"

	"localsgd/internal/solver"
	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
	"localsgd/kernels/rows"
)

// Goal says when a fit ends.
type Goal struct {
	// Tol is the relative gap to prove.
	Tol float64
	// Rounds, if positive, replaces the cap on the rounds. With AllRounds the fit takes
	// that many even once it is within Tol.
	Rounds    int64
	AllRounds bool
	// AsStored asks for the optimum of 32-bit rows as they are, past their [solver.SmallestGap].
	AsStored bool
}

// lows are the least that a fit has seen.
type lows struct {
	firstObjective, objective, gradNorm float64
	// round is the last in which one of them fell.
	round int64
}

func (l *lows) note(at direction.Progress) {
	if at.Round == 0 {
		l.firstObjective = dense.Finite(at.Objective)
	}
	if at.Round == 0 || at.GradNorm < l.gradNorm/2 {
		l.gradNorm, l.round = dense.Finite(at.GradNorm), at.Round
	}
	if at.Round == 0 || at.Objective < l.objective*(1-1000*dense.Rounding) {
		l.objective, l.round = dense.Finite(at.Objective), at.Round
	}
}

func (s *Solver) target() float64 {
	tol := s.Tol
	if s.kinked != nil {
		tol *= s.kinked.bulk()
	}
	if s.AsStored {
		return tol
	}
	return max(tol, solver.SmallestGap(s.Scores.Precision))
}

func (s *Solver) lacksPenalty() bool { return s.Engine.L2 == 0 && s.Engine.L1 == 0 }

// unpenalised reports whether there is no proof for lack of a penalty. A loss with a kink has one all the same.
func (s *Solver) unpenalised() bool { return s.lacksPenalty() && s.kinked == nil }

// remaining is as in [direction.Progress]. Without a penalty there is no gap to go by, so the
// gradient must fall as far as the tolerance.
func (s *Solver) remaining() float64 {
	if s.unpenalised() {
		return -math.Log(s.target())
	}
	return math.Log(s.current.Excess / (s.target() * s.current.Objective))
}

// Conclude does the work that it takes to know whether the fit ends at the last gradient. If so,
// the point that it returns comes from fresh scores, and holds for the model as it is.
func (s *Solver) Conclude() (Point, solver.Verdict) {
	s.measureDecrement()
	if s.verdict() != "" && s.drifted {
		drifted := s.current.Objective
		fresh := s.Verified().Objective
		// Near an exact fit the drift of 32-bit moves is all of the objective, so neither the decrement nor the lows stand.
		misled := s.unpenalised() && fresh < tuning.ExactFit32*s.lows.firstObjective && math.Abs(fresh-drifted) > s.target()*fresh
		if misled {
			s.lows.objective = fresh
		}
		if s.measureDecrement(); misled || s.verdict() == "" {
			s.Measure() // the fit goes on from the fresh scores
			s.measureDecrement()
		}
	}
	return s.current, s.verdict()
}

func (s *Solver) verdict() solver.Verdict {
	if verdict, settled := s.verdictWithoutDecrement(); settled {
		return verdict
	}
	stalled := s.Round-s.lows.round >= max(tuning.Patience, s.Round/4)
	switch {
	case s.decrementIsSmall(), s.current.Gap() <= s.Tol && (stalled || s.isLastRound()): // outliers may have lowered the target
		return s.reached()
	case s.isLastRound():
		return solver.Capped
	case stalled:
		return solver.Stalled
	}
	return ""
}

func (s *Solver) verdictWithoutDecrement() (verdict solver.Verdict, settled bool) {
	at, unpenalised := &s.current, s.unpenalised()
	switch {
	case !(at.Objective < math.Inf(1)):
		return solver.Overflowed, true
	case unpenalised && at.separated:
		return solver.Separable, true
	case unpenalised && s.Round > 0 && at.Objective > max((1+tuning.Risen)*s.lows.objective, s.exactFit()):
		return solver.Stalled, true
	case s.AllRounds && !s.isLastRound():
		return "", true
	case at.Gap() == 0:
		return solver.Proven, true
	case s.lacksPenalty() && s.Round > 0 && at.Objective <= s.exactFit():
		return solver.ExactFit, true
	case at.Gap() <= s.target():
		return s.reached(), true
	}
	return "", false
}

func (s *Solver) reached() solver.Verdict {
	switch {
	case s.Tol < s.target():
		return solver.BelowPrecision
	case s.unpenalised():
		return solver.Estimated
	}
	return solver.Proven
}

func (s *Solver) isLastRound() bool {
	if s.Rounds > 0 {
		return s.Round == s.Rounds
	}
	rounds := max(float64(s.Round), s.Passes/tuning.PassesInARound)
	return rounds >= tuning.MostRounds || rounds >= tuning.FewestRounds && rounds*s.Costs.Round >= tuning.LeastWork
}

// exactFit is the objective below which the residuals are the rounding of the stored values.
func (s *Solver) exactFit() float64 {
	share := tuning.ExactFit64
	if s.Scores.Precision == rows.Float32 {
		share = tuning.ExactFit32
	}
	if s.kinked != nil { // whose loss is no square
		share = math.Sqrt(share)
	}
	return share * s.lows.firstObjective
}
