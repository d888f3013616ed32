package report

import (
	"math"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/jobs/sweepdir"
)

func isNewton(s *rundir.Summary) bool { return s.Method == settings.Newton }

// gapAxis is that of a proven bound, in percent.
var gapAxis = plot.Axis{Label: "proven gap, %", Log: true}

func gapPercent(p solver.Point) float64 { return 100 * orNaN(p.GapBound) }

// provenWithin is Missing for a bound that says nothing.
func provenWithin(bound float64) string {
	if !(bound < 1) {
		return format.Missing
	}
	return format.Bound(bound)
}

// roundsAxis is linear, since Newton rounds are few and each gains a factor.
func roundsAxis(last int64) plot.Axis {
	axis := plot.Axis{Label: "rounds"}
	if last < 10 { // or there would be ticks between rounds
		for round := range last + 1 {
			axis.Ticks = append(axis.Ticks, plot.Tick{Value: float64(round), Label: format.Count(round)})
		}
	}
	return axis
}

// newtonCharts follow a run of Newton rounds from its start.
func newtonCharts(s *rundir.Summary, trace []solver.Point) (blocks []Block) {
	if len(trace) == 0 {
		return nil
	}
	curve := func(label string, axis progressAxis, y plot.Axis, of func(solver.Point) float64) plot.Series {
		series := plot.Series{Label: label}
		for _, point := range trace {
			if y.Shows(of(point)) {
				series.Add(axis.of(point), of(point))
			}
		}
		return series
	}
	last := trace[len(trace)-1]
	rounds := roundsAxis(last.Round)
	for _, axis := range []progressAxis{byRounds, bySeconds} {
		bound := curve("proven bound", axis, gapAxis, gapPercent)
		if len(bound.X) == 0 {
			break
		}
		chart := &plot.Chart{Title: "Proven gap against " + axis.name, X: plot.Axis{Label: axis.label},
			Y: plot.Axis{Label: "% above the optimum", Log: true}, Series: []plot.Series{
				bound, curve("above the last model", axis, gapAxis, func(p solver.Point) float64 {
					return 100 * (p.Objective/last.Objective - 1)
				}),
			}}
		if tol, ok := s.Settings["tol"].(float64); ok {
			ends := []float64{axis.of(trace[0]), axis.of(last)}
			chart.Series = append(chart.Series,
				plot.Series{Label: "--tol", X: ends, Y: []float64{100 * tol, 100 * tol}, Style: plot.Dotted, Colour: plot.Neutral})
		}
		if axis.name == byRounds.name {
			chart.X, chart.Caption = rounds, "The true gap lies between the two curves. Early rounds may prove nothing."
		}
		blocks = append(blocks, chart)
	}
	for _, q := range []*quality{objective, ownTestFigure(s, last.Test)} {
		if q != nil {
			series := curve("", byRounds, q.axis(), func(p solver.Point) float64 { return q.of(p.Evaluation) })
			blocks = append(blocks, &plot.Chart{Title: capital(q.name) + " against rounds",
				X: rounds, Y: q.axis(), Series: []plot.Series{series}})
		}
	}
	return blocks
}

// applies is false for a setting that the run's method does not have.
func applies(s *rundir.Summary, name string) bool {
	ofSGD := func(each settings.Setting) bool {
		return each.Name == strings.ReplaceAll(name, "_", "-") && each.Is(settings.OfSGD) && !each.Is(settings.OfNewton)
	}
	return !isNewton(s) || name != "step_steered" && name != "momentum_ramped" && !slices.ContainsFunc(settings.All, ofSGD)
}

// hasNewton reports whether any of some settings took Newton rounds.
func hasNewton(points []*point) bool {
	return slices.ContainsFunc(points, func(p *point) bool { return p.any != nil && isNewton(p.any) })
}

// gapBound is the worst of the repeats', since a mean would bound none of them.
func (p *point) gapBound() (worst float64) {
	for _, run := range p.done {
		worst = math.Max(worst, orNaN(run.Summary.GapBound))
	}
	return worst
}

// gapChart follows the bounds of some settings of a sweep, or is nil if none has one.
func (s *sweepPage) gapChart(points []*point, cut slice) *plot.Chart {
	chart, last := &plot.Chart{Title: "Proven gap against rounds: " + cut.title(points), Y: gapAxis}, 0.0
	for place, p := range points {
		gap := func(at sweepdir.Point) float64 { return gapPercent(at.Point) }
		traces, _ := p.traces(gap) // the other charts tell of what is unreadable
		if isNewton(p.any) && len(traces) > 0 {
			series := meanCurve(traces, sweepdir.Rounds.Of, sweepdir.Rounds.Of, gap)
			series.Label, series.Colour, series.Band = s.label(p, cut), s.colour(p, cut.lines, place), true
			chart.Series, last = append(chart.Series, series), max(last, slices.Max(series.X))
		}
	}
	if chart.X = roundsAxis(int64(last)); chart.Series == nil {
		return nil
	}
	return chart
}
