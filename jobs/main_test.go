package jobs_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/testbed"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for SLURM, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	defer func() { stopCluster() }() // which is set later
	testbed.Main(m)
}

// workdir is a user's working directory, with localsgd on the path.
type workdir struct {
	*testing.T
	dir string
	env []string
}

// newWorkdir has train.svm and test.svm, and lets other tests run at the same time.
func newWorkdir(t *testing.T) *workdir {
	t.Helper()
	t.Parallel()
	return loneWorkdir(t)
}

func loneWorkdir(t *testing.T) *workdir {
	t.Helper()
	testbed.Need(t, testbed.Launcher())
	path := filepath.Dir(testbed.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	d := &workdir{t, t.TempDir(), []string{"PATH=" + path}}
	d.localsgd(0, "generate", "--task", "regression", "--rows", "60", "--out", "train.svm")
	d.localsgd(0, "generate", "--task", "regression", "--rows", "100", "--seed", "2", "--out", "test.svm")
	return d
}

func (d *workdir) start(program string, args ...string) *testbed.Process {
	d.Helper()
	command := testbed.Program(d, d.dir, program, args...)
	command.Env = append(command.Env, d.env...)
	return testbed.Start(d, command)
}

// run demands an exit code, and returns all that was printed.
func (d *workdir) run(code int, program string, args ...string) string {
	d.Helper()
	outcome := d.start(program, args...).Wait()
	if outcome.Code != code {
		d.Fatalf("%s %q: exit %d, not %d\n%s%s", program, args, outcome.Code, code, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout + outcome.Stderr
}

func (d *workdir) localsgd(code int, args ...string) string {
	d.Helper()
	return d.run(code, testbed.Binary(d), args...)
}

func (d *workdir) path(name string) string { return filepath.Join(d.dir, name) }

func (d *workdir) has(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

func (d *workdir) write(name, text string) {
	d.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(d.path(name)), 0o777), os.WriteFile(d.path(name), []byte(text), 0o666)); err != nil {
		d.Fatal(err)
	}
}

func (d *workdir) read(name string) string {
	d.Helper()
	text, err := os.ReadFile(d.path(name))
	if err != nil {
		d.Fatal(err)
	}
	return string(text)
}

// copyIn copies a file that is shipped to users, and returns its name.
func (d *workdir) copyIn(path string) string {
	d.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		d.Fatal(err)
	}
	d.write(filepath.Base(path), string(text))
	return filepath.Base(path)
}

func (d *workdir) expect(text string, wanted ...string) {
	d.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			d.Fatalf("no %q in:\n%s", want, text)
		}
	}
}

// results reads a sweep's results.csv.
func (d *workdir) results(dir string) []map[string]string {
	d.Helper()
	table, err := csv.NewReader(strings.NewReader(d.read(dir + "/results.csv"))).ReadAll()
	if err != nil {
		d.Fatal(err)
	}
	var rows []map[string]string
	for _, cells := range table[1:] {
		row := map[string]string{}
		for i, name := range table[0] {
			row[name] = cells[i]
		}
		if rows = append(rows, row); len(row) != len(cells) {
			d.Fatalf("a column is repeated in %q", table[0])
		}
	}
	return rows
}

func (d *workdir) sameModel(run, other string) {
	d.Helper()
	if d.read(run+"/model.npz") != d.read(other+"/model.npz") {
		d.Fatalf("the models in %s and %s differ", run, other)
	}
}

// await turns a hang into a failure.
func (d *workdir) await(what string, every time.Duration, holds func() bool) {
	d.Helper()
	for deadline := time.Now().Add(4 * time.Minute); !holds(); time.Sleep(every) {
		if time.Now().After(deadline) {
			logs, _ := exec.Command("find", d.dir, "-name", "*.log", "-o", "-name", "*.out", "-o", "-name", "log.txt").Output()
			for log := range strings.Lines(string(logs)) {
				text, _ := os.ReadFile(strings.TrimSpace(log))
				d.Logf("%s%s", log, text)
			}
			d.Fatalf("still waiting for %s", what)
		}
	}
}

// longRun takes long enough to be caught at work.
const longRun = "train.svm --steps 20000000 --schedule 500000 --step 0.01 --checkpoint-every 20ms"

// freeze stops one rank of a run that has begun to train, so that the run cannot
// end before the test has had its way with it.
func (d *workdir) freeze(run string) (pid int) {
	d.Helper()
	d.await("a checkpoint in "+run, time.Millisecond, func() bool { return d.has(run + "/checkpoint/state.zip") })
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		// Only ranks of this test run its binary on one of its directories.
		program, _ := os.Readlink(process + "/exe")
		args, _ := os.ReadFile(process + "/cmdline")
		if program == testbed.Binary(d) && bytes.Contains(args, []byte("\x00"+d.path(run)+"\x00")) {
			pid, _ = strconv.Atoi(filepath.Base(process))
			d.signal(pid, syscall.SIGSTOP)
			d.await("the rank to stop", time.Millisecond, func() bool { return strings.HasPrefix(processStatus(pid, "State"), "T") })
			return pid
		}
	}
	d.Fatalf("no rank is at work in %s", run)
	return 0
}

// thawWhenWarned lets a frozen rank go on once SIGUSR1 is waiting for it.
func (d *workdir) thawWhenWarned(pid int) {
	d.Helper()
	d.await("SIGUSR1 to reach the rank", 10*time.Millisecond, func() bool {
		pending, _ := strconv.ParseUint(processStatus(pid, "ShdPnd"), 16, 64)
		return pending&(1<<(syscall.SIGUSR1-1)) != 0
	})
	d.signal(pid, syscall.SIGCONT)
}

func processStatus(pid int, name string) string {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (d *workdir) signal(pid int, signal syscall.Signal) {
	d.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		d.Fatal(err)
	}
}
