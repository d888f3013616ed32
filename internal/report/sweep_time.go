package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

// slice is the part of a grid whose runs are followed through time. One key has a line for each
// of its values, at that value's best step. Each setting of the other keys has a panel.
type slice struct {
	// lines is that one key, or empty; others are the panels' keys, but for the workers.
	lines, others []string
	// panels hold a point for each line.
	panels [][]*point
	about  string
}

func (s *sweepPage) slice() slice {
	lines := slices.DeleteFunc(append(s.varied(pairedKey), s.plotKeys()...), func(key string) bool { return key == "workers" })
	cut := slice{lines: lines[:min(1, len(lines))]}
	cut.others = s.except(append([]string{"workers", "step"}, cut.lines...)...)
	for _, part := range s.sorted(keep(s.points, (*point).sound), append([]string{"workers"}, cut.others...)...) {
		var best []*point
		for _, line := range s.bestParts(s.sorted(part, cut.lines...), mostSeries) {
			best = append(best, cmp.Or(least(line, s.score), line[0]))
		}
		cut.panels = append(cut.panels, best)
	}
	if len(s.varied("step")) > 0 && !slices.Contains(cut.lines, "step") {
		cut.about = fmt.Sprintf("Each %s is shown at its best step. ", symbol(cut.lines[0]))
	}
	if len(cut.lines) > 0 && len(s.values[cut.lines[0]]) > mostSeries {
		cut.about += fmt.Sprintf("Only the best %d values of %s are drawn. ", mostSeries, symbol(cut.lines[0]))
	}
	return cut
}

// few thins the panels of a large grid, and says so.
func (cut slice) few() slice {
	const most = 6
	if len(cut.panels) > most {
		cut.about += fmt.Sprintf("These are %d of %s panels. ", most, format.Count(len(cut.panels)))
	}
	cut.panels = evenly(cut.panels, most)
	return cut
}

// title names all that the points of a panel share.
func (cut slice) title(panel []*point) string {
	return strings.TrimSuffix("P = "+format.Count(panel[0].any.Workers)+", "+panel[0].describe(cut.others...), ", ")
}

// evenly picks at most some of a list, its ends included.
func evenly[T any](list []T, most int) (picked []T) {
	if len(list) <= most {
		return list
	}
	for i := range most {
		picked = append(picked, list[i*(len(list)-1)/(most-1)])
	}
	return picked
}

func (s *sweepPage) label(p *point, cut slice) string {
	return p.describe(slices.Compact(append(slices.Clone(cut.lines), s.varied("step")...))...)
}

var (
	byBytes    = progressAxis{"bytes", "bytes sent by a worker", func(p solver.Point) float64 { return float64(p.Bytes) }}
	byModelled = progressAxis{"modelled seconds", "modelled seconds, not measured", func(p solver.Point) float64 {
		return orNaN(p.ModelledSeconds)
	}}
)

func (s *sweepPage) progress() (blocks []Block) {
	cut, figure := s.slice().few(), s.judge.traced()
	name := capital(figure.name)
	if s.proven {
		figure, name = aboveOptimum, aboveOptimum.label
	}
	blocks = append(blocks, Paragraph(cut.about+"A run of one round has one point."))
	y := func(at solver.Point) float64 { return figure.of(at.Evaluation) }
	var unreadable error
	charts := map[string][]*plot.Chart{}
	longest := 0
	for _, points := range cut.panels {
		if gap := s.gapChart(points, cut); gap != nil {
			blocks = append(blocks, gap)
		}
		traces := make([][][]solver.Point, len(points))
		for i, p := range points {
			var err error
			traces[i], err = p.traces(y, s.proven)
			unreadable = cmp.Or(unreadable, err)
		}
		for _, axis := range []progressAxis{bySteps, byRounds, byBytes, bySeconds, byModelled} {
			if chart := s.curves(points, traces, cut, axis, y); chart.Series != nil {
				against := " against " + axis.name + ": " + cut.title(points)
				chart.Name, chart.Title, chart.Y = figure.name+against, name+against, figure.axis()
				blocks, charts[axis.name] = append(blocks, chart), append(charts[axis.name], chart)
			}
		}
	}
	for _, alike := range charts {
		var ends []float64
		for _, chart := range alike {
			for _, series := range chart.Series {
				ends, longest = append(ends, slices.Min(series.Y), slices.Max(series.Y)), max(longest, len(series.X))
			}
		}
		for _, chart := range alike {
			if s.proven && len(s.apart) == 0 { // so that panels can stand side by side
				chart.Y.Cover = ends
			}
		}
	}
	if longest < fewPoints && !hasNewton(s.points) {
		blocks = slices.Insert(blocks, 1, Block(sparseTrace))
	}
	if unreadable != nil {
		blocks = append(blocks, Caution("Some curves are missing: "+unreadable.Error()))
	}
	return blocks
}

