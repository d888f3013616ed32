package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/jobs/sweepdir"
)

// Large grids are drawn in part, the best parts first.
const mostPanels, mostSeries = 12, 7

// plotKeys orders the grid's keys by their claim to an axis.
func (s *sweepPage) plotKeys() []string {
	keys := s.varied("schedule", "step", "workers")
	if s.judge != s.training && s.judge != aboveOptimum {
		keys = append(s.varied(sweepdir.ObjectiveKeys...), keys...) // the grid's question is then which objective
		if len(s.varied("schedule")) > 0 {
			keys = slices.Concat(s.varied("schedule", "step"), s.varied(sweepdir.ObjectiveKeys...), s.varied("workers"))
		}
	}
	keys = slices.DeleteFunc(append(keys, s.except(keys...)...), func(key string) bool {
		return slices.Contains(s.apart, key) || key == pairedKey
	})
	// The names of [[runs]] are too long for an axis, so they get the lines.
	return slices.Insert(keys, min(1, len(keys)), s.varied(pairedKey)...)
}

// fewLines keeps the first line, which is the baseline, those from outside, and then the best.
func (s *sweepPage) fewLines(lines [][]*point) [][]*point {
	return bestParts(lines, mostSeries, func(p *point) float64 {
		if p == lines[0][0] || p.Outside {
			return math.Inf(-1)
		}
		return s.score(p)
	})
}

// bestParts keeps the parts that hold the best points, in their order.
func bestParts(parts [][]*point, most int, score func(*point) float64) [][]*point {
	scores := map[*point]float64{}
	for _, part := range parts {
		scores[part[0]] = math.Inf(1)
		if best := least(part, score); best != nil {
			scores[part[0]] = score(best)
		}
	}
	ranked := slices.SortedStableFunc(slices.Values(parts), func(a, b []*point) int { return cmp.Compare(scores[a[0]], scores[b[0]]) })
	ranked = ranked[:min(len(ranked), most)]
	return slices.DeleteFunc(slices.Clone(parts), func(part []*point) bool {
		return !slices.ContainsFunc(ranked, func(other []*point) bool { return other[0] == part[0] })
	})
}

// errorScale turns the judge's figure into one that a log axis spreads out.
type errorScale struct {
	plot.Axis
	of    func(p *point) spread
	write func(float64) string
}

// closestPercent, in percent, is where objectives nearer to the best are drawn.
const closestPercent = 0.01

// allClosest reports whether plots of the error would show nothing.
func (s *sweepPage) allClosest() bool {
	return s.judge == objective && !slices.ContainsFunc(s.points, func(p *point) bool {
		return !p.sound() || !(100*p.gapBound() <= closestPercent)
	})
}

// scale measures an objective from its optimum or, where that is not known, from the best one found.
func (s *sweepPage) scale() errorScale {
	if s.proven {
		return errorScale{aboveOptimum.axis(), func(p *point) spread { return p.quality(aboveOptimum) }, aboveOptimum.format}
	}
	if s.judge != objective {
		write := s.judge.format
		if s.judge == excessRisk {
			write = func(risk float64) string { return format.Scientific(risk, 2) }
		}
		return errorScale{s.judge.axis(), func(p *point) spread { return p.quality(s.judge) }, write}
	}
	lowest := map[string]float64{}
	for _, group := range partition(s.points, s.apart...) {
		if best := least(group, func(p *point) float64 { return p.quality(objective).low }); best != nil {
			lowest[best.identity(s.apart)] = max(best.quality(objective).low, math.SmallestNonzeroFloat32)
		}
	}
	return errorScale{plot.Axis{Label: "objective, % above the best run", Log: true}, func(p *point) spread {
		base, q := lowest[p.identity(s.apart)], p.quality(objective)
		above := func(value float64) float64 { return max(closestPercent, 100*(value/base-1)) }
		return spread{mean: above(q.mean), low: above(q.low), high: above(q.high)}
	}, func(value float64) string {
		if value <= closestPercent*1.001 {
			return fmt.Sprintf("≤%g%%", closestPercent)
		}
		return format.Number(value, 2) + "%"
	}}
}

