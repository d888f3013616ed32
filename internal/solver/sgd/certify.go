package sgd

import (
	"time"

	"localsgd/internal/objective"
	"localsgd/internal/solver/newton"
)

// Certify sets the GapBound and LeastGap of a run that another method has completed, and
// leaves its model as it is. The optimum is bounded by the duality gap of up to so many Newton
// rounds from that model, which end once it is plain whether it is within tol. There is
// no proof without a penalty. All ranks call it together.
func Certify(data Dataset, result *Result, tol float64, rounds int64) {
	if data.L2 == 0 {
		return
	}
	began, value := time.Now(), result.Final.Objective
	gapOf := func(at newton.Point) float64 {
		return newton.Point{Objective: value, Excess: max(0, value-at.Objective) + at.Excess}.Gap()
	}
	solver := newton.New(objective.NewEngine(data.Spec), newton.Config{Workers: data.Workers, FirstWorker: data.FirstWorker, Seed: data.Seed, Uneven: data.Uneven, Tol: tol / 10})
	solver.Start(result.Model)
	for {
		at := solver.Gradient()
		most, least := gapOf(at), value/at.Objective-1
		if most <= tol || least > tol && most <= 1.2*least || most-least <= tol/100 || solver.History.Rounds == rounds {
			break
		}
		solver.Direction(0)
		solver.Search()
	}
	at := solver.Verified()
	result.GapBound, result.LeastGap = data.bound(gapOf(at)), value/at.Objective-1
	result.Trace[len(result.Trace)-1].GapBound = result.GapBound
	result.Passes += solver.Passes
	result.Seconds.Evaluate += time.Since(began)
}
