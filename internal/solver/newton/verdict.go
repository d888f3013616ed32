package newton

import (
	"math"

	"localsgd/kernels"
)

// Verdict says why a run has ended. It is empty while the run should go on.
type Verdict string

// The verdicts.
const (
	// Proven runs have a duality gap within the tolerance.
	Proven Verdict = "proven"
	// Estimated runs have no penalty, and a Newton decrement within the tolerance.
	Estimated Verdict = "estimated"
	// Separable runs have no penalty and classes that separate, and so no optimum.
	Separable Verdict = "separable"
	// ExactFit runs have no penalty, and fit every row to rounding.
	ExactFit Verdict = "exact fit"
	// BelowPrecision runs have reached the smallest gap that their rows' precision allows.
	BelowPrecision Verdict = "below precision"
	// Stalled runs gain nothing that rounding does not hide.
	Stalled Verdict = "stalled"
	// Capped runs have taken all the rounds that they may.
	Capped Verdict = "capped"
	// Overflowed runs have an objective that no float64 holds.
	Overflowed Verdict = "overflowed"
)

// SmallestGap is the least that is ever claimed. Rounding a value to 32 bits changes it by
// up to 6e-8, and a mean over some thousand rows by 1e-9: below that, the optimum of the stored
// rows is not the file's. With 64 bits the limit is the rounding of the sums.
func SmallestGap(precision kernels.Precision) float64 {
	if precision == kernels.Float32 {
		return 1e-9
	}
	return 1e-14
}

func (s *Solver) target() float64 {
	if s.AsStored {
		return s.Tol
	}
	return max(s.Tol, SmallestGap(s.scores.Precision))
}

// Judge decides whether the run ends at the last gradient. If so, the point that it
// returns comes from fresh scores, and holds for the model as it is.
func (s *Solver) Judge() (Point, Verdict) {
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

func (s *Solver) verdict() Verdict {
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
		return Overflowed
	case unpenalised && at.separated:
		return Separable
	case lost:
		return Stalled
	case s.AllRounds && !last:
		return ""
	case at.Gap() == 0:
		return Proven
	case unpenalised && h.Rounds > 0 && at.Objective <= s.exactFit():
		return ExactFit
	case at.Gap() <= s.target() || unpenalised && s.decrementIsSmall():
		return s.reached()
	case last:
		return Capped
	case stalled:
		return Stalled
	}
	return ""
}

func (s *Solver) reached() Verdict {
	switch {
	case s.Tol < s.target():
		return BelowPrecision
	case s.unpenalised():
		return Estimated
	}
	return Proven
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
	if s.scores.Precision == kernels.Float32 {
		return 1e-13 * s.History.FirstObjective
	}
	return 1e-24 * s.History.FirstObjective
}
