package e2e

import (
	"flag"
	"math"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

var rewriteSamples = flag.Bool("rewrite-v1", false, "write testdata/v1/runs again; never once format 1 has been released")

// Each sample is a run that was interrupted, and the same run finished.
const storedRuns = "testdata/v1/runs"

var storedCommands = map[string]string{
	"fixed":     "--workers 3 --schedule 1500 --step 0.001 --momentum 0.5 --steps 9000",
	"automatic": "--workers 3",
}

func TestStoredRunsOfFormat1(t *testing.T) {
	if *rewriteSamples {
		workdir{t, t.TempDir()}.writeSamples(storedRuns, storedCommands, 8)
	}
	for name, flags := range storedCommands {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.check(os.CopyFS(d.dir, os.DirFS(storedRuns)))
			train, finished, resumed := "train data.svm --test data.svm --resume "+flags+" --out ", name+"-finished", name+"-interrupted"

			before := d.results(finished)
			if d.succeed(0, train+finished); d.results(finished) != before {
				t.Error("resuming changed a finished run")
			}
			right, rows := 0.0, strings.Split(d.read("data.svm"), "\n")
			predictions := strings.Fields(d.succeed(0, "predict "+finished+"/model.npz data.svm").Stdout)
			for i, label := range predictions {
				if strings.HasPrefix(rows[i], label+" ") {
					right++
				}
			}
			if got, want := right/float64(len(predictions)), *d.summary(finished).Test.Accuracy; math.Abs(got-want) > 1e-9 {
				t.Errorf("the model's accuracy is %v, and was %v", got, want)
			}

			d.succeed(2, train+resumed)
			if name == "fixed" {
				d.near(resumed, d.weights(finished), 1e-9)
			}
			if got, want := *d.summary(resumed).Objective, *d.summary(finished).Objective; got > 1.01*want {
				t.Errorf("the objective is %v, and was %v", got, want)
			}
			got, err := rundir.ReadTrace(d.path(resumed))
			d.check(err)
			want, err := rundir.ReadTrace(d.path(finished))
			if d.check(err); got[0].Seconds != want[0].Seconds {
				t.Error("the run began again instead of resuming")
			}
		})
	}
}

// Release 0.3.0 wrote these samples. Between rounds a worker's block has only its sum; within one it has its model too.
func TestStoredLocalSGDOfFormat3(t *testing.T) {
	for name, flags := range map[string]string{
		"between": "--schedule 8 --step 0.01 --steps 80",
		"within":  "--schedule 1500 --step 0.001 --steps 9000",
	} {
		t.Run(name, func(t *testing.T) {
			d := workdirWith(t, "testdata/v3/runs")
			finished, resumed := name+"-finished", name+"-interrupted"
			saved := d.read(resumed + "/checkpoint/state.zip")
			if !strings.Contains(saved, `{"format":3,`) || strings.Contains(saved, `"sums_only":true`) != (name == "between") {
				t.Fatalf("the sample is not of format 3, %s rounds", name)
			}
			begun := d.trace(resumed)
			d.succeed(2, "train data.svm --workers 3 --l2 1e-4 --momentum 0.5 --resume "+flags+" --out "+resumed)
			d.near(resumed, d.weights(finished), 1e-9)
			if d.trace(resumed)[1].Seconds != begun[1].Seconds {
				t.Error("the run began again instead of resuming")
			}
		})
	}
}

func TestAStoredEvaluation(t *testing.T) {
	d := workdirWith(t, "testdata/v3/runs")
	d.check(os.CopyFS(d.path("page"), os.DirFS("testdata/v1/evaluation")))
	// Without --force, only files that are known as an evaluation's are replaced.
	d.succeed(0, "evaluate narrow-finished/model.npz table.csv --out page")
	d.keepsFields("evaluation/evaluation.json", d.read("page/evaluation.json"))
}

// Users' scripts read shards.npz, so its arrays must keep their names, types and shapes.
func TestStoredShards(t *testing.T) {
	const script = `
import numpy as np
before, now = np.load("shards.npz"), np.load("now.npz")
assert before["version"] == 1
for name in before.files:
    assert (now[name].dtype, now[name].shape) == (before[name].dtype, before[name].shape), name
np.testing.assert_allclose(now["optimum"], before["optimum"], rtol=1e-6)
`
	d := workdirWith(t, "testdata/v1/shards")
	d.succeed(0, "shards data.svm --out now.npz -- --workers 2 --l2 0.1")
	if got := testbed.Start(t, testbed.Program(t, d.dir, "/usr/bin/python3", "-c", script)).Wait(); got.Code != 0 {
		t.Error(got.Stderr)
	}
}

// writeSamples interrupts each command some times, and then finishes a copy.
func (d workdir) writeSamples(dir string, commands map[string]string, signals int) {
	d.succeed(0, "generate --rows 200 --dim 5 --out data.svm")
	host, err := os.Hostname()
	d.check(err)
	for name, flags := range commands {
		interrupted, finished := name+"-interrupted", name+"-finished"
		for range signals {
			d.nudge("--test data.svm --resume " + flags + " --out " + interrupted)
		}
		d.check(os.CopyFS(d.path(finished), os.DirFS(d.path(interrupted))))
		d.succeed(0, "train data.svm --test data.svm --resume "+flags+" --out "+finished)
		for _, run := range []string{interrupted, finished} {
			d.check(os.Remove(d.path(run + "/.lock")))
			d.write(run+"/summary.json", strings.ReplaceAll(d.read(run+"/summary.json"), `"`+host+`"`, `"node1"`))
		}
	}
	d.check(os.Remove(d.path("pid0")))
	d.check(os.RemoveAll(dir))
	d.check(os.CopyFS(dir, os.DirFS(d.dir)))
}

// nudge signals a run while it waits for data.svm, so that it stops at its first chance.
func (d workdir) nudge(flags string) {
	d.Helper()
	d.check(syscall.Mkfifo(d.path("pipe"), 0o666))
	defer os.Remove(d.path("pipe"))
	job := d.start(0, "", "train pipe "+flags)
	var pipe *os.File
	if !job.Await(func() bool {
		if pipe == nil {
			pipe, _ = os.OpenFile(d.path("pipe"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		}
		return pipe != nil
	}) {
		d.Fatalf("%+v", job.Wait())
	}
	d.signal(0, syscall.SIGUSR1)
	time.Sleep(100 * time.Millisecond)
	_, err := pipe.WriteString(d.read("data.svm"))
	d.check(err)
	d.check(pipe.Close())
	d.refused(job.Wait(), fault.Interrupted, "saved a checkpoint")
}

func TestAWarningSignalDuringLoadingIsNotLost(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 200 --out data.svm")
	d.nudge("--schedule oneshot --steps 1e13 --out run")
}
