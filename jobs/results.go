package jobs

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/sys/store"
	"localsgd/jobs/sweepdir"
)

// Collect writes results.csv, a row a run, and traces.csv, a row an evaluation, from a sweep in any
// state, and returns the runs. If the tables were written but the data has changed since the sweep
// began, or a trace from outside cannot be used, it returns the runs and an error.
func Collect(dir string) ([]Run, error) {
	m, runs, err := readRuns(dir)
	if err != nil {
		return nil, err
	}
	if err := m.copyOutside(dir); err != nil {
		return nil, err
	}
	results := m.Results(dir)
	if err := errors.Join(
		writeTable(filepath.Join(dir, resultsFile), func(add func([]string)) { listResults(results, runs, add) }),
		writeTable(filepath.Join(dir, tracesFile), func(add func([]string)) { listTraces(results, add) }),
	); err != nil {
		return nil, err
	}
	// A script may need the sweep's optimum before it can write its trace.
	unusable := slices.DeleteFunc(results.Unusable, func(err error) bool { return errors.Is(err, fs.ErrNotExist) })
	return runs, errors.Join(append(unusable, m.checkFiles())...)
}

func writeTable(path string, list func(add func(row []string))) error {
	return store.WriteFile(path, func(w io.Writer) error {
		table := csv.NewWriter(w)
		list(func(row []string) {
			for i := range row {
				row[i] = store.Cell(row[i])
			}
			_ = table.Write(row) // Error reports it below
		})
		table.Flush()
		return table.Error()
	})
}

type figure struct{ name, text string }

// figures flattens a summary. Columns keep their places from release to release.
func figures(s *rundir.Summary) []figure {
	var test solver.Scores
	var testLoss, passes *float64
	if s.Passes > 0 { // a synthetic problem has no rows
		passes = &s.Passes
	}
	if s.Test != nil {
		test, testLoss = *s.Test, &s.Test.Loss
	}
	return []figure{
		{"workers", text(&s.Workers)}, {"ranks", text(&s.Ranks)}, {"rounds", text(&s.Rounds)}, {"steps", text(&s.Steps)},
		{"gradients", text(&s.Gradients)}, {"step_size", text(&s.StepSize)}, {"objective", text(s.Objective)},
		{"excess_risk", text(s.ExcessRisk)}, {"test_loss", text(testLoss)}, {"test_accuracy", text(test.Accuracy)},
		{"test_rmse", text(test.RMSE)}, {"kernel", s.Kernel},
		{"seconds_load", text(&s.Seconds.Load)}, {"seconds_compute", text(&s.Seconds.Compute)},
		{"seconds_sync", text(&s.Seconds.Sync)}, {"seconds_evaluate", text(&s.Seconds.Evaluate)},
		{"seconds_checkpoint", text(&s.Seconds.Checkpoint)}, {"seconds_total", text(&s.Seconds.Total)},
		{"oversubscribed", text(&s.Oversubscribed)}, {"emulated", strconv.FormatBool(s.Emulated || s.Workers > s.Ranks)},
		{"converged", text(s.Converged)}, {"job_id", s.Provenance.JobID}, {"version", s.Provenance.Version},
		{"data_fingerprint", s.Provenance.Fingerprint}, {"method", s.Method}, {"gap_bound", text(s.GapBound)}, {"passes", text(passes)},
		{"test_baseline_loss", text(test.BaselineLoss)}, {"test_auc", text(test.AUC)}, {"test_pr_auc", text(test.PRAUC)},
		{"test_mae", text(test.MAE)}, {"test_r2", text(test.R2)}, {"test_deviance", text(test.Deviance)},
		{"test_mean_prediction", text(test.MeanPrediction)}, {"test_mean_label", text(test.MeanLabel)},
		{"test_coverage", text(test.Coverage)}, {"bytes", text(s.WorkerBytes)}, {"modelled_seconds", text(s.ModelledSeconds)},
	}
}

