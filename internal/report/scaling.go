package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"localsgd/bench/benchfile"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/solver"
	"localsgd/internal/sys/memory"
)

// scalingPage makes the sections of a strong or weak scaling benchmark.
type scalingPage struct {
	*benchfile.Scaling
	quality string
}

const emulatedNote = "Where marked *, workers shared cores: the quality is right, but the time is not a cluster's."

func addScaling(p *Page, scaling *benchfile.Scaling) {
	last := scaling.Sizes[len(scaling.Sizes)-1]
	s := scalingPage{scaling, strings.ReplaceAll(string(last.Quality), "_", " ")}
	p.Title = fmt.Sprintf("Strong scaling: %s steps divided among the workers", format.Count(s.Steps))
	if s.Weak {
		p.Title = fmt.Sprintf("Weak scaling: %s steps for each worker", format.Count(s.Steps))
	}
	p.Subtitle = fmt.Sprintf("%s. Step size %s. %s", last.Data, format.Number(last.StepSize, 3), p.Subtitle)
	section := p.Add("Time and quality", s.findings()...)
	if len(s.Sizes) < len(s.Planned) {
		section.Add(Caution(fmt.Sprintf("The benchmark has measured only %d of its %d numbers of workers.", len(s.Sizes), len(s.Planned))))
	}
	var samples []benchfile.Sample
	s.each(func(size *benchfile.Size, run *benchfile.Run) {
		if !size.Oversubscribed {
			samples = append(samples, run.Seconds)
		}
	})
	section.Add(unsteady(samples)...)
	section.Add(s.table())
	section.Add(s.charts()...)
	p.Add("Where the time went", s.split()...)
	p.Add("The model beside the measurements", s.model()...)
	p.Add("Projection (a model, not a measurement)", s.projection()...)
	p.Add("Time to a proven optimum", s.proofs()...)
	p.Add("For an allocation request", s.allocation()...)
}

// each visits the completed runs.
func (s scalingPage) each(visit func(size *benchfile.Size, run *benchfile.Run)) {
	for i := range s.Sizes {
		for j := range s.Sizes[i].Runs {
			if run := &s.Sizes[i].Runs[j]; run.Status == solver.Completed {
				visit(&s.Sizes[i], run)
			}
		}
	}
}

func workersOf(size *benchfile.Size) string {
	if size.Oversubscribed {
		return format.Count(size.Workers) + "*"
	}
	return format.Count(size.Workers)
}

func orNaN(value *float64) float64 {
	if value == nil {
		return math.NaN()
	}
	return *value
}

// quickest is the run that reached the target first, of those with a core a worker.
func (s scalingPage) quickest() (bestSize *benchfile.Size, best *benchfile.Run) {
	s.each(func(size *benchfile.Size, run *benchfile.Run) {
		if !size.Oversubscribed && run.SecondsToTarget != nil && (best == nil || *run.SecondsToTarget < *best.SecondsToTarget) {
			bestSize, best = size, run
		}
	})
	return bestSize, best
}

func (s scalingPage) findings() []Block {
	var text string
	switch size, run := s.quickest(); {
	case run != nil:
		text = fmt.Sprintf("The quickest way to the target (%s %s) was P = %s with N = %s, in %s.",
			s.quality, format.Number(s.Target, 5), format.Count(size.Workers),
			format.Count(run.LocalSteps), format.Duration(*run.SecondsToTarget))
	case s.Target == 0:
		text = "Every run diverged; try a smaller --step."
	default:
		text = fmt.Sprintf("No run with a core for each worker reached the target (%s %s).", s.quality, format.Number(s.Target, 5))
	}
	if link := s.Link(); link != nil {
		text += fmt.Sprintf(" On %s, the model puts half the time into local steps at about N = %s, and nine tenths at about N = %s.",
			describeJob(link.Job), roughly(link.Costs.StepsFor(link.Ranks, 0.5)), roughly(link.Costs.StepsFor(link.Ranks, 0.9)))
	}
	return []Block{Finding(text)}
}

// roughly rounds a count up to two digits.
func roughly(count float64) string {
	unit := math.Pow(10, max(0, math.Floor(math.Log10(count))-1))
	return format.Count(math.Ceil(count/unit) * unit)
}

