package jobs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/sys/dirlock"
)

// State is how far a run has come.
type State string

// The states. Completed and Diverged are results, and such runs are never repeated.
const (
	Completed State = "completed"
	Diverged  State = "diverged"
	Failed    State = "failed"
	TimedOut  State = "timed-out"
	Running   State = "running"
	Pending   State = "pending"
)

// Run is the state of one run of a sweep.
type Run struct {
	// Dir is relative to the sweep's directory.
	Dir   string `json:"run"`
	State State  `json:"status"`
	// Job is the SLURM job that holds the run now, if any does.
	Job string `json:"job,omitempty"`
	// Detail says why the run is in its state.
	Detail string `json:"detail,omitempty"`

	summary *rundir.Summary
}

// Status gives the state of each run of the sweep in dir. It asks squeue about
// unfinished jobs, and needs no accounting database.
func Status(dir string) ([]Run, error) {
	_, runs, err := readRuns(dir)
	return runs, err
}

func readRuns(dir string) (*manifest, []Run, error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, nil, err
	}
	// The queue comes first: a job that it lacks has by then written all that it will.
	q, err := readQueue(dir, m)
	if err != nil {
		return nil, nil, err
	}
	runs, sweeping := make([]Run, len(m.Runs)), dirlock.Locked(dir)
	for i, e := range m.Runs {
		runs[i] = judge(dir, e, q, sweeping)
	}
	return m, runs, nil
}

// outOfTime is the job script's last word when it has no requeue left, and
// timeLimit is SLURM's when it ends a job.
const (
	outOfTime = "out of time, with no requeue left"
	timeLimit = "DUE TO TIME LIMIT ***"
)

// judge finds a run's state. sweeping says that a sweep command is at work in dir.
func judge(dir string, e *entry, q queue, sweeping bool) Run {
	run := Run{Dir: e.Dir}
	is := func(state State, format string, args ...any) Run {
		run.State, run.Detail = state, fmt.Sprintf(format, args...)
		return run
	}
	attempt, code, _ := strings.Cut(tail(filepath.Join(dir, e.Dir, attemptFile)), " ")
	var err error
	switch run.summary, err = e.Result(dir); {
	case err != nil:
		return is(Failed, "%v", err)
	case run.summary != nil && run.summary.Status == solver.Diverged:
		return is(Diverged, "by round %d", run.summary.Rounds)
	case run.summary != nil:
		return is(Completed, "")
	case attempt == "failed":
		return is(Failed, "exit %s: %s", code, lastWords(filepath.Join(dir, e.Dir, logFile), attemptHeading))
	case q.holds(e.Job):
		run.Job = e.Job
		switch job := q[e.Job]; {
		case job.state == "PENDING":
			return is(Pending, "in the queue (%s)", job.reason)
		case attempt == "running":
			return is(Running, "")
		default:
			return is(Pending, "waiting for its turn in the job")
		}
	case e.Job != "":
		log := filepath.Join(dir, logsDir, e.Job+".log")
		if end := tail(log); strings.Contains(end, outOfTime) || strings.Contains(end, timeLimit) {
			return is(TimedOut, "job %s ran out of time", e.Job)
		}
		if !exists(log) {
			return is(Failed, "job %s left the queue without starting", e.Job)
		}
		return is(Failed, "job %s ended early: %s", e.Job, lastWords(log, requeued))
	case attempt == "running" && sweeping:
		return is(Running, "")
	case attempt == "running":
		return is(Failed, "the sweep was killed")
	case attempt == "stopped":
		return is(Pending, "stopped by a signal")
	default:
		return is(Pending, "not started")
	}
}

// tail is the end of a file, or nothing if that cannot be read.
func tail(path string) string {
	const length = 16 << 10
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-length, io.SeekEnd) // a shorter file is read from its start
	end, _ := io.ReadAll(io.LimitReader(file, length))
	return strings.TrimSpace(string(end))
}

// A line with attemptHeading begins each attempt in a run's log, and one with requeued
// ends each but the last in a job's.
const (
	attemptHeading = "== attempt"
	requeued       = "DUE TO JOB REQUEUE ***"
)

// lastWords picks the line that best says why a log's last attempt, which follows the
// last divider, ended: our own message, else the launcher's first complaint, else the last line.
func lastWords(path, divider string) string {
	text := tail(path)
	if at := strings.LastIndex(text, divider); at >= 0 {
		_, text, _ = strings.Cut(text[at:], "\n")
	}
	// Open MPI can be built to work under pmi2, so train cannot refuse that beforehand.
	if strings.Contains(text, "OMPI was not built with SLURM's PMI support") {
		return `the ranks cannot find each other, because this Open MPI does not speak srun's plugin; set mpi = "pmix" in [slurm]`
	}
	lines := strings.Split(text, "\n")
	for _, sign := range []string{"localsgd: ", "srun: error: ", "error: ", "mpirun "} {
		for _, line := range lines {
			if strings.Contains(line, sign) {
				return strings.TrimPrefix(line, "localsgd: ")
			}
		}
	}
	if last := lines[len(lines)-1]; strings.Trim(last, "-=") != "" {
		return last
	}
	return "see " + path
}
