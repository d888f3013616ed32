package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/metrics"
)

// OfEvaluation makes the page for a model on some data.
func OfEvaluation(subject string, e *rundir.Evaluation) *Page {
	p := &Page{Title: "Evaluation of " + subject}
	p.addFigures("Figures", &e.Figures, e.Threshold)
	p.Add("Largest weights", weightBars(e.LargestWeights, e.Classes, "these rows")...)
	return p
}

// addTest adds what a run has measured of its model.
func (p *Page) addTest(dir string, s *rundir.Summary) {
	var classes []string
	if s.Test != nil && s.Test.Rows > 0 { // a run that predates the figures has no count
		figures, unreadable := *s.Test, error(nil)
		figures.Curves, unreadable = rundir.ReadCurves(dir, s)
		section := p.addFigures("On the test rows", &figures, 0)
		if unreadable != nil {
			section.Add(Caution("Some plots are missing: " + unreadable.Error()))
		}
		classes = figures.Classes
	}
	p.Add("Largest weights", weightBars(s.LargestWeights, classes, "the training rows")...)
}

// addFigures returns the first of the sections that it adds.
func (p *Page) addFigures(title string, f *metrics.Figures, threshold float64) *Section {
	first := p.Add(title, Finding(againstConstant(f)), figureTable(f))
	if f.Accuracy != nil && f.AUC == nil && f.Confusion != nil {
		first.Add(Caution("All these rows are of one class, so there is no AUC."))
	} else if f.Accuracy != nil && f.Confusion == nil {
		first.Add(Caution(fmt.Sprintf("With more than %d classes there is no AUC or confusion matrix.", metrics.MaxClasses)))
	}
	first.Add(rankingCharts(f)...)
	first.Add(residualCharts(f)...)
	p.Add("Confusion matrix", confusion(f, threshold)...)
	p.Add("Calibration", calibration(f)...)
	return first
}

func againstConstant(f *metrics.Figures) string {
	text := fmt.Sprintf("On %s the loss is %s", format.Counted(f.Rows, "row"), format.Number(f.Loss, 6))
	switch baseline := orNaN(f.BaselineLoss); {
	case !(baseline > 0):
		return text + "."
	case f.Loss < baseline:
		return fmt.Sprintf("%s, which is %s below the %s of the best constant.",
			text, format.Percent(1-f.Loss/baseline, 1), format.Number(baseline, 6))
	default:
		return fmt.Sprintf("%s, which is no better than the %s of the best constant.", text, format.Number(baseline, 6))
	}
}

func figureTable(f *metrics.Figures) *Table {
	table := &Table{}
	add := func(name string, figure *float64, write func(float64) string, meaning string) {
		if figure != nil {
			table.Add(name, write(*figure), meaning)
		}
	}
	fixed := func(share float64) string { return fmt.Sprintf("%.4f", share) }
	guessing, commonest, mean, label := "0.5 for a guess", "", "", ""
	chance := "a guess gets the share of positive rows"
	if f.Confusion != nil {
		totals := classTotals(f)
		commonest = format.Percent(slices.Max(totals)/floats.Sum(totals), 2) + " for always naming the commonest class"
	}
	if len(f.Classes) == 2 {
		mean, label = "probability of "+f.Classes[1], "share of "+f.Classes[1]
	} else {
		guessing, chance = "mean over the classes, each against the rest", "likewise"
	}
	add("accuracy", f.Accuracy, func(share float64) string { return format.Percent(share, 2) }, commonest)
	add("AUC", f.AUC, fixed, guessing)
	add("PR-AUC", f.PRAUC, fixed, chance)
	add("coverage", f.Coverage, func(share float64) string { return format.Percent(share, 2) },
		fmt.Sprintf("of the labels are at most their predictions; %.4g%% should be", 100*f.Quantile))
	add("RMSE", f.RMSE, digits(6), "")
	add("MAE", f.MAE, digits(6), "")
	add("R²", f.R2, fixed, "0 for the mean label, 1 for a perfect fit")
	add("deviance", f.Deviance, digits(6), "mean over the rows")
	add("mean prediction", f.MeanPrediction, digits(5), mean)
	add("mean label", f.MeanLabel, digits(5), label)
	return table
}

func classTotals(f *metrics.Figures) (totals []float64) {
	for _, row := range f.Confusion {
		totals = append(totals, floats.Sum(row))
	}
	return totals
}

