package solver

import "localsgd/kernels/rows"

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
func SmallestGap(precision rows.Precision) float64 {
	if precision == rows.Float32 {
		return 1e-9
	}
	return 1e-14
}
