package e2e

import (
	"flag"
	"math"
	"os"
	"strings"
	"testing"
)

var rewriteNewtonSamples = flag.Bool("rewrite-v2", false, "write testdata/v2/runs again; never once checkpoint format 2 has been released")

const storedNewtonRuns = "testdata/v2/runs"

// One checkpoint holds a Hessian, and the other follows local steps.
var storedNewtonFlags = map[string]string{
	"hessian": "--workers 3 --tol 1e-8",
	"steps":   "--workers 3 --tol 1e-8 --method newton --schedule 64",
}

// Later versions may take other rounds, but must reach the same optimum from where the run was.
func TestStoredNewtonRuns(t *testing.T) {
	if *rewriteNewtonSamples {
		workdir{t, t.TempDir()}.writeSamples(storedNewtonRuns, storedNewtonFlags, 2)
	}
	for name, flags := range storedNewtonFlags {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.check(os.CopyFS(d.dir, os.DirFS(storedNewtonRuns)))
			train, finished, resumed := "train data.svm --test data.svm --resume "+flags+" --out ", name+"-finished", name+"-interrupted"
			if !strings.Contains(d.read(resumed+"/checkpoint/state.zip"), `{"format":2,"method":"newton"`) {
				t.Fatal("the sample is not of format 2")
			}
			before := d.results(finished)
			if d.succeed(0, train+finished); d.results(finished) != before {
				t.Error("resuming changed a finished run")
			}
			d.matches(d.succeed(0, "report "+finished).Stdout, "proven within")

			begun := d.trace(resumed)
			d.succeed(2, train+resumed)
			if got, want := *d.proven(resumed, 1e-8).Objective, *d.proven(finished, 1e-8).Objective; math.Abs(got/want-1) > 1e-8 {
				t.Errorf("the optimum is %v, and was %v", got, want)
			}
			// The next row is the checkpoint's model, so it shows that the weights and scores were read.
			trace, next := d.trace(resumed), d.trace(finished)[len(begun)]
			if trace[1].Seconds != begun[1].Seconds || math.Abs(trace[len(begun)].Objective/next.Objective-1) > 1e-9 {
				t.Errorf("the run did not go on from its checkpoint:\n%s", d.read(resumed+"/trace.csv"))
			}
		})
	}
}
