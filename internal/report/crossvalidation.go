package report

import (
	"fmt"
	"slices"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/solver/crossval"
)

// MetricName is what text calls the metric of a cross-validation.
func MetricName(metric crossval.Metric) string {
	if metric == crossval.AUC {
		return "held-out AUC"
	}
	return "held-out " + string(metric)
}

// Choice says in a line what a cross-validation chose, and on what grounds.
func Choice(r *crossval.Result) string {
	best := r.Points[r.Best]
	switch {
	case r.Folds == 0:
		return penaltyFlags(r, best) + ", from the size of the data, since no rows could be held out"
	case r.Sample > 0:
		return fmt.Sprintf("%s, of %s tried on %.0f%% of the rows", penaltyFlags(r, best), format.Count(len(r.Points)), 100*r.Sample)
	case r.Automatic || r.Folds == 1:
		return fmt.Sprintf("%s, of %s tried: %s %s", penaltyFlags(r, best), format.Count(len(r.Points)), MetricName(r.Metric),
			format.Number(best.Mean, 5))
	}
	return fmt.Sprintf("%s, the best of %s: %s %s, with a standard error of %s",
		penaltyFlags(r, best), format.Count(len(r.Points)), MetricName(r.Metric),
		format.Number(best.Mean, 5), format.Number(best.StdError, 2))
}

func penaltyFlags(r *crossval.Result, p crossval.Point) string {
	if p.L1 == 0 && r.Along != "l1" {
		return fmt.Sprintf("--l2 %g", p.L2)
	}
	return fmt.Sprintf("--l1 %g --l2 %g", p.L1, p.L2)
}

// addCrossValidation plots the metric and the weights against the penalty.
func (p *Page) addCrossValidation(r *crossval.Result) {
	if r == nil || min(r.Best, r.Simplest) < 0 || max(r.Best, r.Simplest) >= len(r.Points) {
		return
	}
	if r.Automatic {
		section := p.Add("Choosing the penalty", Finding(fmt.Sprintf("The run chose %s.", Choice(r))))
		if r.Folds > 0 {
			section.Add(pathCharts(r)[0])
		}
		return
	}
	section := p.Add("Choosing the penalty", Finding(fmt.Sprintf("Cross-validation in %d folds chose %s.", r.Folds, Choice(r))))
	if r.Simplest != r.Best {
		simplest := r.Points[r.Simplest]
		section.Add(Paragraph(fmt.Sprintf("The largest penalty within one standard error of that is %s, with %s.",
			penaltyFlags(r, simplest), format.Counted(simplest.Nonzeros, "non-zero weight"))))
	}
	if r.Unconverged > 0 {
		section.Add(Caution(fmt.Sprintf("%s of the %s did not converge.", format.Count(r.Unconverged), format.Counted(r.Fits, "fit"))))
	}
	section.Add(pathCharts(r)...)
	table := &Table{Folded: true, Title: "Every penalty",
		Header: []string{"l1", "l2", MetricName(r.Metric), "standard error", "non-zero weights"}}
	for _, point := range r.Points {
		table.Add(format.Number(point.L1, 4), format.Number(point.L2, 4), format.Number(point.Mean, 6),
			format.Number(point.StdError, 2), format.Count(point.Nonzeros))
	}
	section.Add(table)
}

func pathCharts(r *crossval.Result) []Block {
	best := r.Points[r.Best]
	chosen, chosenOther := r.Split(best)
	chart := func(name, title, y string) *plot.Chart {
		c := &plot.Chart{Name: name, Title: title, X: plot.Axis{Label: "penalty " + r.Along, Log: true}, Y: plot.Axis{Label: y}}
		if chosen > 0 { // 0 has no place on a log axis
			c.Rules = []plot.Tick{{Value: chosen, Label: "chosen"}}
		}
		return c
	}
	metric := chart("cross-validation", capital(MetricName(r.Metric))+" against the penalty", MetricName(r.Metric))
	metric.Caption = "The mean over the folds, and one standard error to each side."
	if r.Folds == 1 {
		metric.Caption = "Measured on one fold."
	}
	if r.Sample > 0 {
		metric.Caption = fmt.Sprintf("Measured on one fold, of fits on %.0f%% of the rows. A fit on all rows has a lower loss.", 100*r.Sample)
	}
	weights := chart("weights-path", "Some of the largest weights along the path", "weight")
	weights.Caption = "Fitted on all rows, in the units that the penalty applies to. " +
		"These weights were the largest in the first fold's best fit."
	nonzeros := chart("nonzeros-path", "Non-zero weights along the path", "non-zero weights")
	paths := r.Paths()
	for _, path := range paths {
		_, other := r.Split(path[0])
		curve, count := plot.Series{}, plot.Series{}
		if len(paths) > 1 {
			curve.Label = fmt.Sprintf("l2 %g", other)
			if r.Along == "l2" {
				curve.Label = fmt.Sprintf("l1 %g", other)
			}
			count.Label = curve.Label
		}
		for _, point := range slices.Backward(path) {
			x, _ := r.Split(point)
			curve.AddSpread(x, point.Mean, point.Mean-point.StdError, point.Mean+point.StdError)
			count.Add(x, float64(point.Nonzeros))
			for k := 0; other == chosenOther && k < min(len(point.Weights), len(r.Features)); k++ {
				if k == len(weights.Series) {
					weights.Series = append(weights.Series, plot.Series{Label: r.Features[k]})
				}
				weights.Series[k].Add(x, point.Weights[k])
			}
		}
		metric.Series, nonzeros.Series = append(metric.Series, curve), append(nonzeros.Series, count)
	}
	for _, c := range []*plot.Chart{weights, nonzeros} {
		for _, s := range c.Series { // room above the curves, for the rule's label
			c.Y.Cover = append(c.Y.Cover, 0, 1.15*slices.Max(s.Y))
		}
	}
	blocks := []Block{metric}
	if len(weights.Series) > 0 {
		blocks = append(blocks, weights)
	}
	if slices.ContainsFunc(r.Points, func(p crossval.Point) bool { return p.L1 > 0 }) {
		blocks = append(blocks, nonzeros)
	}
	return blocks
}
