package e2e

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var rewriteExperimentSamples = flag.Bool("rewrite-experiments", false, "write testdata/v2/experiments again; never once it has been released")

const storedExperiments = "testdata/v2/experiments"

// Between them, these checkpoints hold every vector that an experiment adds.
var storedExperimentFlags = map[string]string{
	"scaffold": "--method scaffold --participation 0.7 --partition dirichlet:1",
	"overlap":  "--overlap --compress int8",
}

func TestStoredExperiments(t *testing.T) {
	commands := map[string]string{}
	for name, flags := range storedExperimentFlags {
		commands[name] = "--workers 3 --step 1e-4 --schedule 1024 --steps 8192 --eval-every 0 " + flags
	}
	if *rewriteExperimentSamples {
		workdir{t, t.TempDir()}.writeSamples(storedExperiments, commands, 3)
	}
	for name, flags := range commands {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.check(os.CopyFS(d.dir, os.DirFS(storedExperiments)))
			resumed := name + "-interrupted"
			if !strings.Contains(d.read(resumed+"/checkpoint/state.zip"), `{"format":2,"method":"sgd-experiment"`) || d.summary(resumed).Rounds == 0 {
				t.Fatal("the sample is not of an experiment that has begun")
			}
			said := d.succeed(2, "train data.svm --test data.svm --resume "+flags+" --out "+resumed).Stderr
			d.matches(said, `resuming from`)
			d.near(resumed, d.weights(name+"-finished"), 1e-9)
		})
	}
}