func unitAxis(label string) plot.Axis {
	return plot.Axis{Label: label, Zero: true, Cover: []float64{0, 1}}
}

func rankingCharts(f *metrics.Figures) []Block {
	if len(f.Cuts) == 0 {
		return nil
	}
	roc := plot.Series{Label: fmt.Sprintf("model, AUC %.4f", orNaN(f.AUC)), Style: plot.Line, X: []float64{0}, Y: []float64{0}}
	precision := plot.Series{Label: fmt.Sprintf("model, PR-AUC %.4f", orNaN(f.PRAUC)), Style: plot.Line}
	recall := 0.0
	for _, cut := range f.Cuts {
		roc.Add(cut.FalsePositiveRate, cut.Recall)
		// Steps, since PR-AUC is their area, and a straight line would flatter tied scores.
		if cut.Recall > recall {
			precision.Add(recall, cut.Precision)
			precision.Add(cut.Recall, cut.Precision)
		}
		recall = cut.Recall
	}
	guess := func(from, to float64) plot.Series {
		return plot.Series{Label: "a guess", Style: plot.Dotted, Colour: plot.Neutral, X: []float64{0, 1}, Y: []float64{from, to}}
	}
	share := orNaN(f.MeanLabel)
	return []Block{
		&plot.Chart{Name: "roc", Title: "ROC curve",
			X: unitAxis("false positive rate"), Y: unitAxis("recall"), Series: []plot.Series{roc, guess(0, 1)}},
		&plot.Chart{
			Name: "precision-recall", Title: "Precision against recall",
			X: unitAxis("recall"), Y: unitAxis("precision"), Series: []plot.Series{precision, guess(share, share)},
			Caption: rundir.ThresholdsFile + " has the threshold of each point.",
		},
	}
}

func residualCharts(f *metrics.Figures) []Block {
	if len(f.Sample) == 0 {
		return nil
	}
	rows, means := plot.Series{Label: format.Counted(len(f.Sample), "row"), Style: plot.Cloud},
		plot.Series{Label: "mean of each tenth of all rows"}
	residuals := make([]float64, len(f.Sample))
	for i, o := range f.Sample {
		residuals[i] = o.Label - o.Prediction
		rows.Add(o.Prediction, residuals[i])
	}
	for _, bin := range f.Calibration {
		means.Add(bin.MeanPrediction, bin.MeanLabel-bin.MeanPrediction)
	}
	zero := plot.Series{Style: plot.Dotted, Colour: plot.Neutral, X: []float64{slices.Min(rows.X), slices.Max(rows.X)}, Y: []float64{0, 0}}
	slices.Sort(residuals)
	spread := plot.Series{Style: plot.Line}
	for i, residual := range residuals {
		spread.Add(residual, (float64(i)+0.5)/float64(len(residuals)))
	}
	series, caption := []plot.Series{rows, means, zero}, "Means that bend away from 0 are a pattern that the model has missed."
	if f.Quantile > 0 {
		series, caption = []plot.Series{rows, zero}, fmt.Sprintf("At any prediction, %.4g%% of the rows should lie below 0.", 100*f.Quantile)
	}
	return []Block{
		&plot.Chart{
			Name: "residuals", Title: "Residuals",
			X: plot.Axis{Label: "prediction"}, Y: plot.Axis{Label: "label less prediction"}, Series: series, Caption: caption,
		},
		&plot.Chart{
			Name: "residual-distribution", Title: "Distribution of the residuals",
			X: plot.Axis{Label: "label less prediction"}, Y: unitAxis("share of the rows at or below"),
			Series: []plot.Series{spread}, Caption: "Of the same " + rows.Label + ".",
		},
	}
}

// amount writes a sum of weights, which is most often a count.
func amount(weight float64) string {
	if weight == math.Round(weight) && weight < 1e15 {
		return format.Count(weight)
	}
	return format.Number(weight, 4)
}

