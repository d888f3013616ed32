package report

import (
	"fmt"
	"math"
	"slices"

	"localsgd/bench/benchfile"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
)

// projection draws only the numbers of workers that were run, since nothing else tells how many steps the target takes.
func (s scalingPage) projection() []Block {
	link := s.Link()
	if link == nil || len(s.Projection) == 0 {
		return []Block{Caution("A projection needs a measurement on two or more ranks, each with a core of its own.")}
	}
	caution := fmt.Sprintf("These figures are modelled from the costs on %s. They take latency to grow with log P and ignore "+
		"congestion and stragglers, so expect a real job to be slower.", describeJob(link.Job))
	if len(link.Hosts) == 1 {
		caution += " All those ranks shared one host's memory, which is far quicker than a network: measure on two hosts or more."
	}
	header, curves := []string{"ranks"}, make([]plot.Series, len(s.LocalSteps))
	for i, n := range s.LocalSteps {
		header = append(header, "N = "+format.Count(n))
		curves[i] = plot.Series{Label: header[i+1], Colour: i + 1}
	}
	table := &Table{Header: header, Note: "Modelled time to the target, for the steps that a run with so many workers took to reach it. " +
		"To project a larger P, add it to --workers: it is emulated."}
	var ticks []float64
	var reached bool
	for _, size := range s.Sizes {
		cells := []string{format.Count(size.Workers)}
		for i := range size.Runs {
			seconds, text := s.ProjectToTarget(&size, &size.Runs[i]), "not reached"
			if !math.IsNaN(seconds) {
				text, reached = format.Duration(seconds), true
			}
			cells = append(cells, text)
			curves[i].Add(float64(size.Workers), seconds)
		}
		table.Add(cells...)
		ticks = append(ticks, float64(size.Workers))
	}
	blocks := []Block{Caution(caution)}
	if reached {
		blocks = append(blocks, &plot.Chart{
			Name: "projection", Title: "Modelled time to the target", Series: curves,
			Note: "Where a point is missing, the target was not reached.",
			X:    plot.Axis{Label: "ranks", Log: true, Ticks: plot.TicksAt(ticks...), Cover: ticks},
			Y:    plot.Axis{Label: inModelled.name, Log: true},
		})
	}
	return append(blocks, table, stepTimes(s.Scaling, header))
}

func stepTimes(s *benchfile.Scaling, header []string) *Table {
	table := &Table{Header: header, Note: "Modelled time of all the run's steps. It does not say whether they reach the target."}
	for row := range slices.Chunk(s.Projection, len(s.LocalSteps)) {
		cells := []string{format.Count(row[0].Ranks)}
		for _, point := range row {
			cells = append(cells, format.Duration(point.Seconds))
		}
		if int(math.Log2(float64(row[0].Ranks)))%2 == 0 {
			table.Add(cells...)
		}
	}
	return table
}
