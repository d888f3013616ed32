package jobs_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/testbed"
)

// checkExample checks the results of examples/p-n-step.toml.
func (d *workdir) checkExample(out string) {
	d.Helper()
	rows := d.results(out)
	if len(rows) != 18 {
		d.Fatalf("%d rows", len(rows))
	}
	d.expect(d.read(out+"/report.html"), "<svg", "diverged", "oneshot", "F - F* against rounds")
	for _, r := range rows {
		// The large step is unstable on one worker, and averaging every step steadies it.
		switch {
		case r["status"] == "failed":
			d.Errorf("%s failed:\n%s", r["run"], d.read(out+"/"+r["run"]+"/log.txt"))
		case r["ranks"] != r["workers"] || r["job_id"] == "":
			d.Errorf("not run on a rank a worker: %v", r)
		case r["step"] == "0.01" && (r["status"] != "completed" || r["objective"] == "" || r["test_rmse"] == ""):
			d.Errorf("not completed: %v", r)
		case r["step"] == "0.15" && r["workers"] == "1" && (r["status"] != "diverged" || r["objective"] != ""):
			d.Errorf("not diverged: %v", r)
		}
	}
}

func TestSlurmSweepOfTheExample(t *testing.T) {
	d := loginNode(t)
	spec := d.copyIn("examples/p-n-step.toml")
	// The specification wins over the environment.
	d.env = append(d.env, "SBATCH_TIMELIMIT=77", "SBATCH_OUTPUT=/dev/null")
	said, jobs := d.submit(spec, "out")
	d.expect(said, "P = 1, 6 runs in 2 jobs of 1 rank", "P = 2, 6 runs in 2 jobs of 2 ranks", "P = 4, 6 runs in 2 jobs of 4 ranks")
	d.expect(d.finish(jobs[3]), "JobState=COMPLETED", "TimeLimit=00:10:00")
	d.checkExample("out")
	d.shellcheck("out")
	if record := d.showJob(jobs[0]); strings.Count(record, "JobState=COMPLETED") != 2 {
		t.Errorf("a diverged run failed its job:\n%s", record)
	}
	d.write("out/results.csv", "")
	said, _ = d.submit(spec, "out")
	d.expect(said, "nothing to queue")
	d.checkExample("out")
}

func TestSlurmSweepOfEmulatedWorkers(t *testing.T) {
	d := loginNode(t)
	d.expect(d.complete(d.copyIn("examples/many-workers.toml"), "out"), "P = 256, 4 runs in 1 job of 2 ranks (emulated)")
	for _, r := range d.results("out") {
		if r["ranks"] != "2" || r["emulated"] != "true" || r["excess_risk"] == "" {
			t.Error(r)
		}
	}
}

func TestSlurmArraysAreSplitThrottledAndQueuedOnce(t *testing.T) {
	d := loginNode(t)
	const spec = "train = 'train.svm --epochs 1'\nslurm = {throttle = 2, setup = 'until [[ -e go ]]; do sleep 0.1; done'}\n"
	d.write("s.toml", spec+"repeats = 4")
	said, first := d.submit("s.toml", "out")
	d.expect(said, "3 runs in 3 jobs", "1 run in 1 job") // the cluster's MaxArraySize is 3
	d.await("the throttle", 200*time.Millisecond, func() bool {
		return strings.Contains(d.localsgd(0, "status", "out"), "JobArrayTaskLimit")
	})
	d.expect(d.showJob(first[1]), "Dependency=afterany:"+first[0])

	d.env = append(d.env, "SQUEUE_STATES=SUSPENDED")
	said, _ = d.submit("s.toml", "out")
	d.expect(said, "nothing to queue")
	d.env = d.env[:len(d.env)-1]

	d.write("s.toml", strings.Replace(spec, "--epochs 1", "--epochs 2", 1))
	d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "out", "--slurm"), "--epochs was 1 and is now 2")
	d.write("s.toml", spec+"repeats = 5")
	said, second := d.submit("s.toml", "out")
	d.expect(said, "gained 1 run", "1 run in 1 job")
	d.expect(d.showJob(second[1]), "afterany:"+first[2])
	d.write("go", "")
	d.finish(second[1])
	if table := d.read("out/results.csv"); strings.Count(table, ",completed,") != 5 {
		t.Fatal(table)
	}
}

func TestSlurmRefusalQueuesNothing(t *testing.T) {
	d := loginNode(t)
	for slurm, want := range map[string]string{
		"grid.workers = [1, 1000]":  "SLURM refuses out/scripts/p1000-1.sbatch",
		"slurm.partiton = 'test'":   "unrecognized option '--partiton=test'",
		"slurm.partition = 'other'": "invalid partition specified: other",
	} {
		d.write("s.toml", "train = 'train.svm'\nslurm.job-name = 'refused'\n"+slurm)
		d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "out", "--slurm"), want)
	}
	d.write("s.toml", "train = 'train.svm'\nslurm.job-name = 'refused'")
	d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "100%j", "--slurm"), "the % or \\ in", "100%j")
	d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "out", "--slurm", "--dry-run"), "nothing was queued")
	if queued := d.run(0, "squeue", "--noheader", "--states=all", "--name=refused"); queued != "" {
		t.Fatal(queued)
	}
}

