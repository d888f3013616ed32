package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

func TestATerminalGetsABar(t *testing.T) {
	for name, launcher := range map[string]string{"alone": "", "under mpirun": testbed.Launcher() + " -n 1 "} {
		if launcher != "" && testbed.MPICH() {
			continue // its launcher hides the terminal
		}
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			testbed.Need(t, "script")
			d.succeed(0, "generate --rows 100 --out data.svm")
			d.write("train.sh", "echo $$ >pid0; exec '"+testbed.Binary(t)+"' "+endless)
			d.write("screen", "")
			job := testbed.Start(t, testbed.Program(t, d.dir, "script", "-qfec", launcher+"sh train.sh", "screen"))
			if !job.Await(func() bool { return regexp.MustCompile(`\r +0% \| +\| .*round \d`).MatchString(d.read("screen")) }) {
				t.Fatalf("no bar in %q", d.read("screen"))
			}
			d.signal(0, syscall.SIGINT)
			if got := job.Wait(); got.Code != fault.Interrupted || !strings.Contains(got.Stdout, "\rlocalsgd: stopped") {
				t.Errorf("exit %d, and the bar was not cleared in %q", got.Code, got.Stdout)
			}
		})
	}
}

func TestALogGetsPlainLines(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --out data.svm")
	job := d.startTraining(2, endless)
	job.Await(func() bool { return strings.Contains(job.Said(), "0%, round ") })
	d.signal(0, syscall.SIGUSR1)
	if log := job.Wait().Stderr; strings.ContainsAny(log, "\r\x1b") || !strings.Contains(log, "0%, round ") {
		t.Errorf("%q", log)
	}
}

func TestATerminationDuringLoadingDoesNotWaitForTheData(t *testing.T) {
	d := newWorkdir(t)
	d.check(syscall.Mkfifo(d.path("pipe"), 0o666))
	job := d.start(0, "", "train pipe --out run")
	job.Await(func() bool { return strings.Contains(job.Said(), "loading") })
	d.signal(0, syscall.SIGTERM)
	d.refused(job.Wait(), fault.Interrupted, "stopped while loading")
}

func TestTheBarFollowsTheBound(t *testing.T) {
	d := newWorkdir(t)
	testbed.Need(t, "script")
	d.succeed(0, "generate --rows 500 --dim 5 --out data.svm")
	d.write("train.sh", "echo $$ >pid0; exec '"+testbed.Binary(t)+"' train data.svm --method newton --l2 0.1 --tol 1e-9 --schedule 64x2,1000000000000")
	d.write("screen", "")
	job := testbed.Start(t, testbed.Program(t, d.dir, "script", "-qfec", "sh train.sh", "screen"))
	bar := regexp.MustCompile(`\r +[1-9]\d?% \|.*round 2, objective [\d.]+, within [\d.]+%`)
	if !job.Await(func() bool { return bar.MatchString(d.read("screen")) }) {
		t.Fatalf("no bar in %q", d.read("screen"))
	}
	d.signal(0, syscall.SIGINT)
	if got := job.Wait(); got.Code != fault.Interrupted {
		t.Errorf("%+v", got)
	}
}
