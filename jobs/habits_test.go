package jobs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"localsgd/bench/benchfile"
	"localsgd/internal/run/rundir"
	"localsgd/internal/testbed"
)

func TestATaskFarmUnderSrun(t *testing.T) {
	d := loginNode(t)
	d.localsgd(0, "train", "train.svm", "--out", "run")
	want := d.localsgd(0, "predict", "run/model.npz", "test.svm", "--quiet")
	d.localsgd(0, "convert", "test.svm", "--out", "alone.npz")
	d.run(0, "srun", "-n3", "bash", "-c", "localsgd convert test.svm --out c$SLURM_PROCID.npz && localsgd predict run/model.npz "+
		"test.svm > p$SLURM_PROCID.txt")
	d.run(0, "srun", "-n3", "--output=q%t.txt", "localsgd", "predict", "run/model.npz", "test.svm", "--quiet")
	d.run(0, "srun", "-n3", "bash", "-c", "localsgd predict run/model.npz test.svm --out r$SLURM_PROCID.txt")
	d.run(0, "srun", "-n3", "localsgd", "predict", "run/model.npz", "test.svm", "--out", "shared.txt")
	for _, task := range []string{"0", "1", "2"} {
		if d.read("p"+task+".txt") != want || d.read("r"+task+".txt") != want || d.read("shared.txt") != want ||
			d.read("q"+task+".txt") != want || d.read("c"+task+".npz") != d.read("alone.npz") {
			t.Errorf("task %s did not do its whole job", task)
		}
	}
	// Each of these prints a line of its own, into the one stream. Without --quiet, srun adds its own if it has to queue.
	if got := d.run(0, "srun", "--quiet", "-n3", "bash", "-c",
		"localsgd generate --rows 1 --seed $SLURM_PROCID"); strings.Count(got, "\n") != 3 {
		t.Errorf("three tasks printed:\n%s", got)
	}
	if got := d.run(0, "srun", "--quiet", "-n3", "localsgd", "predict", "run/model.npz", "test.svm", "--quiet"); got != want {
		t.Errorf("one command in three tasks printed %d bytes, not %d", len(got), len(want))
	}
}

// sweepAndBench start runs of one and two ranks.
const sweepAndBench = `set -e
	localsgd sweep s.toml --out sweep || { cat sweep/runs/*/log.txt; false; }
	localsgd bench strong --workers 1,2 --rows 256 --dim 8 --steps 256 --local-steps 16 --repeats 1 --out bench
`

// prepareSweepAndBench writes work.sh, in which every task notes the size of its step.
func (d *workdir) prepareSweepAndBench() {
	d.Helper()
	d.write("s.toml", "train = 'train.svm --epochs 1'\ngrid.workers = [1, 2]")
	d.write("note", "#!/bin/sh\necho $SLURM_STEP_NUM_TASKS on $SLURM_STEP_NUM_NODES >>"+d.path("placed")+"\n")
	if err := os.Chmod(d.path("note"), 0o755); err != nil {
		d.Fatal(err)
	}
	d.write("work.sh", "export SLURM_TASK_PROLOG="+d.path("note")+"\n"+sweepAndBench)
}

func (d *workdir) checkSweepAndBench() {
	d.Helper()
	const one, two = "1 on 1\n", "2 on 1\n2 on 1\n"
	// The sweep's optimum takes as many ranks as its largest run. The benchmark takes steps, then
	// Newton rounds, and last emulates more workers on all the ranks that it may have.
	const sweep, bench = one + two + two, one + two + one + two
	if got := d.read("placed"); !strings.HasPrefix(got, sweep+bench) {
		d.Errorf("the sweep's and the benchmark's tasks ran as\n%swant first\n%s", got, sweep+bench)
	}
	summary, err := rundir.ReadSummary(d.path("sweep/runs/workers-2_seed-1"))
	results, benchErr := benchfile.Read(d.path("bench"))
	if err != nil || benchErr != nil || summary.Ranks != 2 || results.Scaling.Sizes[1].Ranks != 2 {
		d.Errorf("not on two ranks: %v, %v", err, benchErr)
	}
}

func TestSweepsAndBenchmarksPlaceTheirRunsAlike(t *testing.T) {
	const salloc = "salloc --nodes=2 --ntasks-per-node=2 "
	for name, command := range map[string]string{
		"salloc":          salloc + "bash work.sh",
		"a step of a job": salloc + "srun --nodes=1 --ntasks=1 bash work.sh",
		"a terminal of srun": `script -qec "srun --nodes=1 --ntasks=2 --pty bash --norc" /dev/null < <(
			echo 'bash work.sh; code=$?; touch over; exit $code'
			while [ -e work.sh -a ! -e over ]; do sleep 0.2; done; sleep 1)`,
	} {
		t.Run(name, func(t *testing.T) {
			d := loginNode(t)
			testbed.Need(t, "script")
			d.prepareSweepAndBench()
			// A step lets each task start MPI once, so these must not.
			d.write("work.sh", "localsgd train train.svm --timeout 1m --out first && localsgd train train.svm --out second || "+
				"exit\n"+d.read("work.sh"))
			d.run(0, "bash", "-c", command)
			d.sameModel("second", "first")
			d.checkSweepAndBench()
		})
	}
}

