package fit_test

import (
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"localsgd/collective"
	"localsgd/fit"
)

func TestResumingAFinishedRunRepeatsItsWarnings(t *testing.T) {
	c := fit.Config{L2: "1e-4", Method: "newton", Rounds: 1, Tol: 1e-6, Out: t.TempDir(), Resume: true}
	first, again := must(train(t.Context(), c, nil)), must(train(t.Context(), c, nil))
	if !strings.Contains(strings.Join(first.Warnings, " "), "did not converge") || !slices.Equal(first.Warnings, again.Warnings) {
		t.Errorf("first %q, and then %q", first.Warnings, again.Warnings)
	}
}

func TestConvergedGoesByTheResultAndNotByHowTheRunEnded(t *testing.T) {
	line := &fit.Rows{Features: 1, Values: []float64{1, 2, 3, 5}, Labels: []float64{3.5, 5.5, 7.5, 11.5}}
	if exact := must(fit.Train(t.Context(), collective.Solo(), fit.Source{Rows: line}, fit.Config{L2: "0"}, nil)); !exact.Converged {
		t.Errorf("an exact fit has not converged:\n%s", exact.Summary)
	}
	for steps, want := range map[int64]bool{2: false, 20_000: true} {
		result := must(train(t.Context(), fit.Config{L2: "0.1", Schedule: "100", Step: "0.01", Steps: steps}, nil))
		if result.Converged != want || result.GapBound <= 0.01 != want {
			t.Errorf("after %d steps the bound is %g, and Converged is %v", steps, result.GapBound, result.Converged)
		}
	}
}

func TestOverlappingRunsLeaveTheGarbageCollectorAsItWas(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(77))
	// begin returns once a run is under way, and its result lets that run end.
	begin := func() (finish func()) {
		var run sync.WaitGroup
		begun, mayEnd := make(chan struct{}), make(chan struct{})
		hold := sync.OnceFunc(func() { close(begun); <-mayEnd })
		run.Go(func() { must(train(t.Context(), fit.Config{Memory: "4G"}, watcher(func(fit.Progress) { hold() }))) })
		<-begun
		return func() { close(mayEnd); run.Wait() }
	}
	finishFirst, finishSecond := begin(), begin()
	finishFirst()
	finishSecond()
	if percent := debug.SetGCPercent(77); percent != 77 {
		t.Errorf("the percentage was left at %d", percent)
	}
}

func TestLocalSGDSaysWhenItsProofDoesNotFit(t *testing.T) {
	// Each class has a score for each row, which the proof keeps several times over and Local SGD does not.
	const classes, count = 500, 20_000
	rows := &fit.Rows{Features: 1}
	for i := range count {
		rows.Values, rows.Labels = append(rows.Values, float64(i%7)), append(rows.Labels, float64(i%classes))
	}
	c := fit.Config{Loss: "softmax", Schedule: "10", Step: "0.01", Steps: 10, Memory: "300M", Threads: 1}
	result := must(fit.Train(t.Context(), collective.Solo(), fit.Source{Rows: rows}, c, nil))
	if said := strings.Join(result.Warnings, "\n"); !strings.Contains(said, "left out: not enough memory") ||
		strings.Contains(said, "newton") {
		t.Errorf("the warnings are %q", said)
	}
}