func (s scalingPage) table() *Table {
	table := &Table{
		Header: []string{"P", "hosts", "N", "rounds", "time", "spread", "speed-up", "efficiency", s.quality, "time to target"},
		Note: "Speed-up is in steps a second, against the fastest run with the fewest workers, which counts as 100% efficient. " +
			"It ignores quality; the time to the target does not.",
	}
	_, best := s.quickest()
	for _, size := range s.Sizes {
		for j, run := range size.Runs {
			first := []string{workersOf(&size), format.Count(len(size.Hosts)), format.Count(run.LocalSteps)}
			if run.Status != solver.Completed {
				table.Add(append(first, format.Missing, format.Missing, format.Missing,
					format.Missing, format.Missing, string(run.Status), format.Missing)...)
				continue
			}
			toTarget := "not reached"
			if run.SecondsToTarget != nil {
				toTarget = format.Duration(*run.SecondsToTarget)
			}
			table.Add(append(first, format.Count(run.Rounds), format.Duration(run.Seconds.Median),
				halfRange(run.Seconds), times(orNaN(run.SpeedUp)),
				format.Percent(orNaN(run.Efficiency), 0), format.Number(size.Quality.Of(run.Final), 5), toTarget)...)
			if &size.Runs[j] == best {
				table.Mark()
			}
		}
	}
	if slices.ContainsFunc(s.Sizes, func(size benchfile.Size) bool { return size.Oversubscribed }) {
		table.Note += " " + emulatedNote
	}
	return table
}

// byLength makes a series for each N, of a figure against the workers.
func (s scalingPage) byLength(figure func(size *benchfile.Size, run *benchfile.Run) benchfile.Sample) []plot.Series {
	series := make([]plot.Series, len(s.LocalSteps))
	for i, n := range s.LocalSteps {
		series[i] = plot.Series{Label: "N = " + format.Count(n), Colour: i + 1}
	}
	s.each(func(size *benchfile.Size, run *benchfile.Run) {
		if i := slices.Index(s.LocalSteps, run.LocalSteps); i >= 0 {
			addSample(&series[i], float64(size.Workers), figure(size, run))
		}
	})
	return series
}

// inProportion gives a figure that follows from a run's time the same spread, or its inverse.
func inProportion(value *float64, size *benchfile.Size, run *benchfile.Run, power float64) benchfile.Sample {
	if size.Oversubscribed {
		value = nil
	}
	one := orNaN(value) * math.Pow(run.Seconds.Min/run.Seconds.Median, power)
	other := orNaN(value) * math.Pow(run.Seconds.Max/run.Seconds.Median, power)
	return benchfile.Sample{Median: orNaN(value), Min: min(one, other), Max: max(one, other)}
}

func (s scalingPage) speedUps() []plot.Series {
	return s.byLength(func(size *benchfile.Size, run *benchfile.Run) benchfile.Sample {
		return inProportion(run.SpeedUp, size, run, -1)
	})
}

func ideal(workers ...float64) plot.Series {
	return plot.Series{Label: "ideal", X: workers, Y: workers, Style: plot.Dotted, Colour: plot.Neutral}
}

func (s scalingPage) charts() (charts []Block) {
	var counts, timed []float64
	for _, size := range s.Sizes {
		counts = append(counts, float64(size.Workers))
		if !size.Oversubscribed {
			timed = append(timed, float64(size.Workers))
		}
	}
	workers := plot.Axis{Label: "workers P", Log: true, Ticks: plot.TicksAt(counts...)}
	if len(timed) > 1 {
		efficiency := s.byLength(func(size *benchfile.Size, run *benchfile.Run) benchfile.Sample {
			return inProportion(run.Efficiency, size, run, -1)
		})
		flat := ideal(timed...)
		flat.Y = slices.Repeat([]float64{1}, len(timed))
		toTarget := s.byLength(func(size *benchfile.Size, run *benchfile.Run) benchfile.Sample {
			return inProportion(run.SecondsToTarget, size, run, 1)
		})
		charts = append(charts,
			&plot.Chart{Title: "Speed-up", X: workers, Y: plot.Axis{Label: "speed-up over one worker", Log: true},
				Series: append(s.speedUps(), ideal(timed...))},
			&plot.Chart{Title: "Efficiency", X: workers,
				Y: plot.Axis{Label: "speed-up divided by P", Zero: true}, Series: append(efficiency, flat)},
			&plot.Chart{Title: "Time to the target", Caption: "A run that did not reach the target has no point.",
				X: workers, Y: plot.Axis{Label: "seconds", Log: true}, Series: toTarget})
	}
	quality := s.byLength(func(size *benchfile.Size, run *benchfile.Run) benchfile.Sample {
		return benchfile.Summarise([]float64{size.Quality.Of(run.Final)})
	})
	target := plot.Series{Label: "target", X: counts,
		Y: slices.Repeat([]float64{s.Target}, len(counts)), Style: plot.Dotted, Colour: plot.Neutral}
	return append(charts, &plot.Chart{Title: "Quality at the end",
		X: workers, Y: plot.Axis{Label: s.quality, Log: true}, Series: append(quality, target)})
}

