package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

const sharedCores = "Workers shared cores, so the times are not a cluster's. The model is the one that a cluster would give."

func ofRun(dir string) (*Page, error) {
	s, err := rundir.ReadSummary(dir)
	if err != nil {
		return nil, err
	}
	p := &Page{Title: "Run " + nameOf(dir), Subtitle: describeProblem(s)}
	result := p.Add("Result", Finding(outcome(s)))
	if s.Converged != nil && !*s.Converged {
		result.Add(Caution(fmt.Sprintf("The run did not converge: it ended before it was shown to be within its tolerance, %v, "+
			"of the optimum.", s.Settings["tol"])))
	}
	if s.Oversubscribed {
		result.Add(Caution(sharedCores))
	}
	for _, note := range s.Notes {
		result.Add(Paragraph("Note: " + note + "."))
	}
	p.addCoefficients(dir, s.StdErrors)
	p.addEffects(dir, s)
	p.addTest(dir, s)
	p.addCrossValidation(s.CrossValidation)
	if trace, err := rundir.ReadTrace(dir); err != nil {
		result.Add(Caution("There are no curves: " + err.Error()))
	} else if isNewton(s) {
		p.Add("Progress", newtonCharts(s, trace)...)
	} else {
		p.Add("Progress", progressCharts(s, trace)...)
	}
	p.Add("Where the time went", runTimes(s)...)
	settings := &Table{Folded: true, Title: "Every setting, as resolved"}
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		if value := s.Settings[name]; value != nil && applies(s, name) {
			settings.Add(strings.ReplaceAll(name, "_", "-"), fmt.Sprint(value))
		}
	}
	p.Add("How it was run", Code(commandLine(s.Provenance.Command)), settings, provenance(s.Provenance))
	return p, nil
}

func describeProblem(s *rundir.Summary) string {
	return fmt.Sprintf("%s; %v loss, l2 %v.", describeData(s), s.Settings["loss"], s.Settings["l2"])
}

func describeData(s *rundir.Summary) string {
	if s.Data == nil {
		return fmt.Sprintf("Synthetic %v problem", s.Settings["synthetic"])
	}
	const mostPaths = 3
	paths := strings.Join(s.Data.Paths[:min(len(s.Data.Paths), mostPaths)], ", ")
	if more := len(s.Data.Paths) - mostPaths; more > 0 {
		paths += " and " + format.Count(more) + " more"
	}
	return fmt.Sprintf("%s: %s x %s, %s", paths, format.Counted(s.Data.Rows, "row"),
		format.Counted(s.Data.Features, "feature"), s.Data.Storage)
}

func outcome(s *rundir.Summary) string {
	work := fmt.Sprintf("%s a worker in %s", format.Counted(s.Steps, "step"), format.Counted(s.Rounds, "round"))
	if isNewton(s) {
		work = fmt.Sprintf("%s and %s passes over the rows", format.Counted(s.Rounds, "Newton round"), format.Count(s.Passes))
	}
	work += fmt.Sprintf(", with %s on %s", format.Counted(s.Workers, "worker"), format.Counted(s.Ranks, "rank"))
	switch s.Status {
	case solver.Diverged:
		if isNewton(s) {
			return fmt.Sprintf("The objective overflowed, after %s. Rescale the labels, or try --scale standard.", work)
		}
		return fmt.Sprintf("The run diverged at step size %s, after %s. Try a smaller step.", format.Number(s.StepSize, 3), work)
	case solver.Interrupted:
		return fmt.Sprintf("The run was stopped after %s. Finish it with train --resume.", work)
	case solver.Completed:
	}
	text := "Objective " + format.Number(orNaN(s.Objective), 6)
	if bound := provenWithin(orNaN(s.GapBound)); bound != format.Missing {
		text += ", proven within " + bound + " of the optimum"
	}
	if s.ExcessRisk != nil {
		text += ", excess risk " + format.Number(*s.ExcessRisk, 4)
	}
	if test := ownTestFigure(s, s.Test); test != nil {
		text += fmt.Sprintf(", %s %s", test.name, test.format(test.of(final(s))))
	}
	return fmt.Sprintf("%s, after %s. It took %s.", text, work, format.Duration(s.Seconds.Total))
}

// progressAxis is a way to measure how far a run has come.
type progressAxis struct {
	name, label string
	of          func(solver.Point) float64
}

