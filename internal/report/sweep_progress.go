package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/jobs/sweepdir"
)

// costAxis is a way to count what the runs of a sweep have spent.
type costAxis struct {
	name, label string
	sweepdir.Cost
	write func(float64) string
}

var (
	inSteps     = costAxis{bySteps.name, bySteps.label, sweepdir.Cost{Of: func(p sweepdir.Point) float64 { return float64(p.Steps) }}, nil}
	inRounds    = costAxis{"rounds", "rounds", sweepdir.Rounds, format.Count[float64]}
	inGradients = costAxis{"gradients", "gradients of all workers", sweepdir.Gradients, format.Count[float64]}
	inBytes     = costAxis{"bytes", "bytes sent by a worker", sweepdir.Bytes, format.Count[float64]}
	inSeconds   = costAxis{bySeconds.name, bySeconds.label, sweepdir.Seconds, format.Duration}
	inModelled  = costAxis{"modelled seconds", "modelled seconds, not measured", sweepdir.Modelled, format.Duration}
)

// workAxis is the steps only where a step is the same work for all.
func workAxis(points []*point) costAxis {
	var ratios []float64
	for _, p := range points {
		if ratio := p.work() / float64(p.any.Steps); !isNewton(p.any) && !math.IsNaN(ratio) {
			ratios = append(ratios, ratio)
		}
	}
	if ratios != nil && slices.Max(ratios) > sameWork*slices.Min(ratios) {
		return inGradients
	}
	return inSteps
}

func (s *sweepPage) progress() (blocks []Block) {
	cut, figure := s.slice().few(), s.judge.traced()
	name, stem := capital(figure.name), figure.name
	y := func(at sweepdir.Point) float64 { return figure.of(at.Evaluation) }
	if s.proven {
		figure, name, stem = aboveOptimum, aboveOptimum.label, objective.name
		y = func(at sweepdir.Point) float64 { return at.Suboptimality }
	}
	blocks = append(blocks, Paragraph(cut.about+"A run of one round has one point."))
	var unreadable error
	charts := map[string][]*plot.Chart{}
	longest := 0
	for _, points := range cut.panels {
		if gap := s.gapChart(points, cut); gap != nil {
			blocks = append(blocks, gap)
		}
		traces := make([][][]sweepdir.Point, len(points))
		for i, p := range points {
			var err error
			traces[i], err = p.traces(y)
			unreadable = cmp.Or(unreadable, err)
		}
		for _, axis := range []costAxis{workAxis(points), inRounds, inBytes, inSeconds, inModelled} {
			if chart := s.curves(points, traces, cut, axis, y); chart.Series != nil {
				against := " against " + axis.name + ": " + cut.title(points)
				chart.Name, chart.Title, chart.Y = stem+against, name+against, figure.axis()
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
func (s *sweepPage) curves(points []*point, traces [][][]sweepdir.Point,
	cut slice, axis costAxis, y func(sweepdir.Point) float64) *plot.Chart {
	chart := &plot.Chart{X: plot.Axis{Label: axis.label, Log: true}}
	if axis.name == bySeconds.name && slices.ContainsFunc(points, (*point).emulated) {
		chart.X.Label, chart.Caption = "seconds on shared cores, evaluation included",
			"Workers shared cores, so these times are not a cluster's. "
	}
	if axis.name == byRounds.name && hasNewton(points) && slices.ContainsFunc(points, func(p *point) bool { return !isNewton(p.any) }) {
		chart.Note = "A Newton round reads all rows and sends several messages."
	}
	for place, p := range points {
		along := inSteps
		if isNewton(p.any) || p.Outside { // which may have no steps
			along = inRounds
		}
		series := meanCurve(traces[place], along.Of, axis.Of, y)
		if isNewton(p.any) && (axis.name == inSteps.name || axis.name == inGradients.name) || !slices.ContainsFunc(series.X, chart.X.Shows) {
			chart.Caption += fmt.Sprintf("%s is left out, since it has no %s to compare. ", s.label(p, cut), axis.name)
			continue
		}
		series.Label, series.Colour, series.Band = s.label(p, cut), s.colour(p, cut.lines, place), true
		chart.Series = append(chart.Series, series)
	}
	if slices.ContainsFunc(chart.Series, func(s plot.Series) bool { return strings.HasSuffix(s.Label, edgeMark) }) {
		chart.Note = strings.TrimSpace(chart.Note + " " + edgeMark + " At the edge of the grid.")
	}
	if target := s.results.Target; target > 0 && chart.Series != nil && (s.proven || s.judge == excessRisk) {
		var xs []float64
		for _, series := range chart.Series {
			xs = append(xs, slices.DeleteFunc(slices.Clone(series.X), func(x float64) bool { return !chart.X.Shows(x) })...)
		}
		chart.Series = append(chart.Series, plot.Series{
			Label: "target", X: []float64{slices.Min(xs), slices.Max(xs)}, Y: []float64{target, target}, Style: plot.Dotted, Colour: plot.Neutral,
		})
	}
	return chart
}

// traces reads the points of each repeat that have a figure, less the start.
func (p *point) traces(figure func(sweepdir.Point) float64) (traces [][]sweepdir.Point, unreadable error) {
	for _, run := range p.done {
		trace, err := run.Trace()
		unreadable = cmp.Or(unreadable, err)
		trace = slices.DeleteFunc(trace, func(at sweepdir.Point) bool { return at.Round == 0 || !format.Finite(figure(at)) })
		if len(trace) > 0 {
			traces = append(traces, trace)
		}
	}
	return traces, unreadable
}

// meanCurve averages repeats where, along steps or rounds, the first was evaluated. Repeats
// with automatic settings are evaluated elsewhere, and may end sooner.
func meanCurve(traces [][]sweepdir.Point, along, x, y func(sweepdir.Point) float64) (series plot.Series) {
	if len(traces) == 0 {
		return series
	}
	for _, at := range traces[0] {
		var xs, ys []float64
		for _, trace := range traces {
			i, exact := slices.BinarySearchFunc(trace, along(at), func(p sweepdir.Point, place float64) int {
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
