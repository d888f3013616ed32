package fit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"localsgd/collective"
	"localsgd/fit"
	"localsgd/internal/cli"
)

// noisyRows are a binary problem, in memory and as LIBSVM text.
func noisyRows() (*fit.Rows, []byte) {
	rows, text, random := &fit.Rows{Features: 3}, []byte{}, rand.New(rand.NewPCG(1, 2))
	for range 400 {
		x := []float64{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}
		label := math.Copysign(1, x[0]-x[1]+random.NormFloat64())
		rows.Values, rows.Labels = append(rows.Values, x...), append(rows.Labels, label)
		text = fmt.Appendf(text, "%v 1:%v 2:%v 3:%v\n", label, x[0], x[1], x[2])
	}
	return rows, text
}

func train(ctx context.Context, c fit.Config, observer fit.Observer) (*fit.Result, error) {
	rows, _ := noisyRows()
	return fit.Train(ctx, collective.Solo(), fit.Source{Rows: rows}, c, observer)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sameModel(t *testing.T, dir, other string) {
	t.Helper()
	if !bytes.Equal(must(os.ReadFile(filepath.Join(dir, "model.npz"))), must(os.ReadFile(filepath.Join(other, "model.npz")))) {
		t.Errorf("the models in %s and %s differ", dir, other)
	}
}

func TestRowsInMemoryGiveTheCommandsModel(t *testing.T) {
	t.Chdir(t.TempDir())
	_, text := noisyRows()
	if err := os.WriteFile("rows.svm", text, 0o666); err != nil {
		t.Fatal(err)
	}
	for flags, c := range map[string]fit.Config{
		"": {},
		"--workers 4 --l2 0 --seed 0 --momentum 0":         {Workers: 4, L2: fit.Number(0), Seed: new(int64(0)), Momentum: "0"},
		"--schedule 8 --step 0.03 --epochs 2 --holdout .1": {Schedule: "8", Step: fit.Number(0.03), Epochs: 2, Holdout: 0.1},
	} {
		var output bytes.Buffer
		if cli.Main(strings.Fields("train rows.svm --out command --force "+flags), &output, &output) != 0 {
			t.Fatal(output.String())
		}
		c.Out, c.Force = "library", true
		result := must(train(t.Context(), c, nil))
		sameModel(t, "command", "library")
		if !bytes.Equal(result.Summary, must(os.ReadFile("library/summary.json"))) {
			t.Errorf("the result's summary is not the stored one:\n%s", result.Summary)
		}
	}
}

func TestWithoutOutNothingIsWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	result := must(train(t.Context(), fit.Config{}, nil))
	if files := must(os.ReadDir(".")); len(files) > 0 || !result.Converged {
		t.Errorf("converged: %v; files: %v", result.Converged, files)
	}
}

// watcher is an observer made of a function.
type watcher func(fit.Progress)

func (watcher) Note(string)                {}
func (w watcher) Progress(at fit.Progress) { w(at) }

func TestACancelledRunResumesToTheSameModel(t *testing.T) {
	t.Chdir(t.TempDir())
	c := fit.Config{Workers: 2, Schedule: "100", Steps: 5000, Out: "whole"}
	var last fit.Progress
	whole := must(train(t.Context(), c, watcher(func(at fit.Progress) { last = at })))
	if last.Elapsed = 0; last != (fit.Progress{Rounds: 50, Steps: 5000, TotalSteps: 5000, Objective: whole.Objective, Done: 1}) {
		t.Errorf("the last progress was %+v", last)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	c.Out, c.Resume = "broken", true
	if result, err := train(cancelled, c, nil); !errors.Is(err, fit.ErrInterrupted) || result.Steps >= 5000 {
		t.Fatal(result, err)
	}
	other := c
	other.L2 = "0.5"
	if _, err := train(t.Context(), other, nil); err == nil || !strings.Contains(err.Error(), `--l2 was "0.0001"`) {
		t.Errorf("resuming with another penalty: %v", err)
	}
	score := func(r *fit.Result) float64 { return must(must(r.Model()).Predict([]float64{1, 2, 3})).Scores[0] }
	for range 2 { // the second finds it finished
		if resumed := must(train(t.Context(), c, nil)); resumed.Objective != whole.Objective || score(resumed) != score(whole) {
			t.Errorf("objective %v and score %v, not %v and %v", resumed.Objective, score(resumed), whole.Objective, score(whole))
		}
	}
	sameModel(t, "whole", "broken")
}

func TestCancellingStopsAnEndlessRound(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := train(ctx, fit.Config{Schedule: "oneshot", Steps: 1e15}, watcher(func(fit.Progress) { cancel() }))
	if !errors.Is(err, fit.ErrInterrupted) {
		t.Error(err)
	}
}

func TestDivergenceIsAnError(t *testing.T) {
	result, err := train(t.Context(), fit.Config{Loss: "squared", Step: "100", Epochs: 5}, nil)
	if !errors.Is(err, fit.ErrDiverged) || !strings.Contains(err.Error(), "try --step") {
		t.Fatal(err)
	}
	if _, err := result.Model(); err == nil {
		t.Error("a diverged run has a model")
	}
}

func TestMistakesAreRefusedByName(t *testing.T) {
	for want, c := range map[string]fit.Config{
		`--workers cannot be "-1": use a whole number`: {Workers: -1},
		`--tol cannot be "NaN"`:                        {Tol: math.NaN()},
		`--step cannot be "fast"`:                      {Step: "fast"},
		`--loss cannot be "ramp": use one of auto`:     {Loss: "ramp"},
		"--steps and --epochs":                         {Steps: 1, Epochs: 1},
		"--resume needs --out":                         {Resume: true},
		"--synthetic stands in for data":               {Synthetic: "additive", Steps: 1},
	} {
		if result, err := train(t.Context(), c, nil); result != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, not %s", err, want)
		}
	}
	both := fit.Source{Files: []string{"rows.svm"}, Rows: &fit.Rows{}}
	if _, err := fit.Train(t.Context(), collective.Solo(), both, fit.Config{}, nil); err == nil ||
		!strings.Contains(err.Error(), "both files and rows") {
		t.Error(err)
	}
}
