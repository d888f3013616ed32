package jobs_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/testbed"
)

func TestShippedScriptsPassShellcheck(t *testing.T) {
	testbed.Need(t, "shellcheck")
	scripts, _ := filepath.Glob("*.sbatch")
	if outcome := testbed.Start(t, testbed.Program(t, ".", "shellcheck", scripts...)).Wait(); outcome.Code != 0 {
		t.Fatal(outcome)
	}
}

func (d *desk) submitTrain() (job string) {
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
