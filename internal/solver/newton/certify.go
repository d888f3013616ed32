package newton

import (
	"time"

	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton/direction"
)

// Certify sets the GapBound and LeastGap of a run that another method has completed, and
// leaves its model as it is. The optimum is bounded by the duality gap of up to so many Newton
// rounds from that model, which end once it is plain whether it is within tol. There is
// no proof without a penalty. All ranks call it together.
func Certify(data solver.Dataset, result *solver.Result, tol float64, rounds int64) {
	if data.L2 == 0 {
		return
	}
	began, value := time.Now(), result.Final.Objective
	gapOf := func(at Point) float64 {
		return Point{Objective: value, Excess: max(0, value-at.Objective) + at.Excess}.Gap()
	}
	team := direction.Team{Workers: data.Workers, FirstWorker: data.FirstWorker, Seed: data.Seed, Uneven: data.Uneven}
	model := solver.ShareOf(data.Comm, result.Model, data.Loss.Outputs())
	numbering := renumber(&data, model)
	if numbering != nil {
		defer numbering.Restore()
	}
	s := New(objective.NewEngine(data.Spec), numbering, team, Goal{Tol: tol / 10})
	s.Start(model)
	for {
		at := s.Measure()
		most, least := gapOf(at), value/at.Objective-1
		if most <= tol || least > tol && most <= 1.2*least || most-least <= tol/100 || s.Round == rounds {
			break
		}
		s.Direction(0)
		s.Search()
	}
	at := s.Verified()
	result.GapBound, result.LeastGap = data.Bound(gapOf(at)), value/at.Objective-1
	result.Trace[len(result.Trace)-1].GapBound = result.GapBound
	result.Passes += s.Passes
	result.Seconds.Evaluate += time.Since(began)
}
