package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

// script runs some shell in each of a launcher's tasks, or alone if there are 0. It knows
// its $rank, and has localsgd on its path.
func (d workdir) script(tasks int, text string, options ...string) *testbed.Process {
	d.Helper()
	args := []string{"bash", "-c", `set -e; rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}}; ` + text}
	if tasks > 0 {
		testbed.Need(d, testbed.Launcher())
		args = append(append([]string{testbed.Launcher(), "-n", fmt.Sprint(tasks)}, options...), args...)
	}
	command := testbed.Program(d, d.dir, args[0], args[1:]...)
	command.Env = append(command.Env, "PATH="+filepath.Dir(testbed.Binary(d))+":"+os.Getenv("PATH"))
	return testbed.Start(d, command)
}

func (d workdir) done(job *testbed.Process) testbed.Outcome {
	d.Helper()
	got := job.Wait()
	if got.Code != 0 {
		d.Fatalf("%+v", got)
	}
	return got
}

func TestEveryTaskOfAFarmDoesItsWholeJob(t *testing.T) {
	d := newWorkdir(t)
	const job = `mkdir -p $dir; cd $dir
		localsgd generate --rows 200 --seed $seed --out d.svm
		localsgd convert d.svm --out d.npz
		localsgd train d.npz --mpi off --threads 1 --out run
		localsgd export run/model.npz >m.json
		localsgd report run >report.txt
		localsgd version >version.txt
		localsgd evaluate run/model.npz d.svm --json >e.json
		localsgd predict run/model.npz d.svm --out q.txt
		localsgd predict run/model.npz d.svm >p.txt`
	d.done(d.script(3, "dir=task$rank seed=$rank; "+job))
	for task := range 3 {
		d.done(d.script(0, fmt.Sprintf("dir=alone%d seed=%[1]d; %s", task, job)))
		for _, name := range []string{"d.svm", "d.npz", "m.json", "version.txt", "e.json", "p.txt", "q.txt"} {
			if got := d.read(fmt.Sprint("task", task, "/", name)); got == "" || got != d.read(fmt.Sprint("alone", task, "/", name)) {
				t.Errorf("task %d wrote another %s, of %d bytes", task, name, len(got))
			}
		}
		if !d.has(fmt.Sprint("task", task, "/run/report.html")) {
			t.Errorf("task %d wrote no report", task)
		}
	}
	d.refused(d.script(2, "[ $rank = 0 ] || localsgd predict none.npz task0/d.svm").Wait(), fault.BadInput, "none.npz")
	d.refused(d.script(2, "[ $rank = 0 ] || localsgd train task0/d.svm --mpi off --step -1").Wait(), fault.BadInput, "--step")
}

func TestOneCommandInAllTasksGivesOneResult(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 20000 --out alone/d.svm")
	d.succeed(0, "convert alone/d.svm --out alone/d.npz")
	d.succeed(4, "generate --rows 20000 --out direct/d.svm")
	d.succeed(4, "convert direct/d.svm --out direct/d.npz")
	// The last task converts only once another has.
	d.done(d.script(4, `localsgd generate --rows 20000 --out script/d.svm
		while [[ $rank = 3 && ! -e script/d.npz ]]; do sleep 0.05; done
		localsgd convert script/d.svm --out script/d.npz`))
	for _, dir := range []string{"direct", "script"} {
		files, _ := os.ReadDir(d.path(dir))
		if len(files) != 2 || d.read(dir+"/d.svm") != d.read("alone/d.svm") || d.read(dir+"/d.npz") != d.read("alone/d.npz") {
			t.Errorf("%s holds %v, or other contents", dir, files)
		}
	}
	d.refused(d.script(2, "[ $rank = 0 ] || localsgd convert alone/d.svm --precision 32 --out script/d.npz").Wait(), fault.BadInput, "exists")
	d.succeed(0, "train alone/d.npz --out run")
	if d.succeed(3, "predict run/model.npz alone/d.svm").Stdout != d.succeed(0, "predict run/model.npz alone/d.svm").Stdout {
		t.Error("three ranks printed other predictions than one")
	}
	// A rank that starts MPI writes pid0.
	d.compileShim("mark_init.c", "mark.so")
	for _, c := range []struct {
		launch string
		shares bool
	}{
		{`export LD_PRELOAD=./mark.so; ` + testbed.Launcher() + ` -n 2 localsgd predict run/model.npz alone/d.svm --out p.txt`, true},
		{testbed.Launcher() + ` -n 2 sh -c 'LD_PRELOAD=./mark.so localsgd predict run/model.npz alone/d.svm --out p.txt --mpi on'`, true},
		{testbed.Launcher() + ` -n 2 sh -c 'LD_PRELOAD=./mark.so localsgd predict run/model.npz alone/d.svm --out p.txt'`, false},
	} {
		d.done(d.script(0, "rm -f pid0 p.txt; "+c.launch))
		if d.has("pid0") != c.shares || d.read("p.txt") != d.succeed(0, "predict run/model.npz alone/d.svm").Stdout {
			t.Errorf("%s: MPI started: %v; or other predictions", c.launch, d.has("pid0"))
		}
	}
}