var (
	bySteps      = progressAxis{"steps", "steps a worker", func(p solver.Point) float64 { return float64(p.Steps) }}
	byRounds     = progressAxis{"rounds", "rounds", func(p solver.Point) float64 { return float64(p.Round) }}
	bySeconds    = progressAxis{"seconds", "seconds of training, evaluation included", func(p solver.Point) float64 { return p.Seconds }}
	progressAxes = []progressAxis{bySteps, byRounds, bySeconds}
)

// A curve with fewer than fewPoints is explained by sparseTrace.
const (
	fewPoints             = 8
	sparseTrace Paragraph = "There are few points, since the model is evaluated only between rounds and, by default, " +
		"only while that costs little. Train with --eval-every log for whole curves."
)

func progressCharts(s *rundir.Summary, trace []solver.Point) (blocks []Block) {
	// The starting model has no place on a log axis.
	trace = slices.DeleteFunc(trace, func(p solver.Point) bool { return p.Steps == 0 })
	if len(trace) == 0 {
		return nil
	}
	if len(trace) < fewPoints {
		blocks = append(blocks, sparseTrace)
	}
	if slices.ContainsFunc(trace, func(p solver.Point) bool { return p.Sampled }) {
		blocks = append(blocks, Paragraph("Some objectives on the way were measured on a sample of the rows."))
	}
	// chart leaves out a figure that the run lacks, or that never changed.
	chart := func(title string, axis int, y plot.Axis, of func(solver.Point) float64, always bool) {
		var series plot.Series
		for _, point := range trace {
			if value := of(point); y.Shows(value) {
				series.Add(progressAxes[axis].of(point), value)
			}
		}
		if len(series.Y) > 0 && (always || slices.Min(series.Y) < slices.Max(series.Y)) {
			blocks = append(blocks, &plot.Chart{Title: title,
				X: plot.Axis{Label: progressAxes[axis].label, Log: true}, Y: y, Series: []plot.Series{series}})
		}
	}
	last := trace[len(trace)-1].Evaluation
	main := trainingFigure(last)
	for i, axis := range progressAxes {
		chart(capital(main.name)+" against "+axis.name, i, main.axis(), func(p solver.Point) float64 { return main.of(p.Evaluation) }, true)
	}
	tested := slices.IndexFunc(trace, func(p solver.Point) bool { return p.Test != nil })
	if test := ownTestFigure(s, trace[max(0, tested)].Test); test != nil {
		chart(capital(test.name), 0, test.axis(), func(p solver.Point) float64 { return test.of(p.Evaluation) }, true)
	}
	chart("Length of a round", 0, plot.Axis{Label: "local steps N", Log: true},
		func(p solver.Point) float64 { return float64(p.LocalSteps) }, false)
	chart("Step size", 0, plot.Axis{Label: "step size", Log: true}, func(p solver.Point) float64 { return p.StepSize }, false)
	chart("Drift of the workers before averaging",
		0, plot.Axis{Label: "mean squared distance from their mean", Log: true}, func(p solver.Point) float64 { return p.Drift }, false)
	return blocks
}

var runParts = []string{"compute", "sync", "evaluate", "load", "checkpoint"}

const syncNote = "Sync is the Allreduce, the wait for the slowest rank, and the passes over the model around it."

func partsOf[T any](s rundir.Seconds[T]) []T {
	return []T{s.Compute, s.Sync, s.Evaluate, s.Load, s.Checkpoint}
}

func runTimes(s *rundir.Summary) []Block {
	table := &Table{Header: []string{"part", "share", "quickest rank", "mean", "slowest rank"}, Note: syncNote}
	if isNewton(s) {
		table.Note = "Sync is the messages, and the wait for the slowest rank in them."
	}
	bars := &plot.Bars{Name: "time-split", Title: "Mean over the ranks", XLabel: "percent of the time"}
	for i, part := range partsOf(s.Spread) {
		if part.Max > 0 {
			share := part.Mean / math.Max(s.Seconds.Total, part.Mean)
			table.Add(runParts[i], format.Percent(share, 0), format.Duration(part.Min),
				format.Duration(part.Mean), format.Duration(part.Max))
			bars.Bars = append(bars.Bars, plot.Bar{Label: runParts[i], Note: format.Duration(part.Mean), Values: []float64{100 * share}})
		}
	}
	if bars.Bars == nil {
		return nil
	}
	return []Block{bars, table}
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