func confusion(f *metrics.Figures, threshold float64) []Block {
	if f.Confusion == nil || len(f.Classes) != len(f.Confusion) ||
		slices.ContainsFunc(f.Confusion, func(row []float64) bool { return len(row) != len(f.Classes) }) {
		return nil
	}
	table := &Table{Header: slices.Concat([]string{"true \\ predicted"}, f.Classes, []string{"recall", "precision"})}
	if len(f.Classes) == 2 {
		table.Note = "The positive class is " + f.Classes[1] + "."
	}
	if threshold > 0 {
		table.Note += fmt.Sprintf(" It is predicted where its probability is above %g.", threshold)
	}
	totals := classTotals(f)
	heat := &plot.HeatMap{
		Name: "confusion", Title: "Where each class's rows go", XLabel: "predicted class", YLabel: "true class",
		Columns: f.Classes, Max: 1, Format: func(share float64) string { return format.Percent(share, 0) },
	}
	for class, row := range f.Confusion {
		cells, shares, predicted := []string{f.Classes[class]}, make([]plot.Cell, len(row)), 0.0
		for other, weight := range row {
			cells, shares[other].Value, predicted = append(cells, amount(weight)), weight/totals[class], predicted+f.Confusion[other][class]
		}
		table.Add(append(cells, format.Percent(row[class]/totals[class], 1), format.Percent(row[class]/predicted, 1))...)
		heat.Rows, heat.Cells = slices.Insert(heat.Rows, 0, f.Classes[class]), slices.Insert(heat.Cells, 0, shares)
	}
	if len(f.Classes) == 2 {
		return []Block{table}
	}
	return []Block{table, heat}
}

func calibration(f *metrics.Figures) []Block {
	if len(f.Calibration) == 0 {
		return nil
	}
	predicted, observed := "mean prediction", "mean label"
	if len(f.Classes) == 2 {
		predicted, observed = "mean probability", "share of "+f.Classes[1]
	} else if f.Accuracy != nil {
		predicted, observed = "probability of the likeliest class", "accuracy"
	}
	table := &Table{Header: []string{"rows", predicted, observed, "±"},
		Note: "The rows are in bins of rising prediction. ± is two standard errors."}
	bins := plot.Series{Label: "model"}
	for _, bin := range f.Calibration {
		table.Add(format.Count(bin.Rows), format.Number(bin.MeanPrediction, 4),
			format.Number(bin.MeanLabel, 4), format.Number(2*bin.StdError, 2))
		low, high := bin.MeanLabel-2*bin.StdError, bin.MeanLabel+2*bin.StdError
		if f.Accuracy != nil {
			low, high = max(0, low), min(1, high)
		}
		bins.AddSpread(bin.MeanPrediction, bin.MeanLabel, low, high)
	}
	ends := []float64{min(slices.Min(bins.X), slices.Min(bins.Y)), max(slices.Max(bins.X), slices.Max(bins.Y))}
	chart := func(name, title string, log bool, ends []float64) *plot.Chart {
		return &plot.Chart{
			Name: name, Title: title, X: plot.Axis{Label: predicted, Log: log}, Y: plot.Axis{Label: observed, Log: log},
			Series: []plot.Series{bins, {Label: "perfect", Style: plot.Dotted, Colour: plot.Neutral, X: ends, Y: ends}},
		}
	}
	linear := chart("calibration", "Calibration", false, ends)
	// With a rare class, or skewed amounts, most bins crowd into one corner.
	if least := slices.Min(bins.X); least > 0 && bins.X[len(bins.X)/2] < ends[1]/10 {
		log := chart("calibration-log", "Calibration of the small predictions", true, []float64{least, ends[1]})
		log.Caption = "A bin whose labels are all 0 has no place on these axes."
		return []Block{linear, log, table}
	}
	return []Block{linear, table}
}

func weightBars(effects []metrics.Effect, classes []string, rows string) []Block {
	if len(effects) == 0 {
		return nil
	}
	bars := &plot.Bars{
		Name: "largest-weights", Title: "Largest weights", XLabel: "weight x standard deviation, in size",
		Parts: []string{"raises the score", "lowers it"},
		Caption: "A bar is what one standard deviation of a feature, over " + rows +
			", does to the score. The number beside it is the weight in the data's own units. A column with a curve is not among them.",
	}
	if len(classes) == 2 && effects[0].Class == "" {
		bars.Parts = []string{"favours " + classes[1], "favours " + classes[0]}
	}
	for _, e := range effects {
		label := e.Feature
		if _, err := strconv.Atoi(label); err == nil {
			label = "feature " + label
		}
		if e.Class != "" {
			label += ", class " + e.Class
		}
		bars.Bars = append(bars.Bars, plot.Bar{Label: label, Note: format.Number(e.Weight, 3),
			Values: []float64{max(0, e.Standardised), max(0, -e.Standardised)}})
	}
	return []Block{bars}
}
