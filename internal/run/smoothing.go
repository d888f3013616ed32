package run

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"localsgd/fit/config"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/spline"
	"localsgd/internal/objective/loss"
	"localsgd/internal/report/format"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/solver/smoothing"
	"localsgd/internal/sys/fault"
)

// smoother finds the curves of --smooth while the data is loaded.
type smoother struct{ *Job }

func (s smoother) Plan(data *schema.Schema, columns int, values float64) (rows int, err error) {
	if data.Outputs() > smoothing.MostClasses {
		return 0, fault.Input("--smooth takes at most %d classes, since each has a curve of its own, and there are %d; leave it out",
			smoothing.MostClasses, data.Outputs())
	}
	if _, err := s.userBounds(data); err != nil {
		return 0, err
	}
	return smoothing.Rows(columns, data.Features, data.Outputs(), values), nil
}

func (s smoother) Choose(sample *load.Sample) (load.Curves, error) {
	c, table := s.Config, sample.Schema.Table
	meta := s.describeModel(&load.Data{Schema: *sample.Schema, TotalWeight: sample.TotalWeight})
	problem := smoothing.Problem{
		Sample: sample, Loss: LossOf(&meta), FindsDelta: loss.ParameterOf(meta.Loss) == loss.HuberDelta && meta.HuberDelta == 0,
		Intercept: meta.Intercept, ForErrors: c.StdErrors, Tier: s.tier, Threads: c.Threads,
	}
	bounds, _ := s.userBounds(sample.Schema) // which Plan has checked
	for _, i := range sample.Columns {
		problem.Shapes = append(problem.Shapes, shapeWithin(bounds, table.FirstFeature(i)))
	}
	result, err := smoothing.Choose(problem)
	if err != nil {
		return load.Curves{}, err
	}
	found := load.Curves{Smoothing: schema.Smoothing{Columns: sample.Columns, L2: meta.L2}, Each: make([]spline.Curve, len(sample.Columns))}
	if plan := c.CrossValidation(); plan != nil && len(plan.L2) != 1 {
		// Likelihood takes the rows for independent, which those of --group and --time are not.
		validates := (result.Wide || c.Group != "" || c.Time != "") && !c.StdErrors && len(plan.L1) == 1
		found.L2, found.Chosen = crossval.Rounded(result.L2), c.L2 == "auto" && !validates
	}
	for k, column := range result.Columns {
		if column.Curve != nil {
			found.Each[k] = *column.Curve
			// The last bits of a penalty depend on the threads.
			found.Each[k].Scale = roundedScale(math.Sqrt(found.L2 / column.L2))
		}
	}
	found.Notes = describeCurves(sample, result)
	return found, nil
}

// roundedScale is within 2% of a number.
func roundedScale(x float64) float64 {
	const stepsInAnOctave = 16
	return math.Exp2(math.Round(stepsInAnOctave*math.Log2(x)) / stepsInAnOctave)
}

func describeCurves(sample *load.Sample, result *smoothing.Result) (notes []string) {
	var curves, lines []string
	for k, column := range result.Columns {
		if name := strconv.Quote(sample.Schema.Table.Columns[sample.Columns[k]].Name); column.Curve == nil {
			lines = append(lines, name)
		} else {
			curves = append(curves, fmt.Sprintf("%s (%.1f)", name, 1+column.Freedom))
		}
	}
	rows := ""
	if slices.ContainsFunc(sample.Rows, func(r load.SampledRow) bool { return r.Chance < 1 }) {
		rows = " in a sample of " + format.Counted(len(sample.Rows), "row")
	}
	if curves != nil {
		notes = append(notes, fmt.Sprintf("columns with a curve, and its degrees of freedom%s: %s", rows, schema.List(curves)))
	}
	if lines != nil {
		notes = append(notes, fmt.Sprintf("columns of --smooth that show no curve%s, and stay lines: %s", rows, schema.List(lines)))
	}
	if len(sample.Columns) == 0 {
		notes = append(notes, "--smooth finds no column of numbers or dates")
	}
	return notes
}

// adoptSmoothing takes the penalty that was chosen with the curves, if one was, and refuses curves that would have none.
func (j *Job) adoptSmoothing(table *schema.Table) error {
	c := j.Config
	if table != nil && table.Smoothing != nil && table.Smoothing.Chosen && c.Init == "" && c.L2 == "auto" {
		c.L2 = config.Value(strconv.FormatFloat(table.Smoothing.L2, 'g', -1, 64))
	}
	if table.HasCurves() && c.LacksRidge() {
		return fault.Input("%s has the curves of --smooth, which --l2 0 would leave without a penalty; "+
			"give --l2 %g, as it was trained with", c.Init, table.Smoothing.L2)
	}
	return nil
}
