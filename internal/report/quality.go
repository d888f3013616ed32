package report

import (
	"math"

	"localsgd/bench/benchfile"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

// quality is a figure by which models are compared. Lower is better.
type quality struct {
	// label is the name with its unit.
	name, label string
	// of is NaN for an evaluation that lacks the figure.
	of     func(solver.Evaluation) float64
	format func(float64) string
	// slack is the relative difference that does not matter.
	slack float64
}

func digits(n int) func(float64) string {
	return func(value float64) string { return format.Number(value, n) }
}

var (
	objective = &quality{"objective", "objective", benchfile.Objective.Of, digits(6), 0.01}
	// An excess risk is a small difference of objectives, and varies far more between seeds.
	excessRisk = &quality{"excess risk", "excess risk", benchfile.ExcessRisk.Of, digits(3), 0.1}
	testError  = &quality{"test error", "test error, %", func(e solver.Evaluation) float64 {
		if e.Test == nil {
			return math.NaN()
		}
		return 100 * (1 - orNaN(e.Test.Accuracy))
	}, func(percent float64) string { return format.Percent(percent/100, 2) }, 0.01}
	testRMSE = &quality{"test RMSE", "test RMSE", func(e solver.Evaluation) float64 {
		if e.Test == nil {
			return math.NaN()
		}
		return orNaN(e.Test.RMSE)
	}, digits(5), 0.01}
	// Models of the same rows differ far less in their loss than in their distance from the optimum.
	testLoss = &quality{"test loss", "test loss", func(e solver.Evaluation) float64 {
		if e.Test == nil {
			return math.NaN()
		}
		return e.Test.Loss
	}, digits(5), 0.002}
	// testMisranked is 1 - AUC, which only a run's end has.
	testMisranked = &quality{"1 - test AUC", "1 - test AUC", func(e solver.Evaluation) float64 {
		if e.Test == nil {
			return math.NaN()
		}
		return 1 - orNaN(e.Test.AUC)
	}, digits(4), 0.01}
)

// traced is the figure that stands for q on the way.
func (q *quality) traced() *quality {
	if q == testMisranked {
		return testError
	}
	return q
}

// axis is linear for the shares of errors, which may well be 0.
func (q *quality) axis() plot.Axis {
	return plot.Axis{Label: q.label, Log: q != testError && q != testMisranked}
}

func trainingFigure(e solver.Evaluation) *quality {
	if e.ExcessRisk != nil {
		return excessRisk
	}
	return objective
}

// testFigure is nil without test rows.
func testFigure(scores *solver.Scores) *quality {
	switch {
	case scores != nil && scores.Accuracy != nil:
		return testError
	case scores != nil && scores.RMSE != nil:
		return testRMSE
	}
	return nil
}

// aimsAtQuantile says that a run's predictions are meant to miss the mean, so that their RMSE would misjudge them.
func aimsAtQuantile(s *rundir.Summary) bool { return s.Settings["loss"] == "quantile" }

// ownTestFigure is [testFigure] for a run that is compared with no other.
func ownTestFigure(s *rundir.Summary, scores *solver.Scores) *quality {
	if scores != nil && aimsAtQuantile(s) {
		return testLoss
	}
	return testFigure(scores)
}

func final(s *rundir.Summary) solver.Evaluation {
	return solver.Evaluation{Objective: orNaN(s.Objective), ExcessRisk: s.ExcessRisk, Test: s.Test}
}
