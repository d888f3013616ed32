package cli

import (
	"fmt"
	"io"

	"localsgd/internal/report"
	"localsgd/internal/run"
	"localsgd/internal/solver/crossval"
)

// crossValidationPlan is what comes before the last fit, if anything does.
func crossValidationPlan(job *run.Job) string {
	plan := job.Config.CrossValidation()
	if plan == nil {
		return ""
	}
	if plan.Automatic {
		return "a search for l2 on held-out rows, then all rows; "
	}
	return fmt.Sprintf("%d-fold cross-validation by %s, then all rows; ", plan.Folds, report.MetricName(plan.Metric))
}

func printChoice(w io.Writer, job *run.Job, choice *crossval.Result) {
	if delta := job.Task.Meta.HuberDelta; delta > 0 && job.Config.Text("huber-delta") == "auto" && job.Config.Init == "" {
		line(w, "chose", "--huber-delta %g, from the spread of the residuals", delta)
	}
	if job.Config.L2WasChosenWithCurves() {
		line(w, "chose", "--l2 %s, with the curves", job.Config.L2)
	}
	if choice != nil {
		line(w, "chose", "%s", report.Choice(choice))
	}
}
