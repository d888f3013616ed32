package report

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"localsgd/bench/benchfile"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

func withOptimum(t *testing.T, dir string, optimum float64) string {
	amend(t, dir, func(_, run map[string]any) { run["optimum"] = "optima/a" })
	s := result(nil, optimum, 1)
	s.GapBound = new(1e-8)
	writeRun(t, filepath.Join(dir, "optima/a"), s)
	return dir
}

// All three objectives are within 1% of the best.
func TestLengthsAreJudgedByTheirDistanceFromTheOptimum(t *testing.T) {
	const optimum = 0.3333
	s := reportOn(t, withOptimum(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
		return result(v, optimum+map[string]float64{"1": 5e-4, "16": 5.1e-4, "128": 21e-4}[v["schedule"]], 1)
	}, []string{"workers", "64", "1024"}, []string{"schedule", "1", "16", "128"}), optimum), 0)
	says(t, s.terminal, "For 1,024 workers, N = 16 is as good as any", "Its F - F* is 5.1e-4, and the best 5.0e-4")
	if strings.Contains(s.terminal, "N = 128 is as good") {
		t.Error(s.terminal)
	}
}

func TestNoTargetIsMissedBeforeTheOptimumIsKnown(t *testing.T) {
	dir := writeSweep(t, 1, func(v values, _ int) *rundir.Summary { return result(v, 1, 1) }, []string{"schedule", "1", "16"})
	amend(t, dir, func(manifest, _ map[string]any) { manifest["target"] = 1.05 })
	said := reportOn(t, dir, 0).terminal
	if says(t, said, "the target cannot be judged"); strings.Contains(said, "No setting reached") {
		t.Error(said)
	}
	says(t, reportOn(t, withOptimum(t, dir, 0.9), 0).terminal, "was reached soonest in 2 rounds")
}

func TestTheBaselineStaysAmongManyLines(t *testing.T) {
	s := reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
		return result(v, 1+1/magnitude(v["schedule"]), 1)
	}, strings.Fields("schedule 1 2 4 8 16 32 64 128 256 512")), 0)
	lines := s.plots["objective-against-rounds-p-1.svg"]
	if says(t, lines, "N = 1|", "N = 512"); strings.Contains(lines, "N = 2|") {
		t.Errorf("no line was left out: %s", lines)
	}
}

func TestUnequalBatchesAreComparedByTheirGradients(t *testing.T) {
	s := reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
		s := result(v, 1, 1)
		s.Gradients *= int64(magnitude(v["batch"]))
		return s
	}, []string{"batch", "1", "64"}), 0)
	says(t, s.plots["objective-against-gradients-p-1.svg"], "gradients of all workers", "batch = 64")
	if s.plots["objective-against-steps-p-1.svg"] != "" {
		t.Error("they are also compared by steps")
	}
}

func TestTheProjectionIsOfTheTimeToTheTarget(t *testing.T) {
	size := func(workers int, quality float64) benchfile.Size {
		steps, second := int64(4096/workers), benchfile.Sample{Median: 1, Min: 1, Max: 1}
		return benchfile.Size{
			Workers: workers, Job: benchfile.Job{Ranks: min(workers, 2), Oversubscribed: workers > 2}, Quality: benchfile.Objective,
			Costs: benchfile.Costs{Ranks: 2, Step: second},
			Runs: []benchfile.Run{{
				LocalSteps: 4, Steps: steps, Status: solver.Completed, Seconds: second, Final: solver.Evaluation{Objective: quality},
				Curve: []benchfile.Reading{{Steps: 0, Quality: 2}, {Steps: steps, Quality: quality}},
			}},
		}
	}
	scaling := &benchfile.Scaling{
		Plan: benchfile.Plan{Steps: 4096, LocalSteps: []int64{4}}, Sizes: []benchfile.Size{size(2, 0), size(64, 1), size(1024, 1.5)},
	}
	scaling.Derive(1)
	dir := t.TempDir()
	saveIn(t, dir, scalingPage{scaling, "objective"}.projection()...)
	// A step takes a second, and messages are free. Two workers need half of their steps.
	drawn := read(t, dir, PlotsDir, "projection.csv")
	if says(t, drawn, "N = 4,2,1024", "N = 4,64,64"); slices.ContainsFunc(strings.Split(drawn, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "N = 4,1024,") && !strings.HasPrefix(line+",", "N = 4,1024,,")
	}) || !math.IsNaN(scaling.ProjectToTarget(&scaling.Sizes[2], &scaling.Sizes[2].Runs[0])) {
		t.Errorf("a run that never reached the target has a time:\n%s", drawn)
	}
	says(t, read(t, dir, PageFile), "not reached")
}