func TestAFarmOfRunsIsNotAveragedIntoOne(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 200 --out data.svm")
	d.refused(d.script(2, "localsgd train data.svm --l2 0.${rank}1 --out run$rank").Wait(), fault.BadInput, "rank 1 has other settings.*--l2.*--mpi off")
	d.matches(d.done(d.script(2, "localsgd train data.svm --out run$rank")).Stderr, "warning: .*--out run1 is not written.*--mpi off")
}

func TestAScriptInOneTaskTrainsTwiceAndStartsRanksOfItsOwn(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", "train = 'data.svm --epochs 1'\ngrid.workers = [2]")
	d.done(d.script(1, `localsgd generate --rows 200 --out data.svm
		localsgd train data.svm --out first
		localsgd train data.svm --out second
		localsgd sweep s.toml --out sweep --max-ranks 2 --launcher `+testbed.Launcher()+` || { cat sweep/runs/*/log.txt; false; }`))
	d.identical("second", "first")
	if ranks := d.summary("sweep/runs/workers-2_seed-1").Ranks; ranks != 2 {
		t.Errorf("the sweep's run had %d ranks", ranks)
	}
}

func TestAStartOfMPIThatHangsIsEnded(t *testing.T) {
	const lonely = `if [ $rank = 1 ]; then while [ ! -e over ]; do sleep 0.1; done; exit; fi
		trap 'touch over' EXIT; localsgd train data.svm --out run `
	t.Run("by the timeout", func(t *testing.T) {
		d := newWorkdir(t)
		d.refused(d.script(2, lonely+"--timeout 1s").Wait(), fault.Failure, "MPI has not started.*--mpi off")
	})
	t.Run("by a signal", func(t *testing.T) {
		d := newWorkdir(t)
		d.compileShim("mark_init.c", "mark.so")
		job := d.script(2, strings.Replace(lonely, "localsgd", "LD_PRELOAD=./mark.so localsgd", 1))
		job.Await(func() bool { return d.has("pid0") })
		d.signal(0, syscall.SIGTERM)
		d.refused(job.Wait(), fault.Interrupted, "while MPI was starting.*--mpi off")
	})
}

func TestDoctorSeesARankThatBindingHasShrunk(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testbed.Unavailable(t, "this needs two cores")
	}
	d := newWorkdir(t)
	d.matches(d.done(d.script(1, "exec localsgd doctor", "--bind-to", "hwthread")).Stdout, `problem +binding holds 1 rank .* to 1 of its .*--bind-to none`)
	if got := d.done(d.script(1, "exec localsgd doctor", "--bind-to", "none")).Stdout; strings.Contains(got, "binding") {
		t.Error(got)
	}
}

// The promise about bits, for a library that adds in another order.
func TestAnotherAllreduceAlgorithmChangesOnlyRounding(t *testing.T) {
	if testbed.MPICH() {
		return // the algorithms are chosen by Open MPI's names
	}
	for method, flags := range map[string]string{"sgd": "--schedule 20 --step 0.01 --epochs 2", "newton": "--tol 1e-6"} {
		t.Run(method, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 2000 --dim 50 --out data.svm")
			for _, ranks := range []int{2, 4} {
				for name, algorithm := range map[string]int{"doubling": 3, "ring": 4} {
					d.done(d.start(ranks, fmt.Sprint("export OMPI_MCA_coll_tuned_use_dynamic_rules=1 OMPI_MCA_coll_tuned_allreduce_algorithm=", algorithm),
						fmt.Sprint("train data.svm --workers 4 ", flags, " --out ", name, ranks)))
				}
			}
			d.identical("ring2", "doubling2")
			ring, doubling := *d.summary("ring4").Objective, *d.summary("doubling4").Objective
			if max(ring/doubling, doubling/ring) > 1+1e-6 {
				t.Errorf("the objectives are %v and %v", ring, doubling)
			}
			if method == "sgd" {
				if d.near("ring4", d.weights("doubling4"), 1e-12); d.read("ring4/model.npz") == d.read("doubling4/model.npz") {
					t.Error("the algorithms gave the same bits, so nothing was tested")
				}
			}
		})
	}
}