// curves draws a panel along one axis, and names the settings that have no place on it.
func (s *sweepPage) curves(points []*point, traces [][][]solver.Point,
	cut slice, axis progressAxis, y func(solver.Point) float64) *plot.Chart {
	chart := &plot.Chart{X: plot.Axis{Label: axis.label, Log: true}}
	if axis.name == bySeconds.name && slices.ContainsFunc(points, (*point).emulated) {
		chart.X.Label, chart.Caption = "seconds on shared cores, evaluation included",
			"Workers shared cores, so these times are not a cluster's. "
	}
	if axis.name == byRounds.name && hasNewton(points) && slices.ContainsFunc(points, func(p *point) bool { return !isNewton(p.any) }) {
		chart.Note = "A Newton round reads all rows and sends several messages."
	}
	for place, p := range points {
		along := bySteps
		if isNewton(p.any) { // whose rounds may take no steps
			along = byRounds
		}
		series := meanCurve(traces[place], along.of, axis.of, y)
		if isNewton(p.any) && axis.name == bySteps.name || !slices.ContainsFunc(series.X, chart.X.Shows) {
			chart.Caption += fmt.Sprintf("%s is left out, since it has no %s to compare. ", s.label(p, cut), axis.name)
			continue
		}
		series.Label, series.Colour, series.Band = s.label(p, cut), s.colour(p, cut.lines, place), true
		chart.Series = append(chart.Series, series)
	}
	return chart
}

// traces reads the points of each repeat that have a figure, less the start.
func (p *point) traces(figure func(solver.Point) float64, fromOptimum bool) (traces [][]solver.Point, unreadable error) {
	for i, dir := range p.dirs {
		trace, err := rundir.ReadTrace(dir)
		unreadable = cmp.Or(unreadable, err)
		if fromOptimum {
			trace = p.optima[i].measureFrom(trace)
		}
		trace = slices.DeleteFunc(trace, func(at solver.Point) bool { return at.Round == 0 || !format.Finite(figure(at)) })
		if len(trace) > 0 {
			traces = append(traces, trace)
		}
	}
	return traces, unreadable
}

// meanCurve averages repeats where, along steps or rounds, the first was evaluated. Repeats
// with automatic settings are evaluated elsewhere, and may end sooner.
func meanCurve(traces [][]solver.Point, along, x, y func(solver.Point) float64) (series plot.Series) {
	if len(traces) == 0 {
		return series
	}
	for _, at := range traces[0] {
		var xs, ys []float64
		for _, trace := range traces {
			i, exact := slices.BinarySearchFunc(trace, along(at), func(p solver.Point, place float64) int {
				return cmp.Compare(along(p), place)
			})
			if exact {
				xs, ys = append(xs, x(trace[i])), append(ys, y(trace[i]))
			} else if i > 0 && i < len(trace) {
				before, after := trace[i-1], trace[i]
				share := (along(at) - along(before)) / (along(after) - along(before))
				xs, ys = append(xs, x(before)+share*(x(after)-x(before))), append(ys, y(before)+share*(y(after)-y(before)))
			}
		}
		value := spreadOf(ys)
		series.AddSpread(spreadOf(xs).mean, value.mean, value.low, value.high)
	}
	return series
}

