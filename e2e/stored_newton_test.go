package e2e

import (
	"math"
	"strings"
	"testing"
)

// Commit 0e073ea wrote the samples of format 2, and release 0.3.0 those of format 3.
// Each is a run that was interrupted, and the same run finished.
var storedNewtonRuns = []struct{ format, dir, name, flags string }{
	{"2", "runs", "hessian", "data.svm --test data.svm"},
	{"2", "runs", "steps", "data.svm --test data.svm --method newton --schedule 64"},
	// The table has missing values, an outlier, dates and mixed spellings, and its columns are rescaled.
	{"2", "newton", "cv", "table.csv --l2 cv --folds 3"},
	{"2", "newton", "cv-lasso", "table.csv --l1 cv --l2 0 --folds 3"},
	{"2", "newton", "lasso", "table.csv --l1 0.01 --l2 0"},
	{"2", "newton", "classes", "table.csv --label plan --holdout 0.2"},
	{"2", "newton", "wide", "wide.svm"},
	{"2", "newton", "wide-lasso", "wide.svm --l1 0.003"},
	{"3", "runs", "narrow", "table.csv --l2 0.01"},
	{"3", "runs", "wide", "wide.svm --l2 1e-4"},
}

// Later versions may take other rounds, but must reach the same optimum and choice from where the run was.
func TestStoredNewtonRuns(t *testing.T) {
	for _, sample := range storedNewtonRuns {
		t.Run("v"+sample.format+"-"+sample.name, func(t *testing.T) {
			d := workdirWith(t, "testdata/v"+sample.format+"/"+sample.dir)
			train := "train " + sample.flags + " --workers 3 --tol 1e-8 --resume --out "
			finished, resumed := sample.name+"-finished", sample.name+"-interrupted"
			if !strings.Contains(d.read(resumed+"/checkpoint/state.zip"), `{"format":`+sample.format+`,"method":"newton"`) {
				t.Fatal("the sample is not of format " + sample.format)
			}
			before := d.results(finished)
			if d.succeed(0, train+finished); d.results(finished) != before {
				t.Error("resuming changed a finished run")
			}
			d.matches(d.succeed(0, "report "+finished).Stdout, "proven within")

			begun := d.trace(resumed)
			d.succeed(2, train+resumed)
			got, want := d.proven(resumed, 1e-8), d.proven(finished, 1e-8)
			if math.Abs(*got.Objective / *want.Objective - 1) > 1e-8 {
				t.Errorf("the optimum is %v, and was %v", *got.Objective, *want.Objective)
			}
			d.near(resumed, d.weights(finished), 0.02)
			for _, penalty := range []string{"l1", "l2"} {
				if got.Settings[penalty] != want.Settings[penalty] {
					t.Errorf("%s is %v, and was %v", penalty, got.Settings[penalty], want.Settings[penalty])
				}
			}
			if got.Seconds.Checkpoint == 0 {
				t.Error("the run began again instead of resuming")
			}
			if len(begun) == 0 { // a cross-validation traces only its last fit
				return
			}
			// The next row is the checkpoint's model, so it shows that the weights and scores were read.
			trace, next := d.trace(resumed), d.trace(finished)[len(begun)]
			if trace[1].Seconds != begun[1].Seconds || math.Abs(trace[len(begun)].Objective/next.Objective-1) > 1e-7 {
				t.Errorf("the run did not go on from its checkpoint:\n%s", d.read(resumed+"/trace.csv"))
			}
		})
	}
}