func TestTrainInOneOfTwoTasksEndsWithAdvice(t *testing.T) {
	d := loginNode(t)
	said := d.run(1, "srun", "-n2", "bash", "-c",
		`if [ $SLURM_PROCID = 0 ]; then trap 'touch over' EXIT; localsgd train train.svm --timeout 1s --out run
		else while [ ! -e over ]; do sleep 0.1; done; fi`)
	d.expect(said, "MPI has not started", "--mpi off")
}

// The scripts are those that make install writes, since they must find the binary with no help.
func TestInstalledScriptsUnderExportNone(t *testing.T) {
	d := loginNode(t)
	tree, _ := filepath.Abs("..")
	d.run(0, "bash", "-ec", `mkdir -p bin/share/a/b; touch bin/share/a/b/c; cp "$1" bin/localsgd; ln -s "$0/jobs" .
		PREFIX="$PWD/my apps" "$0/scripts/install.sh" 0`, tree, testbed.Binary(t))
	// The site's profile would hold MPI's settings. They stand where a user loads modules.
	var settings string
	for _, setting := range append(testbed.Environment(), "OMPI_MCA_btl=self,tcp") {
		settings += "export " + setting + "\n"
	}
	d.env = append(d.env, "SBATCH_EXPORT=NONE")
	d.write("s.toml", "train = 'train.svm --epochs 1'\ngrid.workers = [1, 2]")
	for script, c := range map[string]struct{ args, result string }{
		"train":  {"run train.svm", "run/model.npz"},
		"sweep":  {"s.toml sweep", "sweep/runs/workers-2_seed-1/model.npz"},
		"strong": {"strong --rows 256 --dim 8 --steps 256 --local-steps 16 --repeats 1", "strong/report.html"},
	} {
		text := strings.Replace(d.read("my apps/share/localsgd/jobs/"+script+".sbatch"), "# module load localsgd\n", settings, 1)
		d.write("job.sbatch", strings.Replace(text, "#SBATCH --exclusive\n", "", 1))
		job := d.sbatch("--ntasks-per-node=1", d.path("job.sbatch"), strings.Fields(c.args)...)
		if record := d.finish(job); !strings.Contains(record, "JobState=COMPLETED") || !d.has(c.result) {
			t.Errorf("%s.sbatch:\n%s", script, d.read("slurm-"+job+".out"))
		}
	}
}

// In place of srun stands a launcher that, like MPICH's mpirun, loses the ranks' exit code.
func TestTrainScriptDoesNotTrustAnExitCodeOfZero(t *testing.T) {
	d := newWorkdir(t)
	script, _ := filepath.Abs("train.sbatch")
	for status, code := range map[string]int{"completed": 0, "diverged": 3, "interrupted": 75} {
		d.write(status+"/summary.json", `{"status": "`+status+`"}`)
		said := d.run(code, "bash", "-c", `srun() { :; }; squeue() { echo RUNNING; }; scontrol() { echo "$1"; }; source "$0" `+status,
			script)
		if strings.Contains(said, "requeue") != (code == 75) {
			t.Errorf("%s: %q", status, said)
		}
	}
}

// Several clusters need an accounting database, so stand-ins note where each command was sent.
func TestStatusAsksTheClusterThatTookTheJobs(t *testing.T) {
	d := newWorkdir(t)
	for name, text := range map[string]string{
		"scontrol": `[ "$SLURM_CLUSTERS" = far,near ]`,
		"sbatch":   `case "$*" in *--dependency*) case "$*" in *--clusters=far\ *) echo '8;far';; esac;; *) echo '7;far';; esac`,
		"squeue":   `case "$*" in *--clusters=far\ *) printf 'CLUSTER: far\n7_0|PENDING|Priority\n';; esac`,
	} {
		d.write("slurm/"+name, "#!/bin/sh\n"+text+"\n")
		if err := os.Chmod(d.path("slurm/"+name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	d.env = append(d.env, "PATH="+d.path("slurm")+":"+os.Getenv("PATH"))
	d.write("s.toml", "train = 'train.svm'")
	d.run(0, "env", "SBATCH_CLUSTERS=far,near", testbed.Binary(t), "sweep", "s.toml", "--out", "out", "--slurm")
	for range 2 {
		d.expect(d.localsgd(0, "status", "out"), "in the queue (Priority)")
		d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "out", "--slurm"), "nothing to queue")
	}
}
