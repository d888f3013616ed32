package run

import (
	"fmt"

	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/report/format"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/fault"
)

// planFolds asks for the rows' folds, if the penalties are to be chosen.
func (j *Job) planFolds(options *load.Options) {
	if plan := j.Config.CrossValidation(); plan != nil {
		const foldAndWeight = 2 + 8
		options.Folds, options.FoldsOptional = plan.RowFolds(), plan.Automatic
		options.Footprint.RowBytes += foldAndWeight
	}
}

// crossValidate trains, and makes the penalties that it chose the task's.
func (j *Job) crossValidate(plan crossval.Plan) (*solver.Result, error) {
	task := j.Task
	plan.Classes, plan.Features = task.Meta.Task != schema.Regression, task.Meta.Features
	if j.Config.L2 == settings.PerRow {
		plan.L2 = []float64{task.Meta.L2}
	}
	if plan.Metric != crossval.Loss && !plan.Classes {
		return nil, fault.Input("--metric %s needs classes, and the labels are fitted as quantities; leave it out, or add --loss softmax",
			plan.Metric)
	}
	result, err := newton.CrossValidate(*task.Dataset, j.NewtonSettings(), plan)
	if err != nil || result.Choice == nil {
		return result, err
	}
	best := result.Choice.Points[result.Choice.Best]
	task.Meta.L1, task.Meta.L2, task.Dataset.L1, task.Dataset.L2 = best.L1, best.L2, best.L1, best.L2+j.Config.Anchor
	featureName := task.Meta.FeatureNamer()
	for _, place := range result.Followed {
		result.Choice.Features = append(result.Choice.Features, weightName(&task.Meta, featureName, place))
	}
	return result, nil
}

// weightName names the feature, and for softmax the class, of a place in a model.
func weightName(meta *modelfile.Meta, featureName func(int) string, place int) string {
	feature, outputs := place/meta.Outputs(), meta.Outputs()
	name := featureName(feature)
	if meta.Table == nil {
		name = "feature " + name
	}
	if outputs > 1 {
		name += " for " + meta.Labels[place%outputs].String()
	}
	return name
}

// judgeChoice says where a cross-validation falls short.
func (j *Job) judgeChoice(o *Outcome) {
	choice := o.Result.Choice
	const uninformed = "no penalty did better on held-out rows than a model without weights: the features say little of the labels"
	switch {
	case choice.Automatic && choice.Uninformed: // which the choice has allowed for
		j.Note(uninformed)
		return
	case choice.Automatic:
		return
	case choice.Uninformed:
		o.Warnings = append(o.Warnings, uninformed)
	}
	if choice.Unconverged > 0 {
		o.Warnings = append(o.Warnings, fmt.Sprintf("%s of the %s in the cross-validation did not converge, "+
			"so some figures in cv.csv may be off",
			format.Count(choice.Unconverged), format.Counted(choice.Fits, "fit")))
	}
	best, other := choice.Split(choice.Points[choice.Best])
	for _, path := range choice.Paths() {
		largest, its := choice.Split(path[0])
		smallest, _ := choice.Split(path[len(path)-1])
		switch open := j.Config.Text(choice.Along) == "cv"; {
		case its != other || len(path) == 1 || choice.Uninformed:
		case open && best == largest:
			o.Warnings = append(o.Warnings, "no penalty did better on held-out rows than the largest, "+
				"which leaves the model next to no weights: the features say little of the labels")
		case open && best == smallest:
			j.Note(fmt.Sprintf("the held-out rows were fitted best at the end of the path, so the data needs next to no --%s",
				choice.Along))
		case !open && (best == largest || best == smallest && best > 0):
			j.Note(fmt.Sprintf("the best --%[1]s is at an end of the list, so a better one may lie beyond; "+
				"--%[1]s cv finds its own range", choice.Along))
		}
	}
}