func text[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// number is empty for a figure that is not known.
func number(value float64) string {
	switch {
	case math.IsNaN(value):
		return ""
	case value == math.Trunc(value) && math.Abs(value) < 1e15:
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprint(value)
}

// derived has the figures that take the optimum, the trace or the other runs to work out.
func derived(r *sweepdir.Run, tuned bool) []figure {
	optimum, least := math.NaN(), math.NaN()
	if r.Optimum != nil {
		optimum = r.Optimum.Value
	}
	if r.Summary != nil {
		trace, _ := r.Trace() // the report tells of one that is unreadable
		for _, at := range trace {
			if at.Suboptimality < least || math.IsNaN(least) {
				least = at.Suboptimality
			}
		}
	}
	list := []figure{
		{"name", r.Name}, {"optimal_objective", number(optimum)}, {"suboptimality", number(r.Suboptimality())},
		{"best_suboptimality", number(least)},
	}
	for _, cost := range []sweepdir.Cost{sweepdir.Rounds, sweepdir.Gradients, sweepdir.Bytes, sweepdir.Seconds, sweepdir.Modelled} {
		list = append(list, figure{cost.Column + "_to_target", number(cost.ToTarget(r))})
	}
	s := r.Setting
	mark := func(set bool) string {
		if !tuned {
			return ""
		}
		return strconv.FormatBool(set)
	}
	return append(list, figure{"best_at_end", mark(s.Best[sweepdir.LeastError] && r.Completed())},
		figure{"best_to_target", mark(s.Best[sweepdir.FewestRounds] && r.Reached != nil)},
		figure{"at_edge", mark(slices.Contains(s.Edge[:], true))})
}

// listResults takes the states of the manifest's runs.
func listResults(results *sweepdir.Results, states []Run, add func([]string)) {
	// A grid key takes the place of the summary's field of the same name.
	inGrid := func(f figure) bool { return slices.Contains(results.Grid, f.name) }
	for i, r := range results.Runs {
		own := figures(cmp.Or(r.Summary, &rundir.Summary{}))
		for j, f := range own {
			if r.Summary == nil || r.Setting.Outside && (f.text == "0" || f.text == "false") { // which nobody has told us
				own[j].text = ""
			}
		}
		row := []figure{{"run", r.Dir}}
		for _, key := range results.Grid {
			value, set := r.Values[key]
			if at := slices.IndexFunc(own, func(f figure) bool { return f.name == key }); !set && at >= 0 { // the run was left to choose it
				value = own[at].text
			}
			row = append(row, figure{key, value})
		}
		var state string
		if r.Setting.Outside {
			state = string(r.Summary.Status)
		} else {
			state = string(states[i].State)
		}
		row = slices.Concat(row, []figure{{"seed", text(&r.Seed)}, {"status", state}}, slices.DeleteFunc(own, inGrid),
			derived(r, results.Tuned() != nil))
		names, cells := make([]string, len(row)), make([]string, len(row))
		for j, f := range row {
			names[j], cells[j] = f.name, f.text
		}
		if i == 0 {
			add(names)
		}
		add(cells)
	}
}

func listTraces(results *sweepdir.Results, add func([]string)) {
	header := []string{"run", "name"}
	for _, key := range results.Grid {
		header = append(header, sweepdir.KeyColumn(key))
	}
	columns := rundir.TraceColumns() // of which round is the first
	add(slices.Concat(header, []string{"seed", columns[0], "suboptimality", "gradients"}, columns[1:]))
	for _, r := range results.Runs {
		if r.Summary == nil {
			continue
		}
		keys := []string{r.Dir, r.Name}
		for _, key := range results.Grid {
			if keys = append(keys, r.Values[key]); key == "method" {
				keys[len(keys)-1] = r.Summary.Method // even if the run was left to choose it
			}
		}
		trace, _ := r.Trace() // the report tells of one that is unreadable
		for _, at := range trace {
			cells := rundir.TraceCells(at.Point)
			for i, cell := range cells {
				if r.Setting.Outside && i > 0 && cell == "0" && at.Round > 0 { // a column that the file lacks
					cells[i] = ""
				}
			}
			add(slices.Concat(keys, []string{text(&r.Seed), cells[0], number(at.Suboptimality), number(at.Gradients)}, cells[1:]))
		}
	}
}
