package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/jobs/sweepdir"
)

// slice is the part of a grid whose runs are followed through time. One key has a line for each
// of its values, at that value's best step. Each setting of the other keys has a panel.
type slice struct {
	// lines is that one key, or empty; others are the panels' keys, but for the workers.
	lines, others []string
	// tuned are the keys of which each line has its best value.
	tuned []string
	// panels hold a point for each line.
	panels [][]*point
	about  string
}

func (s *sweepPage) slice() slice {
	tuned := s.varied(s.results.Tuned()...)
	lines := slices.DeleteFunc(append(s.varied(pairedKey), s.plotKeys()...), func(key string) bool {
		return key == "workers" || s.results.Tune != nil && slices.Contains(tuned, key)
	})
	cut := slice{lines: lines[:min(1, len(lines))]}
	cut.tuned = slices.DeleteFunc(tuned, func(key string) bool { return slices.Contains(cut.lines, key) })
	points := keep(s.points, (*point).sound)
	if len(cut.tuned) > 0 {
		points = keep(s.tunedFor(sweepdir.LeastError).points, (*point).sound)
		cut.about = fmt.Sprintf("Each line is shown at its best %s. ", strings.Join(symbols(cut.tuned), " and "))
	}
	cut.others = s.except(slices.Concat([]string{"workers"}, cut.tuned, cut.lines)...)
	for _, part := range s.sorted(points, append([]string{"workers"}, cut.others...)...) {
		cut.panels = append(cut.panels, slices.Concat(s.fewLines(s.sorted(part, cut.lines...))...))
	}
	if len(cut.lines) > 0 && len(s.values[cut.lines[0]]) > mostSeries {
		cut.about += fmt.Sprintf("Only %d values of %s are drawn: the first, and the best. ", mostSeries, symbol(cut.lines[0]))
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
	return strings.TrimSuffix(fmt.Sprintf("P = %d, %s", panel[0].any.Workers, panel[0].place(cut.others...)), ", ")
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
	label := strings.Trim(p.place(cut.lines...)+", "+p.describe(cut.tuned...), ", ")
	if len(cut.tuned) > 0 && p.Edge[sweepdir.LeastError] {
		label += edgeMark
	}
	return label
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
	scale, held := s.scale(), s.chosen[0].place(cut.others...)
	timed := keep(points, (*point).timed)
	x, _ := s.place("workers", points)
	chart := func(title string, y plot.Axis, points []*point, figure func(*point) spread) *plot.Chart {
		c := &plot.Chart{Name: title, Title: strings.TrimSuffix(title+": "+held, ": "), X: x, Y: y}
		for i, line := range s.fewLines(s.sorted(points, cut.lines...)) {
			series := plot.Series{Label: line[0].place(cut.lines...), Colour: s.colour(line[0], cut.lines, i)}
			for _, p := range line {
				value := figure(p)
				series.AddSpread(float64(p.any.Workers), value.mean, value.low, value.high)
			}
			c.Series = append(c.Series, series)
		}
		if len(cut.tuned) > 0 {
			tuned := s.tunedFor(sweepdir.LeastError)
			c.Note = tuned.tunedNote
			tuned.markEdges(c, points, "workers", func(p *point) float64 { return figure(p).mean })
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
		for _, p := range keep(points, func(p *point) bool { return !p.Outside }) {
			bars.Bars = append(bars.Bars, shareBar(cmp.Or(p.Name, s.label(p, cut)), p.timeParts()...))
		}
		if bars.Bars == nil {
			continue
		}
		if slices.ContainsFunc(points, (*point).emulated) {
			bars.Title += ", on shared cores"
		}
		blocks = append(blocks, bars)
	}
	return blocks
}
