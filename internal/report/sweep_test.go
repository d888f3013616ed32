package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
	"localsgd/jobs/sweepdir"
)

type values = map[string]string

// result is a completed run of 1,024 steps, with P and N taken from the grid.
func result(v values, objective, seconds float64) *rundir.Summary {
	s := &rundir.Summary{
		Status: solver.Completed, Workers: 1, Steps: 1024, Rounds: 1, Objective: &objective,
		Seconds: rundir.Seconds[float64]{Compute: seconds / 2, Sync: seconds / 2, Load: 100, Total: 100 + seconds},
		Data:    &rundir.Data{Paths: []string{"data.svm"}},
	}
	if p := magnitude(v["workers"]); format.Finite(p) {
		s.Workers = int(p)
	}
	if n := magnitude(v["schedule"]); format.Finite(n) {
		s.Rounds = int64(1024 / n)
	}
	s.Gradients = s.Steps * int64(s.Workers)
	return s
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func writeRun(t *testing.T, dir string, s *rundir.Summary) {
	t.Helper()
	var summary strings.Builder
	if err := s.Write(&summary); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, rundir.SummaryFile), summary.String())
	write(t, filepath.Join(dir, rundir.TraceFile),
		"round,steps,seconds,objective,excess_risk,test_accuracy\n0,0,0,9,9,0.5\n1,512,1,2,2,0.8\n2,1024,2,1,1,1\n")
}

// writeSweep makes a directory for axes such as {"step", "0.1", "1"}. A nil run is missing.
func writeSweep(t *testing.T, repeats int, run func(v values, seed int) *rundir.Summary, axes ...[]string) string {
	t.Helper()
	dir, points, keys := t.TempDir(), []values{{}}, []string{}
	for _, axis := range axes {
		var more []values
		for _, point := range points {
			for _, value := range axis[1:] {
				more = append(more, maps.Clone(point))
				more[len(more)-1][axis[0]] = value
			}
		}
		points, keys = more, append(keys, axis[0])
	}
	var runs []map[string]any
	for _, point := range points {
		for seed := 1; seed <= repeats; seed++ {
			name := fmt.Sprint("runs/", len(runs))
			runs = append(runs, map[string]any{"dir": name, "values": point, "seed": seed})
			if s := run(point, seed); s != nil {
				writeRun(t, filepath.Join(dir, name), s)
			}
		}
	}
	text, err := json.Marshal(map[string]any{"format": 1, "grid": keys, "runs": runs})
	if err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, sweepdir.ManifestFile), string(text))
	return dir
}

func reportOn(t *testing.T, dir string, tol float64) saved {
	t.Helper()
	page, err := Of(dir, tol)
	if err != nil {
		t.Fatal(err)
	}
	return save(t, page)
}

func TestTheFastestSettingThatReachedTheBestQuality(t *testing.T) {
	dir := writeSweep(t, 2, func(v values, seed int) *rundir.Summary {
		objective := map[string]float64{"1": 1, "16": 1.005, "oneshot": 1.02}[v["schedule"]]
		seconds := map[string]float64{"1": 40, "16": 8, "oneshot": 4}[v["schedule"]] / magnitude(v["workers"])
		s := result(v, objective, seconds)
		s.Oversubscribed = s.Workers == 8
		if v["step"] == "9" {
			if s = result(v, 0.5, 0.1); seed == 2 {
				s.Status, s.Objective = solver.Diverged, nil
			}
		}
		return s
	}, []string{"workers", "8", "1", "2"}, []string{"schedule", "oneshot", "16", "1"}, []string{"step", "0.1", "9"})

	s := reportOn(t, dir, 0)
	says(t, s.terminal, "best quality is P = 2, N = 16, step = 0.1: objective 1.00500 after 64 rounds, in 4.00 s. "+
		"6 settings came within 1%",
		"9 runs diverged, in 9 settings with step = 9", "For 8 workers, N = 16, step = 0.1 is as good as any: 64 rounds",
		"8 16 0.1† 2/2 1.00500 0 64 1.00 s* 50%", "1 of 2 diverged", "4.00 s 50% 2,048 <--")
	says(t, s.plots["n-x-step-p-2.svg"], "≤0.01%|0.50%|2.0%|1 of 2 diverged", "1|16|oneshot")
	says(t, s.plots["speed-up.svg"], "ideal")
	for _, name := range []string{"error-against-n-p-8", "objective-against-steps-p-1",
		"objective-against-rounds-p-2", "objective-against-seconds-p-8", "time-split-p-2"} {
		if s.plots[name+".svg"] == "" {
			t.Errorf("%s is not among %v", name, slices.Sorted(maps.Keys(s.plots)))
		}
	}
	says(t, reportOn(t, dir, 0.001).terminal, "best quality is P = 2, N = 1, step = 0.1", "every N longer than 1 lost quality")
	says(t, reportOn(t, dir, 0.05).terminal, "best quality is P = 2, N = oneshot")
}

