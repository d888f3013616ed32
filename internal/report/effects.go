package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/effects"
)

// addEffects plots the columns that move the scores most.
func (p *Page) addEffects(dir string, s *rundir.Summary) {
	const mostPlots = 24
	if !slices.Contains(s.Files, rundir.EffectsFile) {
		return
	}
	points, err := rundir.ReadEffects(dir)
	if err != nil {
		p.Add("Effects", Caution("There are no plots: "+err.Error()))
		return
	} else if points == nil {
		return
	}
	text := "Each plot shows what a column adds to the score, beside what it adds to the mean row's. The largest come first. " +
		"Dots mark the deciles of the training rows, and the outermost half percent are left out."
	if slices.ContainsFunc(points, hasBand) {
		text += " Bands and whiskers hold 95%, at each value by itself."
	}
	section, columns := p.Add("Effects", Paragraph(text)), runsOf(points, func(p effects.Point) string { return p.Column })
	lowest, highest := extentOf(points)
	for _, column := range columns[:min(mostPlots, len(columns))] {
		series := runsOf(column, func(p effects.Point) string { return p.Series })
		title, caption := "Effect of "+column[0].Column, ""
		if len(series) > plot.Colours {
			series, caption = series[:plot.Colours], fmt.Sprintf("The first %d series of %d. ", plot.Colours, len(series))
		}
		// A common scale makes a slight effect look slight. But a plot still takes a fifth of its own, so that its shape shows.
		const leastShare = 0.2
		low, high := extentOf(column)
		zoom := min(1, (high-low)/leastShare/max(highest-lowest, math.SmallestNonzeroFloat64))
		axis := plot.Axis{Label: scoreUnits(s), Cover: []float64{zoom * lowest, zoom * highest}}
		if math.IsNaN(column[0].Value) {
			section.Add(levelsFigure(title, caption, axis, series))
		} else {
			section.Add(curveFigure(title, caption, axis, series))
		}
	}
	if more := len(columns) - mostPlots; more > 0 {
		section.Add(Paragraph(fmt.Sprintf("%s has %d more.", rundir.EffectsFile, more)))
	}
}

// extentOf includes 0.
func extentOf(points []effects.Point) (low, high float64) {
	for _, p := range points {
		low, high = min(low, p.Effect), max(high, p.Effect)
	}
	return low, high
}

func hasBand(p effects.Point) bool { return !math.IsNaN(p.Low) }

// runsOf cuts points where a key changes.
func runsOf(points []effects.Point, key func(effects.Point) string) (runs [][]effects.Point) {
	for start, i := 0, 1; i <= len(points); i++ {
		if i == len(points) || key(points[i]) != key(points[start]) {
			runs, start = append(runs, points[start:i]), i
		}
	}
	return runs
}

func scoreUnits(s *rundir.Summary) string {
	switch name := fmt.Sprint(s.Settings["loss"]); {
	case name == loss.Logistic || name == loss.Softmax:
		return "change of the log-odds"
	case loss.ResponseOf(name, 0).Link == schema.LogLink:
		return "change of the log of the mean"
	case loss.TaskOf(name) == schema.Regression:
		return "change of the prediction"
	}
	return "change of the score"
}

func addPoint(s *plot.Series, x float64, p effects.Point, banded bool) {
	if banded {
		s.AddSpread(x, p.Effect, p.Low, p.High)
	} else {
		s.Add(x, p.Effect)
	}
}

func levelsFigure(title, caption string, axis plot.Axis, series [][]effects.Point) Block {
	figure, covered := &plot.Intervals{Title: title, Caption: caption, X: axis}, 0.0
	for _, p := range series[0] {
		label := p.Level
		if covered += p.Share; !math.IsNaN(p.Share) {
			label += " (" + format.Percent(p.Share, 0) + ")"
		}
		figure.Rows = append(figure.Rows, label)
	}
	for _, points := range series {
		s := plot.Series{Label: points[0].Series}
		for _, p := range points[:min(len(points), len(figure.Rows))] {
			addPoint(&s, 0, p, slices.ContainsFunc(points, hasBand))
		}
		figure.Series = append(figure.Series, s)
	}
	if covered < 0.995 {
		figure.Caption += "The commonest levels, which have " + format.Percent(covered, 0) + " of the rows."
	}
	return figure
}

func curveFigure(title, caption string, axis plot.Axis, series [][]effects.Point) Block {
	chart := &plot.Chart{Title: title, Caption: caption, Y: axis}
	var deciles []plot.Series
	for i, points := range series {
		line, dots := plot.Series{Label: points[0].Series, Style: plot.Line, Colour: i + 1}, plot.Series{Style: plot.Points, Colour: i + 1}
		decile := 0.0
		for _, p := range points {
			if math.IsNaN(p.Value) {
				chart.Note += missingEffect(p)
				continue
			}
			addPoint(&line, p.Value, p, slices.ContainsFunc(points, hasBand))
			if reached := min(9, math.Floor(10*p.Share+1e-6)); reached > decile {
				dots.Add(p.Value, p.Effect)
				decile = reached
			}
		}
		chart.Series, deciles = append(chart.Series, line), append(deciles, dots)
	}
	x, first := chart.Series[0].X, series[0][0]
	chart.Series, chart.X.Label = append(chart.Series, deciles...), first.Variable
	const skewed = 10
	if first.Level != "" {
		chart.X.Ticks = dateTicks(x[0], x[len(x)-1])
	} else {
		chart.X.Log = x[0] > 0 && slices.ContainsFunc(series[0], func(p effects.Point) bool {
			return p.Share >= 0.5 && p.Value < x[len(x)-1]/skewed
		})
	}
	return chart
}

func missingEffect(p effects.Point) string {
	text := "A missing cell: " + format.Number(p.Effect, 3)
	if p.Series != "" {
		text = p.Series + ", a missing cell: " + format.Number(p.Effect, 3)
	}
	if hasBand(p) {
		text += " (" + format.Number(p.Low, 2) + " to " + format.Number(p.High, 2) + ")"
	}
	return text + ". "
}

// dateTicks are three, between two numbers of days since 1970.
func dateTicks(first, last float64) (ticks []plot.Tick) {
	const secondsADay, fewDays = 24 * 60 * 60, 4
	for _, share := range []float64{0.15, 0.5, 0.85} {
		days, layout := first+share*(last-first), "01-02 15:04"
		if last-first > fewDays {
			days, layout = math.Round(days), time.DateOnly
		}
		ticks = append(ticks, plot.Tick{Value: days, Label: time.Unix(int64(days*secondsADay), 0).UTC().Format(layout)})
	}
	return ticks
}
