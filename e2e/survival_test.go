package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

// methods are runs that last long enough for a test to step in.
var methods = map[string]string{
	"sgd":    "train data.svm --workers 2 --schedule 5000 --step 1e-4 --steps 2e6 ",
	"newton": "train data.svm --workers 2 --method newton --l2 1e-9 --tol 1e-9 --schedule 100000 --rounds 20 ",
}

const methodsData = "generate --rows 3000 --dim 3000 --nonzeros 20 --out data.svm"

func TestAHangupSavesACheckpointUnlessIgnored(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --out data.svm")
	for _, ranks := range []int{0, 2} {
		d.interrupt(ranks, endless+" --workers 2 --resume", syscall.SIGHUP)
		job := d.awaitTraining(d.start(ranks, `set -- nohup "$@"`, endless+" --resume"))
		d.signal(0, syscall.SIGHUP)
		if !job.Await(func() bool { return strings.Contains(job.Said(), ", round ") }) {
			t.Fatalf("under nohup: %+v", job.Wait())
		}
		d.signal(0, syscall.SIGUSR1)
		d.refused(job.Wait(), fault.Interrupted, "saved a checkpoint")
	}
}

func TestARunOutlivesThePipeThatReadsIt(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, methodsData)
	d.done(d.script(0, "set -o pipefail; localsgd "+methods["sgd"]+"--out alone 2>&1 | head -1"))
	d.done(d.script(2, "set -o pipefail; localsgd "+methods["sgd"]+"--out ranks 2>&1 | head -1"))
	d.near("ranks", d.weights("alone"), 1e-9)
}

func TestAFailedPeriodicCheckpointCostsOneWarning(t *testing.T) {
	for method, train := range methods {
		t.Run(method, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, methodsData)
			d.succeed(2, train+"--out unbroken")
			d.check(os.MkdirAll(d.path("run/checkpoint"), 0o777))
			d.check(os.Symlink("../../data.svm/no directory", d.path("run/checkpoint/state.zip")))
			got := d.succeed(2, train+"--out run --checkpoint-every 1ms --quiet")
			if n := len(regexp.MustCompile("warning: cannot save a checkpoint.*goes on").FindAllString(got.Stderr, -1)); n != 1 {
				t.Errorf("%d warnings:\n%s", n, got.Stderr)
			}
			d.identical("run", "unbroken")
		})
	}
}

func TestAModelThatNoLongerFitsIsSavedElsewhere(t *testing.T) {
	for method, train := range methods {
		t.Run(method, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, methodsData)
			d.succeed(2, train+"--out unbroken")
			d.check(os.Mkdir(d.path("run"), 0o777))
			d.check(os.Symlink("/dev/full", d.path("run/model.npz")))
			got := d.run(2, train+"--out run --force")
			d.refused(got, fault.Failure, "cannot write to run: no space left.*saved in .*/localsgd-rescued-")
			d.identical(regexp.MustCompile(`localsgd-rescued-\d+`).FindString(got.Stderr), "unbroken")
		})
	}
}

func TestAFinishedRunWithoutItsModelIsTrainedAgain(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 200 --out data.svm")
	const train = "train data.svm --out run --resume"
	d.succeed(2, train)
	before := d.read("run/model.npz")
	d.check(os.Remove(d.path("run/model.npz")))
	d.refused(d.run(2, train+" --l2 1"), fault.BadInput, "--l2 was")
	got := d.succeed(2, train).Stderr
	if !strings.Contains(got, "model.npz is gone") || strings.Contains(got, "finished") || strings.Contains(got, "resuming") || d.read("run/model.npz") != before {
		t.Errorf("another model, or the wrong words:\n%s", got)
	}
}

// Rank 0 waits for ever for a checkpoint to read, and rank 1 for rank 0.
func TestARankThatIsStoppedWhileLoadingSaysSo(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 200 --out data.svm")
	d.check(os.MkdirAll(d.path("run/checkpoint"), 0o777))
	d.check(syscall.Mkfifo(d.path("run/checkpoint/state.zip"), 0o666))
	job := d.start(2, "", "train data.svm --out run --resume")
	job.Await(func() bool { return strings.Contains(job.Said(), "loading") })
	d.signal(1, syscall.SIGTERM)
	d.refused(job.Wait(), fault.Interrupted, "rank 1 was stopped while loading")
}

func TestNoRoomToCopyStandardInputIsNotTheInputsFault(t *testing.T) {
	private := privateMounts(t)
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 2000 --out data.svm")
	const script = `mkdir small && mount -t tmpfs -o size=64k none small && cat data.svm | TMPDIR=small "$0" train - --out run`
	got := testbed.Start(t, testbed.Program(t, d.dir, "unshare", append(private, "sh", "-c", script, testbed.Binary(t))...)).Wait()
	d.refused(got, fault.Failure, "standard input.*small.*no space left.*TMPDIR")
}

// MPICH's mpirun often gives 0 for ranks that gave 75.
func TestASweepSeesAStoppedRunWhateverItsLauncherSays(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --out data.svm")
	d.write("s.toml", "train = 'data.svm --schedule 1000 --step 0.01 --steps 1e13 --checkpoint-every 10ms --workers 2'")
	d.write("launch", testbed.Launcher()+` "$@" & echo $! >pid0; wait; exit 0`)
	job := d.script(0, "localsgd sweep s.toml --out sweep --max-ranks 2 --launcher 'sh launch'")
	job.Await(func() bool { return d.has("sweep/runs/seed-1/checkpoint/state.zip") })
	d.signal(0, syscall.SIGUSR1)
	d.refused(job.Wait(), fault.Interrupted, "the same command continues the sweep")
}

// Debian keeps each build of OpenBLAS in a directory of its own.
func TestAnOpenMPBLASNeitherStartsThreadsNorBindsOurs(t *testing.T) {
	libraries, _ := filepath.Glob("/usr/lib/*/openblas-openmp/libopenblas.so.0")
	if len(libraries) == 0 {
		testbed.Unavailable(t, "libopenblas0-openmp is not installed; make test installs it")
	}
	d := newWorkdir(t)
	prelude := "export LD_LIBRARY_PATH=" + filepath.Dir(libraries[0]) + " OMP_NUM_THREADS=3 OMP_PROC_BIND=true OMP_PLACES=threads OMP_DISPLAY_AFFINITY=true"
	cores := regexp.MustCompile(`cores .*`)
	doctor := d.done(d.start(0, prelude, "doctor")).Stdout
	if want := cores.FindString(d.succeed(0, "doctor").Stdout); !strings.Contains(doctor, "USE_OPENMP") || cores.FindString(doctor) != want {
		t.Errorf("want OpenMP and %s:\n%s", want, doctor)
	}
	// OMP_DISPLAY_AFFINITY prints a line for each thread of a parallel region.
	d.succeed(0, "generate --rows 2000 --dim 500 --classes 20 --out data.svm")
	for _, flags := range []string{"--batch 500 --step 0.1 --schedule 4 --rounds 5", "--method newton --rounds 2"} {
		if got := d.done(d.start(0, prelude, "train data.svm --loss softmax --workers 2 --threads 2 --out run --force "+flags)); strings.Contains(got.Stderr+got.Stdout, "affinity") {
			t.Errorf("%s: BLAS started threads:\n%s", flags, got.Stderr)
		}
	}
}
