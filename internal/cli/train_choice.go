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
	return fmt.Sprintf("%d-fold cross-validation by %s, then all rows; ", plan.Folds, report.MetricName(plan.Metric))
}

func printChoice(w io.Writer, choice *crossval.Result) {
	if choice != nil {
		line(w, "chose", "%s", report.Choice(choice))
	}
}
