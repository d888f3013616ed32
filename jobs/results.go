package jobs

import (
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/sys/store"
)

// Collect writes results.csv, a row a run, from a sweep in any state, and returns
// the runs. If the table was written but the data has changed since the sweep
// began, it returns the runs and an error.
func Collect(dir string) ([]Run, error) {
	m, runs, err := readRuns(dir)
	if err != nil {
		return nil, err
	}
	if err := store.WriteFile(filepath.Join(dir, resultsFile), func(w io.Writer) error { return writeResults(w, m, runs) }); err != nil {
		return nil, err
	}
	return runs, m.checkFiles()
}

type figure struct{ name, text string }

// figures flattens a summary. New columns go at the end.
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
		{"oversubscribed", text(&s.Oversubscribed)}, {"emulated", strconv.FormatBool(s.Workers > s.Ranks)},
		{"converged", text(s.Converged)}, {"job_id", s.Provenance.JobID}, {"version", s.Provenance.Version},
		{"data_fingerprint", s.Provenance.Fingerprint}, {"method", s.Method}, {"gap_bound", text(s.GapBound)}, {"passes", text(passes)},
		{"test_baseline_loss", text(test.BaselineLoss)}, {"test_auc", text(test.AUC)}, {"test_pr_auc", text(test.PRAUC)},
		{"test_mae", text(test.MAE)}, {"test_r2", text(test.R2)}, {"test_deviance", text(test.Deviance)},
		{"test_mean_prediction", text(test.MeanPrediction)}, {"test_mean_label", text(test.MeanLabel)},
	}
}

func text[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func writeResults(w io.Writer, m *manifest, runs []Run) error {
	// A grid key takes the place of the summary's field of the same name.
	inGrid := func(f figure) bool { return slices.Contains(m.Grid, f.name) }
	header := slices.Concat([]string{"run"}, m.Grid, []string{"seed", "status"})
	for _, f := range slices.DeleteFunc(figures(&rundir.Summary{}), inGrid) {
		header = append(header, f.name)
	}
	table := csv.NewWriter(w)
	_ = table.Write(header) // Error reports it below
	for i, e := range m.Runs {
		row := append(make([]string, 0, len(header)), e.Dir)
		for _, key := range m.Grid {
			value, set := e.Values[key]
			if !set && runs[i].summary != nil { // the run was left to choose it
				for _, f := range figures(runs[i].summary) {
					if f.name == key {
						value = f.text
					}
				}
			}
			row = append(row, value)
		}
		row = append(row, text(&e.Seed), string(runs[i].State))
		if summary := runs[i].summary; summary != nil {
			for _, f := range slices.DeleteFunc(figures(summary), inGrid) {
				row = append(row, f.text)
			}
		}
		for j := range row {
			row[j] = store.Cell(row[j])
		}
		_ = table.Write(row[:len(header)])
	}
	table.Flush()
	return table.Error()
}