func TestSlurmKeepsAwkwardTextAsText(t *testing.T) {
	d := loginNode(t)
	const comment = `it's "a" \ #b $(touch pwned) %j <script>`
	spec := d.writeAwkwardSweep(fmt.Sprintf("slurm = {pack = 6, comment = %q}", comment))
	out := "out" + strings.NewReplacer("%", "", `\`, "").Replace(strings.Join(awkwardNames, ""))
	_, jobs := d.submit(spec, out)
	d.expect(d.finish(jobs[1]), "JobState=COMPLETED", "Comment="+comment)
	d.checkAwkwardResults(out)
	d.shellcheck(out)

	// Submitted by hand, a script has only its #SBATCH lines.
	job := d.sbatch("--hold", d.path(out+"/scripts/collect.sbatch"))
	d.expect(d.showJob(job), "Comment="+comment)
	d.run(0, "scancel", job)
}

// twoNodes puts a rank on each node.
const twoNodes = "train = '" + longRun + " --workers 2'\n[slurm]\nnodes = 2\n"

func TestSlurmSweepRequeuesToTheSameBits(t *testing.T) {
	d := loginNode(t)
	// The last task has the array's own id, and requeuing it must leave the first alone.
	d.write("s.toml", "train = 'train.svm --schedule 500000 --step 0.01 --checkpoint-every 20ms --workers 2'\ngrid.steps = [10, "+
		"20000000]\nslurm.nodes = 2")
	_, jobs := d.submit("s.toml", "out")
	const run = "out/runs/steps-20000000_seed-1"
	d.warn(jobs[0]+"_1", run)
	d.finish(jobs[1])
	d.expect(d.showJob(jobs[0]+"_1"), "Restarts=1", "JobState=COMPLETED", "NodeList=n[1-2]")
	d.expect(d.showJob(jobs[0]+"_0"), "Restarts=0")
	d.expect(d.read(run+"/log.txt"), "saved a checkpoint", "resuming")
	d.expect(d.read("out/results.csv"), "20000000,1,completed")
	d.sameModel(run, d.unbroken())
}

func TestSlurmSweepTimesOutWithoutRequeues(t *testing.T) {
	d := loginNode(t)
	d.write("s.toml", "repeats = 2\n"+twoNodes+"requeues = 0\npack = 2")
	_, jobs := d.submit("s.toml", "out")
	rank := d.freeze("out/runs/seed-1")
	d.expect(d.localsgd(0, "status", "out"), "1 running, 1 pending, of 2")
	d.run(0, "scancel", "--batch", "--signal=USR1", jobs[0]+"_0")
	d.thawWhenWarned(rank)
	d.finish(jobs[1])
	d.expect(d.localsgd(0, "status", "out"), "2 timed out, of 2")
	d.expect(d.read("out/results.csv"), "runs/seed-1,1,timed-out,")
}

func TestSlurmSweepSurvivesADeadRank(t *testing.T) {
	d := loginNode(t)
	d.write("s.toml", twoNodes)
	_, jobs := d.submit("s.toml", "out")
	d.signal(d.freeze("out/runs/seed-1"), syscall.SIGKILL)
	d.expect(d.finish(jobs[0]), "JobState=FAILED", "Restarts=0")
	d.finish(jobs[1])
	d.expect(d.localsgd(0, "status", "out"), "1 failed, of 1", "Killed")
	d.complete("s.toml", "out")
	d.expect(d.read("out/runs/seed-1/log.txt"), "resuming")
	d.sameModel("out/runs/seed-1", d.unbroken())
}

func TestSlurmCancelledJobStaysCancelled(t *testing.T) {
	d := loginNode(t)
	d.write("s.toml", twoNodes)
	_, jobs := d.submit("s.toml", "out")
	d.freeze("out/runs/seed-1")
	d.run(0, "scancel", jobs[0]) // which thaws the rank
	d.finish(jobs[1])
	d.expect(d.showJob(jobs[0]), "JobState=CANCELLED", "Restarts=0")
	d.expect(d.localsgd(0, "status", "out"), "1 failed, of 1", "CANCELLED")
}

func TestSlurmFailuresAreExplained(t *testing.T) {
	d := loginNode(t)
	wrong := "pmi2"
	if testbed.MPICH() {
		wrong = "none"
	}
	d.write("plugin.toml", twoNodes+"mpi = '"+wrong+"'")
	d.write("none.toml", twoNodes+"mpi = 'none'")
	d.write("setup.toml", twoNodes+"setup = ['no-such-module load mpi', 'true']")
	wanted, collectors := map[string]string{"plugin": "cannot find each other",
		"none": "cannot find each other", "setup": "no-such-module"}, map[string]string{}
	for name := range wanted {
		_, jobs := d.submit(name+".toml", name)
		collectors[name] = jobs[1]
	}
	for name, want := range wanted {
		d.finish(collectors[name])
		d.expect(d.localsgd(0, "status", name), "1 failed, of 1", want)
	}
}
