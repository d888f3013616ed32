package newton

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
	"localsgd/kernels/matrix"
)

// kinked is the [form] of an objective whose loss has a kink. It is the method of multipliers: the rounds
// minimise an augmented Lagrangian, which is smooth, and its multipliers follow the rows' slopes.
//
// Those slopes lie within the loss's own, so they are a dual point of the loss itself. Its duality gap is
// that of the smooth problem plus the slack: what the loss exceeds each slope times its residual by.
type kinked struct {
	*Solver
	// inner is the form of the smooth problem.
	inner form
	// typical is the size of a residual under no weights.
	typical float64
	// rows are the means at the last gradient.
	rows objective.KinkSums
	// least is a lower bound on the optimum of an objective with no penalty, from the same gradient.
	least float64
	// leastSlack is the last that was half of the one before it.
	leastSlack float64
}

// savedKinked is its part of a checkpoint, beside the multipliers.
type savedKinked struct {
	loss.Smoothing
	LeastSlack float64 `json:"least_slack"`
}

func newKinked(s *Solver) *kinked {
	s.Scores.MakeMultipliers()
	return &kinked{Solver: s, inner: s.form, typical: s.Engine.TypicalResidual(s.Engine.BestKink())}
}

func (k *kinked) mostMoves() int { return k.inner.mostMoves() }

func (k *kinked) sumRows() objective.KinkSums {
	own := k.Scores.SumKinks(k.Intercepts, tuning.OutlyingResidual*k.typical)
	sums, farthest := k.sumOverRanks([]float64{own.Loss, own.Slack, own.Outlying, own.Curved}), []float64{own.Farthest}
	k.Engine.Comm.Allreduce(farthest, collective.Max)
	return objective.KinkSums{
		Loss: sums[0] / k.Rows, Slack: max(0, sums[1]/k.Rows), Outlying: sums[2] / k.Rows, Curved: sums[3], Farthest: farthest[0],
	}
}

func (k *kinked) prove(gradient []float64, sums objective.GradientSums) {
	k.rows = k.sumRows()
	k.CurvedRows, sums.Loss, k.current.Objective = k.rows.Curved, k.rows.Loss, k.rows.Loss+k.current.penalty
	k.inner.prove(gradient, sums)
	if !k.lacksPenalty() {
		return
	}
	// This proof costs a Hessian, and so waits until it may end the fit.
	k.least = 0
	if k.FitsHessian() && (k.rows.Slack <= k.target()*k.rows.Loss || k.isLastRound()) {
		model := make([]float64, k.Engine.Size)
		matrix.ToModel(k.Scores.Matrix, model, k.wholeWeights())
		copy(model[k.Engine.Penalised:], k.Intercepts)
		var passes float64
		k.least, passes = k.Scores.LeastLoss(model, k.Penalty)
		k.Passes += passes
	}
	k.current.Excess = max(0, k.rows.Loss-k.least)
}

// residue is [Solver.interceptResidue], with the slack. It needs no estimate: if the slopes of one sign are scaled
// down until all sum to 0, they are still a dual point, and have changed by that sum in all.
func (k *kinked) residue(slope float64) (reach, gain float64) {
	if !k.Engine.Intercept {
		return 0, k.rows.Slack
	}
	return math.Abs(slope) * k.LongestRow, k.rows.Slack + math.Abs(slope)*k.rows.Farthest
}

func (k *kinked) verify() {
	if !k.lacksPenalty() {
		k.inner.verify()
		return
	}
	k.current.Objective, _ = k.refresh()
	k.current.Excess = max(0, k.current.Objective-k.least)
}

// bulk is the share of the objective that is not the outliers'. They may be nearly all of it, however the other rows
// are fitted, so the tolerance applies to the rest.
func (k *kinked) bulk() float64 {
	return 1 - min(1, k.rows.Outlying*dense.InverseOrZero(k.current.Objective))
}

func (k *kinked) search() {
	if k.Round == 0 {
		k.begin()
		return
	}
	k.forgetMoves()
	k.inner.search()
	decrease, smoothing := k.lastDecrease, &k.Scores.Smoothing
	if k.target() < tuning.DriftedGap && k.rows.Slack < tuning.DriftedGap*k.current.Objective {
		k.refresh()
		k.Passes, k.drifted = k.Passes+1, false
		k.searchOver(nil).finish()
	}
	rows := k.sumRows()
	// The slopes of the curved rows change by about this in a step that gains so much.
	blur := func(gain float64) float64 {
		return max(tuning.LeastBlur, min(1, tuning.BlurShare*math.Sqrt(2*gain*k.Rows/(max(1, rows.Curved)*smoothing.Width))))
	}
	smoothing.Blur = blur(decrease)
	if k.updateIsDue(decrease, rows.Slack) {
		k.Scores.UpdateMultipliers(k.Intercepts)
		smoothing.Blur = blur(rows.Slack)
		if k.HasHessian() || k.current.Excess <= tuning.SolvedGap*k.rows.Slack {
			smoothing.Width = max(tuning.Narrowing*smoothing.Width, tuning.NarrowestSmoothing*k.typical)
		}
		k.searchOver(nil).finish()
	}
	if rows.Slack < k.leastSlack/2 {
		k.leastSlack, k.lows.round = rows.Slack, k.Round
	}
	k.lastDecrease = decrease + tuning.SlackShare*rows.Slack
}

// begin starts a fit with a wide smoothing. One that goes on from another keeps its multipliers, and otherwise they are the loss's slopes.
func (k *kinked) begin() {
	if k.Scores.Smoothing.Width == 0 && k.Passes > 0 {
		k.Scores.Smoothing.Width = tuning.StartSmoothing * k.typical
		k.Scores.UpdateMultipliers(k.Intercepts)
	}
	k.Scores.Smoothing, k.leastSlack = loss.Smoothing{Width: k.typical, Blur: tuning.FirstBlur}, math.MaxFloat64
	k.forgetMoves()
	k.inner.search()
}

// forgetMoves leaves only the newest, where there may be few curved rows. The search judges the moves' rounding
// errors by those rows alone, and would fit the errors of moves that cancel. A Hessian gains little from older ones.
func (k *kinked) forgetMoves() {
	if len(k.moves) > 1 && (k.HasHessian() || k.rows.Curved < tuning.FewestCurvedRows) {
		k.moves, k.spare = k.moves[:1], k.moves[1]
	}
}

// updateIsDue reports whether the slack is in the way of the proof, and the smooth problem is solved well enough beside it.
func (k *kinked) updateIsDue(decrease, slack float64) bool {
	solved := tuning.SolvedByLocalSteps
	if k.HasHessian() {
		solved = tuning.SolvedByHessian
	}
	return slack >= k.target()*k.current.Objective/2 && decrease <= solved*slack
}