func (s scalingPage) split() []Block {
	table := &Table{Header: splitHeader("ms", "P", "N"), Note: splitNote}
	var figures []Block
	var bars *plot.Bars
	s.each(func(size *benchfile.Size, run *benchfile.Run) {
		table.Add(append([]string{workersOf(size), format.Count(run.LocalSteps)}, splitCells(run.Split, 1e3)...)...)
		if title := fmt.Sprintf("P = %s: %s", workersOf(size), describeJob(size.Job)); bars == nil || bars.Title != title {
			bars = &plot.Bars{Name: fmt.Sprint("time-split-p", size.Workers), Title: title, XLabel: "percent of the time",
				Parts: splitNames}
			figures = append(figures, bars)
		}
		bars.Bars = append(bars.Bars, splitBar("N = "+format.Count(run.LocalSteps), run.Split))
	})
	if figures == nil {
		return nil
	}
	return append(figures, table)
}

func (s scalingPage) model() []Block {
	costs := &Table{
		Header: []string{"P", "step", "restart", "latency", "message", "Allreduce, rested", "Allreduce, sustained", "bandwidth"},
		Note:   "Each cost is timed in a loop of its own. None is fitted to the runs.",
	}
	compared := &Table{Header: []string{"P", "N", "measured", "spread", "predicted", "error"}}
	chart := &plot.Chart{
		Name: "model", Title: "Measured and predicted time",
		X: plot.Axis{Label: "local steps a round, N", Log: true, Ticks: plot.TicksAt(s.LocalSteps...)},
		Y: plot.Axis{Label: "seconds", Log: true},
	}
	worst := 0.0
	for _, size := range s.Sizes {
		if c := size.Costs; size.Oversubscribed {
			continue
		} else if c.Ranks == 1 {
			costs.Add(format.Count(size.Workers), format.Duration(c.Step.Median), format.Duration(c.Restart.Median),
				format.Missing, format.Missing, format.Missing, format.Missing, format.Missing)
		} else {
			costs.Add(format.Count(size.Workers), format.Duration(c.Step.Median),
				format.Duration(c.Restart.Median), format.Duration(c.Latency.Median),
				memory.Format(float64(c.Bytes)), format.Duration(c.Rested.Median),
				format.Duration(c.Sustained.Median), memory.Format(c.Bandwidth())+"/s")
		}
		measured, predicted := plot.Series{Label: "P = " + format.Count(size.Workers), Style: plot.Points, Colour: len(costs.Rows)},
			plot.Series{Style: plot.Dashed, Colour: len(costs.Rows)}
		for _, run := range size.Runs {
			if run.Predicted != nil {
				off := *run.Predicted/run.Seconds.Median - 1
				worst = max(worst, math.Abs(off))
				compared.Add(format.Count(size.Workers), format.Count(run.LocalSteps), format.Duration(run.Seconds.Median),
					halfRange(run.Seconds), format.Duration(*run.Predicted), fmt.Sprintf("%+.0f%%", 100*off))
				addSample(&measured, float64(run.LocalSteps), run.Seconds)
				predicted.Add(float64(run.LocalSteps), *run.Predicted)
			}
		}
		chart.Series = append(chart.Series, predicted, measured)
	}
	if compared.Rows == nil {
		return nil
	}
	chart.Series = append(chart.Series, plot.Series{Label: "predicted", Style: plot.Dashed, Colour: plot.Neutral})
	verdict := Block(Finding("The predicted times are off by at most " + format.Percent(worst, 0) + "."))
	if worst > 0.25 {
		verdict = Caution("The predicted times are off by up to " + format.Percent(worst, 0) +
			". The machine was busy, or the model misses something here; trust its projection no further than that.")
	}
	return []Block{
		verdict,
		Code("time = rounds x max(N x step + restart + rested Allreduce, sustained Allreduce)"), costs, chart, compared,
	}
}