// landscape draws the error against one key, with a line or a row for each value of a
// second, in a panel for each setting of the rest.
func (s *sweepPage) landscape() (blocks []Block) {
	keys := s.plotKeys()
	if len(keys) == 0 {
		return nil
	}
	if s.allClosest() {
		return []Block{Paragraph(fmt.Sprintf("Every run is proven within %g%% of its optimum, so the settings differ only in their cost.",
			closestPercent))}
	}
	across, lines := keys[0], keys[1:min(2, len(keys))]
	if across == pairedKey {
		lines = keys
	}
	rest, scale := s.except(keys[:min(2, len(keys))]...), s.scale()
	all := s.sorted(s.points, rest...)
	panels := bestParts(all, mostPanels, s.score)
	if s.judge == objective || s.proven {
		blocks = append(blocks, s.origin())
	}
	if len(panels) < len(all) {
		blocks = append(blocks, Paragraph(fmt.Sprintf("These are the best %d of %s panels.", len(panels), format.Count(len(all)))))
	}
	// The panels share a scale.
	y, low, high := scale.Axis, math.Inf(1), 0.0
	for _, p := range slices.Concat(panels...) {
		if e := scale.of(p); y.Shows(e.mean) {
			low, high = min(low, e.mean), max(high, e.mean)
			y.Cover = append(y.Cover, e.low, e.high)
		}
	}
	var charts, maps []Block
	for _, panel := range panels {
		title := func(text string) string { return strings.TrimSuffix(text+": "+panel[0].place(rest...), ": ") }
		chart := s.errorChart(panel, across, lines, scale)
		chart.Title, chart.Y, chart.Note = title("Error against "+symbol(across)), y, s.tunedNote
		s.markEdges(chart, panel, across, func(p *point) float64 { return scale.of(p).mean })
		charts = append(charts, chart)
		if len(lines) > 0 && lines[0] != pairedKey {
			heat := s.heatMap(panel, across, lines[0], scale)
			heat.Title, heat.Min, heat.Max = title(symbol(across)+" x "+symbol(lines[0])), low, high
			maps = append(maps, heat)
		}
	}
	about := fmt.Sprintf("The maps show the same figure (%s). Paler is better, and the chosen setting has a frame.", scale.Label)
	blocks = append(blocks, charts...)
	switch {
	case len(maps) == 1:
		maps[0].(*plot.HeatMap).Caption = strings.Replace(about, "maps show", "map shows", 1)
	case len(maps) > 1:
		blocks = append(blocks, Paragraph(about))
	}
	return append(blocks, maps...)
}

// place gives each value of a key its position on an axis, among some points.
func (s *sweepPage) place(key string, points []*point) (plot.Axis, map[string]float64) {
	axis, at := plot.Axis{Label: key, Log: true}, map[string]float64{}
	for _, part := range partition(points, key) {
		value := part[0].values[key]
		at[value] = magnitude(value)
		if key == "schedule" && !format.Finite(at[value]) {
			at[value] = meanRoundLength(part)
		} else if !axis.Shows(at[value]) {
			axis.Log = false
		}
	}
	axis.Words = !axis.Log
	for i, value := range s.values[key] {
		if !axis.Log {
			at[value] = float64(i) // words and zeros have no place on a log axis
		}
		if position, present := at[value]; present && axis.Shows(position) {
			axis.Ticks, axis.Cover = append(axis.Ticks, plot.Tick{Value: position, Label: value}), append(axis.Cover, position)
		}
	}
	axis.Label = cmp.Or(map[string]string{"schedule": "local steps a round, N", "workers": "workers P"}[key], symbol(key))
	return axis, at
}

// meanRoundLength places a schedule that is not one number.
func meanRoundLength(points []*point) float64 {
	var lengths []float64
	for _, p := range points {
		if p.any != nil && p.any.Rounds > 0 {
			lengths = append(lengths, float64(p.any.Steps)/float64(p.any.Rounds))
		}
	}
	return spreadOf(lengths).mean
}

// colour is the same for a value in every chart, where there are colours enough.
func (s *sweepPage) colour(p *point, keys []string, place int) int {
	if len(keys) == 1 && len(s.values[keys[0]]) <= plot.Colours {
		place = slices.Index(s.values[keys[0]], p.values[keys[0]])
	}
	return place + 1
}

func (s *sweepPage) errorChart(panel []*point, across string, lines []string, scale errorScale) *plot.Chart {
	x, at := s.place(across, panel)
	chart, all := &plot.Chart{X: x}, s.sorted(panel, lines...)
	for i, line := range s.fewLines(all) {
		series := plot.Series{Label: line[0].place(lines...), Colour: s.colour(line[0], lines, i)}
		slices.SortStableFunc(line, func(a, b *point) int { return cmp.Compare(at[a.values[across]], at[b.values[across]]) })
		for _, p := range line {
			e := scale.of(p)
			series.AddSpread(at[p.values[across]], e.mean, e.low, e.high)
		}
		if broken := len(keep(line, func(p *point) bool { return p.diverged > 0 })); broken == len(line) {
			series.Label += " (diverged)"
		} else if broken > 0 {
			series.Label += fmt.Sprintf(" (%d diverged)", broken)
		}
		chart.Series = append(chart.Series, series)
	}
	if len(chart.Series) < len(all) {
		chart.Caption = fmt.Sprintf("These are %d of %d lines: the first, and the best.", len(chart.Series), len(all))
	}
	return chart
}

func (s *sweepPage) heatMap(panel []*point, across, up string, scale errorScale) *plot.HeatMap {
	x, _ := s.place(across, panel)
	heat := &plot.HeatMap{XLabel: x.Label, YLabel: symbol(up), Columns: s.values[across],
		Rows: s.values[up], Log: scale.Log, Format: scale.write}
	for range heat.Rows {
		heat.Cells = append(heat.Cells, slices.Repeat([]plot.Cell{{Value: math.NaN()}}, len(heat.Columns)))
	}
	for _, p := range panel {
		cell := plot.Cell{Value: scale.of(p).mean, Marked: s.isChosen(p)}
		if !p.sound() {
			cell.Text = p.state()
		}
		heat.Cells[slices.Index(heat.Rows, p.values[up])][slices.Index(heat.Columns, p.values[across])] = cell
	}
	return heat
}

func (p *point) timeParts() []float64 {
	parts := make([]float64, len(runParts))
	for i := range parts {
		parts[i] = p.over(func(s *rundir.Summary) float64 { return partsOf(s.Seconds)[i] }).mean
	}
	return parts
}
