package newton

import (
	"math"

	"localsgd/internal/solver"
	"localsgd/kernels/rows"
)

func (s *Solver) target() float64 {
	if s.AsStored {
		return s.Tol
	}
	return max(s.Tol, solver.SmallestGap(s.scores.Precision))
}

// Judge decides whether the run ends at the last gradient. If so, the point that it
// returns comes from fresh scores, and holds for the model as it is.
func (s *Solver) Judge() (Point, solver.Verdict) {
	verdict := s.verdict()
	if verdict != "" && s.Drifted {
		s.Verified()
		if s.verdict() == "" {
			s.Gradient() // the run goes on from the fresh scores
		}
		verdict = s.verdict()
	}
	return s.current, verdict
}

func (s *Solver) verdict() solver.Verdict {
	at, h, unpenalised := &s.current, &s.History, s.unpenalised()
	last := h.Rounds == s.Rounds && s.Rounds > 0 || s.Rounds == 0 && s.pastCap()
	// The gradient may go up and down for long on an ill-conditioned problem, but the
	// objective then falls.
	const patience = 30
	stalled := h.Rounds-h.Improved >= max(patience, h.Rounds/4)
	// With no penalty nothing bounds the weights, and rounding can carry them off along collinear columns.
	const risen = 1 + 1e-6
	lost := unpenalised && h.Rounds > 0 && at.Objective > max(risen*h.LowestObjective, s.exactFit())
	switch {
	case !(at.Objective < math.Inf(1)):
		return solver.Overflowed
	case unpenalised && at.separated:
		return solver.Separable
	case lost:
		return solver.Stalled
	case s.AllRounds && !last:
		return ""
	case at.Gap() == 0:
		return solver.Proven
	case unpenalised && h.Rounds > 0 && at.Objective <= s.exactFit():
		return solver.ExactFit
	case at.Gap() <= s.target() || unpenalised && s.decrementIsSmall():
		return s.reached()
	case last:
		return solver.Capped
	case stalled:
		return solver.Stalled
	}
	return ""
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

// pastCap allows any problem some hundreds of rounds, and a small one a minute's work.
func (s *Solver) pastCap() bool {
	const fewestRounds, mostRounds, leastWork = 500, 20_000, 6e10
	const passesInARound = 3
	rounds := max(float64(s.History.Rounds), s.Passes/passesInARound)
	return rounds >= mostRounds || rounds >= fewestRounds && rounds*s.roundCost() >= leastWork
}

// exactFit is the objective below which the residuals are the rounding of the stored values.
func (s *Solver) exactFit() float64 {
	if s.scores.Precision == rows.Float32 {
		return 1e-13 * s.History.FirstObjective
	}
	return 1e-24 * s.History.FirstObjective
}
