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

// targetCosts are what papers report of reaching a target. Measured seconds are left to results.csv,
// since they include the evaluations that find the target.
var targetCosts = []costAxis{inRounds, inGradients, inBytes, inModelled}

// toTarget is NaN unless every repeat reached it, since the mean of some would flatter the setting.
func (p *point) toTarget(cost costAxis) spread { return p.overRuns(cost.ToTarget) }

func (p *point) roundsToTarget() float64 { return p.toTarget(inRounds).mean }

// target gives the cost of reaching the sweep's target, with each curve tuned for the fewest rounds.
func (s *sweepPage) target() []Block {
	if s.results.Target == 0 {
		return nil
	}
	if s.countRuns(func(r *sweepdir.Run) bool { return r.Completed() && math.IsNaN(r.Suboptimality()) }) > 0 {
		return []Block{Caution("F* is not known for all runs, so the target cannot be judged. " +
			"A sweep finds it after its runs; repeat the sweep command, without --slurm if no job is left.")}
	}
	tuned := s.tunedFor(sweepdir.FewestRounds)
	costs := slices.DeleteFunc(slices.Clone(targetCosts), func(cost costAxis) bool {
		return least(tuned.points, func(p *point) float64 { return p.toTarget(cost).mean }) == nil
	})
	blocks := append(tuned.targetFindings(s.keys), tuned.targetTable(s.varied(s.results.Tuned()...), costs))
	for _, across := range tuned.varied("workers", "schedule") {
		for _, cost := range costs {
			blocks = append(blocks, tuned.targetCharts(across, cost)...)
		}
	}
	return blocks
}

// targetFindings names the winner of each problem, among the rows of the table. keys has the tuned ones too.
func (s *sweepPage) targetFindings(keys []string) (blocks []Block) {
	by := slices.Concat(s.posed, s.varied("workers"))
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(by, key) })
	goal := "F - F* = " + format.Short(s.results.Target)
	for _, group := range evenly(s.sorted(s.points, by...), mostFindings) {
		text := "No setting reached " + goal + "."
		if best := least(group, (*point).roundsToTarget); best != nil {
			rounds := best.roundsToTarget()
			text = fmt.Sprintf("%s was reached soonest in %s", goal, format.Counted(rounds, "round"))
			if named := best.describe(keys...); named != "" {
				text += ", by " + named
			}
			if tied := len(distinct(keep(group, func(p *point) bool { return p.roundsToTarget() == rounds }))) - 1; tied > 0 {
				text += " and " + format.Counted(tied, "other")
			}
			text += "."
		}
		if len(by) > 0 {
			text = "With " + group[0].place(by...) + ". " + text
		}
		blocks = append(blocks, Finding(text))
	}
	return blocks
}

func (s *sweepPage) targetTable(tuned []string, costs []costAxis) *Table {
	by := slices.Concat(s.posed, s.varied("workers"))
	keys := slices.Concat(by, s.varied(pairedKey), s.except(append([]string{pairedKey}, by...)...), tuned)
	table := &Table{Header: append(symbols(keys), "reached"), Note: "The cost is that at the first evaluation at or below the target, " +
		"as a mean over the repeats, all of which must reach it. Bytes are those that one worker sends."}
	for _, cost := range costs {
		table.Header = append(table.Header, cost.name)
	}
	table.Header = append(table.Header, "F - F* at the end")
	if len(tuned) > 0 {
		table.Note = fmt.Sprintf("Each row has the %s that needs the fewest rounds, or else that ends lowest. %s",
			strings.Join(symbols(tuned), " and "), table.Note)
	}
	var listed []*point
	for _, group := range s.sorted(s.points, by...) {
		best := least(group, (*point).roundsToTarget)
		for _, p := range distinct(slices.Concat(s.sorted(group, keys...)...)) {
			row := *p
			if !p.Edge[s.goal] {
				row.edges = nil
			}
			reached := len(slices.DeleteFunc(slices.Clone(p.done), func(r *sweepdir.Run) bool { return r.Reached == nil }))
			cells := append(row.cells(keys), fmt.Sprintf("%d/%d", reached, len(p.Runs)))
			for _, cost := range costs {
				cells = append(cells, cost.write(p.toTarget(cost).mean))
			}
			end := p.state()
			if p.sound() {
				end = aboveOptimum.format(p.quality(aboveOptimum).mean)
			}
			table.Add(append(cells, end)...)
			if listed = append(listed, &row); best != nil && p.roundsToTarget() == best.roundsToTarget() {
				table.Mark()
			}
		}
	}
	if slices.ContainsFunc(costs, func(cost costAxis) bool { return cost.name == inModelled.name }) {
		table.Note += " Modelled seconds are not measured."
	}
	table.Note += s.edgeNote(listed)
	table.Folded, table.Title = len(table.Rows) > 2*longTable, format.Counted(len(table.Rows), "row")
	return table
}

// targetCharts draws a cost against P or N, with a line for each method or else for each value of another key.
// Against P, a method is shown at its best N, as it would be used.
func (s *sweepPage) targetCharts(across string, cost costAxis) (charts []Block) {
	const most = 3
	keys := slices.DeleteFunc(append(s.varied(pairedKey), s.plotKeys()...), func(key string) bool { return key == across })
	lines, note := keys[:min(1, len(keys))], s.tunedNote
	rest := s.except(append([]string{across}, lines...)...)
	if slices.Contains(lines, pairedKey) && slices.Contains(rest, "schedule") {
		rest = slices.DeleteFunc(rest, func(key string) bool { return key == "schedule" })
		note = cmp.Or(strings.Replace(note, "best ", "best N and ", 1), "Each point is at its best N.")
	}
	figure := func(p *point) float64 { return p.toTarget(cost).mean }
	for _, panel := range evenly(s.sorted(s.points, rest...), most) {
		x, at := s.place(across, panel)
		name := strings.TrimSuffix(" against "+symbol(across)+": "+panel[0].place(rest...), ": ")
		chart := &plot.Chart{
			Name: cost.name + " to target" + name, Title: capital(cost.name) + " to F - F* = " + format.Short(s.results.Target) + name,
			X: x, Y: plot.Axis{Label: cost.label, Log: true}, Note: note,
		}
		var drawn []*point
		for i, line := range s.fewLines(s.sorted(panel, lines...)) {
			series := plot.Series{Label: line[0].place(lines...), Colour: s.colour(line[0], lines, i)}
			places := partition(line, across)
			slices.SortStableFunc(places, func(a, b []*point) int { return cmp.Compare(at[a[0].values[across]], at[b[0].values[across]]) })
			for _, rivals := range places {
				p := cmp.Or(least(rivals, figure), rivals[0])
				spent := p.toTarget(cost)
				series.AddSpread(at[p.values[across]], spent.mean, spent.low, spent.high)
				drawn = append(drawn, p)
			}
			switch {
			case least(line, (*point).roundsToTarget) == nil:
				series.Label = strings.TrimSpace(series.Label + " (not reached)")
			case least(line, figure) == nil:
				series.Label += " (not counted)"
			}
			chart.Series = append(chart.Series, series)
		}
		if slices.ContainsFunc(drawn, func(p *point) bool { return math.IsNaN(p.roundsToTarget()) }) {
			chart.Note = strings.TrimSpace(chart.Note + " Where a point is missing, the target was not reached.")
		}
		if s.markEdges(chart, drawn, across, figure); least(drawn, figure) != nil {
			charts = append(charts, chart)
		}
	}
	return charts
}