func (s *sweepPage) scaling() []Block {
	cut := s.slice()
	if len(s.chosen) == 0 {
		return nil
	}
	// The other keys are as in the first chosen setting.
	points := keep(slices.Concat(cut.panels...), func(p *point) bool { return p.identity(cut.others) == s.chosen[0].identity(cut.others) })
	if len(partition(points, "workers")) < 2 {
		return nil
	}
	scale, held := s.scale(), s.chosen[0].describe(cut.others...)
	if len(s.varied("step")) > 0 && !slices.Contains(cut.lines, "step") {
		held = strings.TrimPrefix(held+", each point at its best step", ", ")
	}
	timed := keep(points, func(p *point) bool { return !p.emulated() })
	x, _ := s.place("workers", points)
	chart := func(title string, y plot.Axis, points []*point, figure func(*point) spread) *plot.Chart {
		c := &plot.Chart{Name: title, Title: strings.TrimSuffix(title+": "+held, ": "), X: x, Y: y}
		for i, line := range s.bestParts(s.sorted(points, cut.lines...), mostSeries) {
			series := plot.Series{Label: line[0].describe(cut.lines...), Colour: s.colour(line[0], cut.lines, i)}
			for _, p := range line {
				value := figure(p)
				series.AddSpread(float64(p.any.Workers), value.mean, value.low, value.high)
			}
			c.Series = append(c.Series, series)
		}
		return c
	}
	quality := chart("Error against P", scale.Axis, points, scale.of)
	throughput := func(s *rundir.Summary) float64 { return float64(s.Gradients) / trainingTime(s) }
	about := "Speed-up is in gradients a second, against the fastest setting with the fewest workers. It always favours long rounds, " +
		"so read it with the error beside it."
	beside := []Block{quality}
	if hasNewton(points) {
		throughput = func(s *rundir.Summary) float64 { return 1 / trainingTime(s) }
		about = "Speed-up is in the time of a whole run, against the fastest setting with the fewest workers."
		beside = []Block{chart("Rounds against P", plot.Axis{Label: "rounds", Log: true}, points, func(p *point) spread {
			return p.over(func(s *rundir.Summary) float64 { return float64(s.Rounds) })
		})}
		if !s.allClosest() {
			beside = append(beside, quality)
		}
	}
	sizes := partition(timed, "workers")
	if len(sizes) < 2 {
		return append([]Block{Paragraph(cut.about + "Speed-up needs two values of P that each had a core for every worker.")}, beside...)
	}
	// The base is the fastest setting with the fewest workers; a slower one would flatter the rest.
	first := least(sizes[0], func(p *point) float64 { return -p.over(throughput).mean })
	if first == nil {
		return beside
	}
	base := first.over(throughput).mean / float64(first.any.Workers)
	x, _ = s.place("workers", timed)
	speedUp := chart("Speed-up", plot.Axis{Label: "speed-up over one worker", Log: true}, timed, func(p *point) spread {
		return p.over(func(s *rundir.Summary) float64 { return throughput(s) / base })
	})
	speedUp.Series = append(speedUp.Series, ideal(float64(first.any.Workers), float64(timed[len(timed)-1].any.Workers)))
	text := cut.about + about
	if len(timed) < len(points) {
		text += " Emulated settings have no speed-up."
	}
	return append([]Block{Paragraph(text), speedUp}, beside...)
}

func (s *sweepPage) timeSplit() []Block {
	cut := s.slice().few()
	blocks := []Block{Paragraph(cut.about + syncNote)}
	for _, points := range cut.panels {
		bars := &plot.Bars{Name: "time-split-" + cut.title(points), Title: "Time: " + cut.title(points), XLabel: "percent of the time",
			Parts: runParts}
		for _, p := range points {
			bars.Bars = append(bars.Bars, shareBar(cmp.Or(p.name, s.label(p, cut)), p.timeParts()...))
		}
		if slices.ContainsFunc(points, (*point).emulated) {
			bars.Title += ", on shared cores"
		}
		blocks = append(blocks, bars)
	}
	return blocks
}