func TestDifferencesThatTheRepeatsCannotTellApartDoNotDecide(t *testing.T) {
	for noise, want := range map[float64]string{0.01: "N = 1:", 0.3: "N = 64:"} {
		dir := writeSweep(t, 2, func(v values, seed int) *rundir.Summary {
			n := magnitude(v["schedule"])
			s := result(v, 5, 1/n)
			s.Data, s.ExcessRisk = nil, new(1e-4*(1+n/256+noise*float64(2*seed-3)))
			return s
		}, []string{"schedule", "1", "64"})
		says(t, reportOn(t, dir, 0).terminal, "best quality is "+want+" excess risk")
	}
}

func TestEmulatedTimesAreNeverRanked(t *testing.T) {
	s := reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
		s := result(v, 1, magnitude(v["schedule"]))
		s.Oversubscribed = true
		return s
	}, []string{"workers", "64", "128"}, []string{"schedule", "1", "32"}), 0)
	says(t, s.terminal, "none can be called the fastest", "fewest rounds is P = 64, N = 32")
	if s.plots["speed-up.svg"] != "" {
		t.Error("emulated workers have a speed-up")
	}
}

func TestObjectivesWithDifferentPenaltiesAreNotCompared(t *testing.T) {
	sweep := func(tested bool) saved {
		return reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
			s := result(v, 1+magnitude(v["l2"])+magnitude(v["step"]), 1)
			if tested {
				// With a rare class, accuracy favours the model that never predicts it.
				s.Test = &solver.Scores{Loss: map[string]float64{"0": 0.125, "0.1": 0.12, "1": 0.134}[v["l2"]],
					Accuracy: new(0.969 + magnitude(v["l2"])/1000)}
			}
			return s
		}, []string{"l2", "0", "0.1", "1"}, []string{"step", "0.5", "2"}), 0)
	}
	says(t, sweep(true).terminal, "best quality is l2 = 0.1, step = 0.5: test loss 0.12000", "the test loss decides")
	says(t, sweep(false).terminal, "With l2 = 0. The fastest",
		"With l2 = 1. The fastest setting that reached the best quality is step = 0.5: objective 2.5", "not compared")
}

func TestCurvesAndTheInterceptChangeTheObjective(t *testing.T) {
	for _, axis := range [][]string{{"smooth", "age", "all"}, {"no-intercept", "true", "false"}} {
		dir := writeSweep(t, 1, func(v values, _ int) *rundir.Summary { return result(v, 1, 1) }, axis)
		says(t, reportOn(t, dir, 0).terminal, "differ in "+axis[0], "not compared")
	}
}

func TestDifferentLossesAreComparedByAUC(t *testing.T) {
	sweep := func(hasAUC bool) string {
		return reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
			s := result(v, 1, 1)
			s.Test = &solver.Scores{Loss: 0.1, Accuracy: new(0.97), AUC: new(0.62)}
			if v["loss"] == "logistic" {
				s.Test = &solver.Scores{Loss: 0.2, Accuracy: new(0.96), AUC: new(0.78)}
			}
			if !hasAUC {
				s.Test.AUC = nil
			}
			return s
		}, []string{"loss", "logistic", "squared-hinge"}), 0).terminal
	}
	says(t, sweep(true), "best quality is loss = logistic: 1 - test AUC 0.2200")
	says(t, sweep(false), "best quality is loss = squared-hinge: test error 3.00%")
}

func TestAQuantileIsShownByItsOwnLoss(t *testing.T) {
	quantile := func(v values, _ int) *rundir.Summary {
		s := result(v, 1, 1)
		s.Settings, s.Test = rundir.Settings{"loss": "quantile"}, &solver.Scores{Loss: 0.25, RMSE: new(7.0)}
		return s
	}
	run := t.TempDir()
	writeRun(t, run, quantile(values{}, 1))
	says(t, reportOn(t, run, 0).terminal, "Objective 1.00000, test loss 0.25000")
	says(t, reportOn(t, writeSweep(t, 1, quantile, []string{"step", "0.5", "2"}), 0).html, "test loss", "0.25000")
}

