package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/testbed"
)

// workdir is a user's empty directory. Its commands are split at spaces.
type workdir struct {
	*testing.T
	dir string
}

func newWorkdir(t *testing.T) workdir {
	t.Parallel()
	return workdir{t, t.TempDir()}
}

func (d workdir) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d workdir) path(name string) string { return filepath.Join(d.dir, name) }

func (d workdir) has(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

func (d workdir) read(name string) string {
	d.Helper()
	data, err := os.ReadFile(d.path(name))
	d.check(err)
	return string(data)
}

func (d workdir) write(name, text string) {
	d.Helper()
	d.check(os.MkdirAll(filepath.Dir(d.path(name)), 0o777))
	d.check(os.WriteFile(d.path(name), []byte(text), 0o666))
}

func (d workdir) run(ranks int, command string) testbed.Outcome {
	d.Helper()
	return testbed.Run(d, d.dir, ranks, strings.Fields(command)...)
}

func (d workdir) succeed(ranks int, command string) testbed.Outcome {
	d.Helper()
	return testbed.Succeed(d, d.dir, ranks, strings.Fields(command)...)
}

// start has each rank run some shell, which knows its $rank, before the command.
func (d workdir) start(ranks int, prelude, command string) *testbed.Process {
	d.Helper()
	script := `rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}}; echo $$ >pid$rank; ` + prelude + "\n" + `exec "$@"`
	args := append([]string{"sh", "-c", script, "sh", testbed.Binary(d)}, strings.Fields(command)...)
	if ranks > 0 {
		testbed.Need(d, testbed.Launcher())
		args = append([]string{testbed.Launcher(), "-n", strconv.Itoa(ranks)}, args...)
	}
	return testbed.Start(d, testbed.Program(d, d.dir, args[0], args[1:]...))
}

// startTraining returns once all ranks have loaded the data.
func (d workdir) startTraining(ranks int, command string) *testbed.Process {
	d.Helper()
	return d.awaitTraining(d.start(ranks, "", command))
}

func (d workdir) awaitTraining(p *testbed.Process) *testbed.Process {
	d.Helper()
	if !p.Await(func() bool { return strings.Contains(p.Said(), "\nplan ") }) {
		d.Fatalf("training never began: %+v", p.Wait())
	}
	return p
}

// rank is a process of the last [workdir.start].
func (d workdir) rank(rank int) *os.Process {
	d.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(d.read(fmt.Sprint("pid", rank))))
	d.check(err)
	process, err := os.FindProcess(pid)
	d.check(err)
	return process
}

func (d workdir) signal(rank int, signal syscall.Signal) {
	d.Helper()
	d.check(d.rank(rank).Signal(signal))
}

// refused checks for an exit code and for exactly one message, which fits the pattern.
func (d workdir) refused(got testbed.Outcome, code int, pattern string) {
	d.Helper()
	messages := regexp.MustCompile(`(?m)^localsgd: .*`).FindAllString(got.Stderr, -1)
	if got.Code != code || len(messages) != 1 || !regexp.MustCompile(pattern).MatchString(messages[0]) {
		d.Errorf("want exit %d and one message like %q; got exit %d and:\n%s", code, pattern, got.Code, got.Stderr)
	}
}

func (d workdir) summary(run string) *rundir.Summary {
	d.Helper()
	summary, err := rundir.ReadSummary(d.path(run))
	d.check(err)
	return summary
}

// weights are followed by the intercept.
func (d workdir) weights(run string) []float64 {
	d.Helper()
	m, err := modelfile.Load(d.path(filepath.Join(run, rundir.ModelFile)))
	d.check(err)
	return m.Weights
}

func (d workdir) near(run string, want []float64, tolerance float64) {
	d.Helper()
	got := d.weights(run)
	if len(got) != len(want) || floats.Norm(want, 2) == 0 {
		d.Fatalf("%s: %d weights, to be compared with %v", run, len(got), want)
	}
	if distance := floats.Distance(got, want, math.Inf(1)); !(distance <= tolerance) {
		d.Errorf("%s: a weight is off by %.3g", run, distance)
	}
}

// identical compares two runs' model files byte for byte.
func (d workdir) identical(run, other string) {
	d.Helper()
	a, b := d.summary(run), d.summary(other)
	if d.read(run+"/model.npz") != d.read(other+"/model.npz") || a.Rounds != b.Rounds || *a.Objective != *b.Objective {
		d.Fatalf("%s has %d rounds and objective %v, and %s has %d and %v", run, a.Rounds, *a.Objective, other, b.Rounds, *b.Objective)
	}
}

// results holds the contents of a run's files, to see that they stay whole.
func (d workdir) results(run string) [3]string {
	d.Helper()
	return [...]string{d.read(run + "/model.npz"), d.read(run + "/summary.json"), d.read(run + "/trace.csv")}
}
