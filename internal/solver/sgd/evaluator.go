package sgd

import (
	"math"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"

	"gonum.org/v1/gonum/floats"
)

// evaluator decides when a run of Local SGD is evaluated, and whether it has diverged.
type evaluator struct {
	every solver.EvalInterval
	// last is the step of the last evaluation.
	last int64
	// baseline is the worse of the objectives of the zero model and of the start.
	baseline float64
}

// How many times its baseline an objective must be to have diverged. Early on a
// large step may overshoot and still come back.
const (
	divergedOnTheWay = 1e6
	divergedAtTheEnd = 10
)

func (e *evaluator) due(rounds, steps int64, facts *round.Facts) bool {
	if e.every >= 0 {
		return e.every > 0 && rounds%int64(e.every) == 0
	}
	// Points lie evenly on a log axis, as long as each costs little in itself or
	// beside the steps since the last.
	const spacing, negligibleCost, share = 0.25, 1e7, 0.1
	since := float64(steps - e.last)
	cost := facts.EvaluateCost * one(e.every != solver.EvalLog)
	return since >= spacing*float64(e.last) && since*facts.StepCost*share >= cost*min(1, cost/negligibleCost)
}

func (e *evaluator) diverged(objective, factor float64) bool {
	return !(objective < math.MaxFloat64) || e.baseline > 0 && objective > factor*e.baseline
}

// exploded needs no data: the penalty alone is a lower bound on the objective.
func (e *evaluator) exploded(squaredNorm float64, intercepts []float64, l2 float64) bool {
	const overflowing = 1e200
	if !(squaredNorm+floats.Dot(intercepts, intercepts) < overflowing) {
		return true
	}
	return e.baseline > 0 && l2/2*squaredNorm > divergedOnTheWay*e.baseline
}