func TestAnUnfinishedSweep(t *testing.T) {
	axes := [][]string{{"workers", "2", "4"}, {"schedule", "1", "auto", "oneshot"}}
	dir := writeSweep(t, 2, func(v values, seed int) *rundir.Summary {
		s := result(v, 1, 1)
		if v["workers"] == "4" {
			s.Status, s.Objective = solver.Interrupted, nil
		}
		if v["schedule"] == "oneshot" || seed == 2 {
			return nil
		}
		return s
	}, axes...)
	write(t, filepath.Join(dir, "runs/1", rundir.SummaryFile), `{"format": 9}`)
	write(t, filepath.Join(dir, "runs/0", rundir.TraceFile), "steps\nmany\n")
	s := reportOn(t, dir, 0)
	says(t, s.terminal, "no result for 9 of its 12 runs", "1 run could not be read",
		"format 9", "2 auto 1/2 1.00000", "4 1 0/2 no result", "Some curves are missing")
	if strings.Contains(s.terminal, "as good as any") {
		t.Error("the page says how often to talk before the runs are in")
	}
	says(t, reportOn(t, writeSweep(t, 1, func(values, int) *rundir.Summary { return nil }, axes...), 0).terminal,
		"No setting has a result", "6 of its 6 runs")
}

func TestGridsOfEveryShapeGiveAPageOfBoundedSize(t *testing.T) {
	count := func(key string, n int) (axis []string) {
		for i := range n {
			axis = append(axis, fmt.Sprint(i+1))
		}
		return append([]string{key}, axis...)
	}
	for _, axes := range [][][]string{
		{}, {count("workers", 1)}, {count("workers", 3)}, {count("step", 3)},
		{count("workers", 2), count("step", 2)}, {count("dim", 10), count("schedule", 2)},
		{{"kernel", "blas", "avx2"}, {"momentum", "0", "0.5", "ramp"}}, {count("l2", 2)},
		{count("workers", 7), count("schedule", 9), count("step", 8), count("batch", 2)},
	} {
		s := reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
			return result(v, 1+math.Abs(math.Sin(float64(len(fmt.Sprint(v)))+min(magnitude(v["schedule"]), 99))), 1)
		}, axes...), 0)
		if lines := strings.Count(s.terminal, "\n"); lines > 100 || len(s.plots) > 50 || len(s.plots) < 4 || len(s.html) > 2<<20 {
			t.Errorf("%v: %d lines, %d plots, %d bytes", axes, lines, len(s.plots), len(s.html))
		}
	}
}

func TestUsersTextInRecordsStaysText(t *testing.T) {
	poisoned := func(v values, _ int) *rundir.Summary {
		s := result(v, 1, 1)
		s.Data.Paths, s.Notes, s.Settings = []string{hostile}, []string{hostile}, rundir.Settings{hostile: hostile, "loss": hostile}
		s.Provenance = rundir.Provenance{Hosts: []string{hostile}, Command: []string{hostile}, JobID: hostile}
		return s
	}
	run := filepath.Join(t.TempDir(), "<script>")
	writeRun(t, run, poisoned(nil, 0))
	for _, dir := range []string{run, writeSweep(t, 1, poisoned, []string{"init", hostile, "b"},
		[]string{hostile, "c", hostile}, []string{"label", hostile, "d"})} {
		says(t, reportOn(t, dir, 0).html, "&lt;script&gt;alert(1)")
	}
}

func TestRepeatsAreAveragedAtTheSameSteps(t *testing.T) {
	at := func(steps int64, objective float64) sweepdir.Point {
		return sweepdir.Point{Point: solver.Point{Steps: steps, Evaluation: solver.Evaluation{Objective: objective}}}
	}
	got := meanCurve([][]sweepdir.Point{{at(10, 8), at(20, 4), at(50, 1)}, {at(10, 6), at(40, 0)}},
		inSteps.Of, inSteps.Of, func(p sweepdir.Point) float64 { return p.Objective })
	if !slices.Equal(got.X, []float64{10, 20, 50}) || !slices.Equal(got.Y, []float64{7, 4, 1}) || got.Low[0] != 6 || got.High[0] != 8 {
		t.Errorf("got %+v", got)
	}
}

func TestOtherDirectoriesAreRefused(t *testing.T) {
	for want, file := range map[string][2]string{
		"holds no summary.json": {"data.svm", ""},
		"has not ended":         {rundir.CheckpointFile, ""},
		"format 4":              {sweepdir.ManifestFile, `{"format": 4, "runs": 7}`},
		"corrupt":               {sweepdir.ManifestFile, `{"format": 1,`},
		"is not the manifest":   {sweepdir.ManifestFile, `{}`},
		"of a localsgd sweep":   {sweepdir.ManifestFile, `{"format": 1, "runs": [{"dir": "../other"}]}`},
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, file[0]), file[1])
		if _, err := Of(dir, 0); fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", file, err, want)
		}
	}
}
