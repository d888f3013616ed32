package jobs_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/bench/benchfile"
	"localsgd/internal/testbed"
)

func TestShippedScriptsPassShellcheck(t *testing.T) {
	testbed.Need(t, "shellcheck")
	scripts, _ := filepath.Glob("*.sbatch")
	if outcome := testbed.Start(t, testbed.Program(t, ".", "shellcheck", scripts...)).Wait(); outcome.Code != 0 {
		t.Fatal(outcome)
	}
}

func (d *workdir) submitTrain() (job string) {
	d.Helper()
	return d.sbatch("--ntasks-per-node=1", "train.sbatch", append([]string{d.path("run")}, strings.Fields(longRun)...)...)
}

func TestTrainScriptRequeuesToTheSameBits(t *testing.T) {
	d := loginNode(t)
	job := d.submitTrain()
	d.warn(job, "run")
	d.expect(d.finish(job), "Restarts=1", "JobState=COMPLETED", "NodeList=n[1-2]")
	d.expect(d.read("slurm-"+job+".out"), "saved a checkpoint", "resuming")
	d.sameModel("run", d.unbroken())
}

// The cluster's KillWait and train's own --timeout are both longer than the test will wait.
func TestTrainScriptEndsWithADeadRank(t *testing.T) {
	d := loginNode(t)
	job := d.submitTrain()
	d.signal(d.freeze("run"), syscall.SIGKILL)
	killed := time.Now()
	d.expect(d.finish(job), "Restarts=0", "JobState=FAILED")
	t.Log("the job ended after", time.Since(killed))
	job = d.submitTrain()
	d.expect(d.finish(job), "JobState=COMPLETED")
	d.expect(d.read("slurm-"+job+".out"), "resuming")
	d.sameModel("run", d.unbroken())
}

func TestSweepScriptRunsTheExample(t *testing.T) {
	d := loginNode(t)
	d.expect(d.finish(d.sbatch("", "sweep.sbatch", d.copyIn("examples/p-n-step.toml"), "out")), "JobState=COMPLETED")
	d.checkExample("out")
}

func TestSweepScriptRequeues(t *testing.T) {
	d := loginNode(t)
	d.write("s.toml", twoNodes)
	job := d.sbatch("", "sweep.sbatch", "s.toml", "out")
	d.warn(job, "out/runs/seed-1")
	d.expect(d.finish(job), "Restarts=1", "JobState=COMPLETED")
	d.sameModel("out/runs/seed-1", d.unbroken())
}

// These jobs want both nodes to themselves, so no other test may hold one.
func TestScalingScripts(t *testing.T) {
	d := loneWorkdir(t).onCluster()
	for _, kind := range []string{"strong", "weak"} {
		job := d.sbatch("--ntasks-per-node=1", kind+".sbatch",
			strings.Fields(kind+" --rows 256 --dim 8 --steps 256 --local-steps 16,128 --repeats 1")...)
		d.expect(d.finish(job), "JobState=COMPLETED")
		results, err := benchfile.Read(d.path(kind))
		if err != nil {
			t.Fatal(err)
		}
		var ranks []int
		for _, size := range results.Scaling.Sizes {
			ranks = append(ranks, size.Ranks)
		}
		if fmt.Sprint(ranks) != "[1 2]" || results.Scaling.Weak != (kind == "weak") || !d.has(kind+"/report.html") {
			t.Errorf("%s: measured on %v ranks\n%s", kind, ranks, d.read("slurm-"+job+".out"))
		}
	}
}
