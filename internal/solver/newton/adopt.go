package newton

import (
	"math"

	"localsgd/internal/objective"
	"localsgd/internal/solver"
)

// Adopt ends a completed run at a better model than its own, and measures that one for the last
// row of the trace. Without a penalty, decrement estimates its gap. All ranks call it together.
func Adopt(data solver.Dataset, result *solver.Result, model []float64, value, decrement, tol float64) {
	risen := value > (1+tol)*result.Final.Objective
	result.Model, result.Final = model, solver.Evaluation{Objective: value}
	if data.Test != nil {
		engine := objective.NewEngine(data.Spec)
		test := solver.TestTotals(engine, data.Test, model)
		engine.SumOverRanks(&test)
		result.Final.Test = solver.TestScores(engine.Loss.Task, test)
	}
	result.Trace[len(result.Trace)-1].Evaluation = result.Final
	if data.L2 > 0 {
		before := result.GapBound // still holds, since the objective has not risen
		if Certify(data, result, tol, 0); before != nil && (result.GapBound == nil || *before < *result.GapBound) {
			result.GapBound, result.Trace[len(result.Trace)-1].GapBound = before, before
		}
		if result.GapBound != nil && *result.GapBound <= tol {
			result.Verdict = solver.Proven
		}
		return
	}
	switch gap := max(decrement, solver.SmallestGap(data.Shards[0].Layout().Precision)); {
	case result.Verdict == solver.ExactFit:
	case risen: // columns were left out that nearly follow from others
		result.Verdict, result.Decrement = solver.Stalled, math.Inf(1)
	case gap <= tol:
		result.Verdict, result.Decrement = solver.Estimated, gap
	}
}
