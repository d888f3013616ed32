// Package jobs runs sweeps: many training runs from one TOML specification, on
// this machine or through SLURM.
//
// A specification becomes a manifest, which lists the runs. A back end starts those
// that are missing. Their states are then read from the sweep's directory and from
// the queue alone, so nothing has to stay alive while the jobs wait.
//
// The .sbatch and .toml files beside the code are for users to copy and edit.
package jobs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"localsgd/internal/sys/dirlock"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// The names in a sweep's directory.
const (
	resultsFile = "results.csv"
	tracesFile  = "traces.csv"
	runsDir     = "runs"
	optimaDir   = "optima"
	scriptsDir  = "scripts"
	logsDir     = "logs"
)

// The names that a sweep adds to a run's directory.
const (
	logFile = "log.txt"
	// attemptFile holds "running", "stopped" or "failed CODE" until the run has a result.
	attemptFile = "attempt"
)

// Sweep is a specification and the directory for its results. Starting one again
// does only the runs that have neither a result nor a job in the queue.
type Sweep struct {
	// Spec is the path of the specification.
	Spec string
	Dir  string
	// Program is the absolute path of localsgd.
	Program string
	// DryRun checks everything and shows what would be started.
	DryRun bool
	// Stdout is told what was queued or would be run, and Stderr the progress.
	Stdout, Stderr io.Writer
}

// session is a sweep that has been checked, and whose directory is locked.
type session struct {
	Sweep
	spec     *spec
	manifest *manifest
	// root is Dir made absolute, since runs start in the specification's directory.
	root  string
	queue queue
	// jobs has the last job, if any, of each run that the directory knew.
	jobs map[string]string
	// missing lists the runs to start, and missingOptima those that follow them.
	missing, missingOptima []*entry
	// begun says that the directory holds results, or that jobs are about to add some.
	begun bool
	lock  *os.File
}

// open checks the whole grid, and only then touches the directory.
func (s Sweep) open() (*session, error) {
	spec, err := readSpec(s.Spec)
	if err != nil {
		return nil, err
	}
	return s.openWith(spec)
}

func (s Sweep) openWith(spec *spec) (_ *session, err error) {
	n := &session{Sweep: s, spec: spec, jobs: map[string]string{}}
	n.manifest, err = expand(n.spec)
	if err != nil {
		return nil, err
	}
	n.root, err = filepath.Abs(s.Dir)
	if err != nil {
		return nil, err
	}
	n.lock, err = lock(s.Dir, n.manifest.inputs())
	if err != nil {
		return nil, err
	}
	if err := n.reconcile(); err != nil {
		n.close()
		return nil, err
	}
	if err := n.planOptima(); err != nil {
		n.close()
		return nil, err
	}
	n.extend()
	n.missing, n.missingOptima = n.lacking(n.manifest.Runs), n.lacking(n.manifest.Optima)
	return n, nil
}

// lacking keeps the runs that have neither a result nor a job in the queue.
func (n *session) lacking(runs []*entry) []*entry {
	return slices.DeleteFunc(slices.Clone(runs), func(e *entry) bool {
		summary, _ := e.Result(n.Dir) // train reports an unreadable one
		return summary != nil || n.queue.holds(e.Job)
	})
}

func (n *session) close() { _ = n.lock.Close() }

func (n *session) note(format string, args ...any) {
	fmt.Fprintf(n.Stderr, "note: "+format+"\n", args...)
}

// commit makes the plan the directory's own, and forgets how the missing runs last ended.
// A dry run leaves a sweep that has begun as it is.
func (n *session) commit() error {
	if n.DryRun && n.begun {
		return nil
	}
	for _, e := range slices.Concat(n.missing, n.missingOptima) {
		e.Job = ""
		_ = os.Remove(filepath.Join(n.Dir, e.Dir, attemptFile)) // most have none
	}
	return n.manifest.save(n.Dir)
}

// sharedArgs and ownArgs together are the command of a run, but for --out.
func (n *session) sharedArgs() []string {
	return slices.Concat([]string{n.Program, "train"}, n.manifest.Train, everyRun)
}

func (n *session) ownArgs(e *entry) []string {
	m := n.manifest
	args := append(gridArgs(m.Grid, e.Values), fmt.Sprintf("--seed=%d", e.Seed))
	if m.Target > 0 && !mentions(slices.Concat(m.Train, args), "eval-every") {
		args = append(args, "--eval-every=log") // or the target might be seen only long after it was reached
	}
	return args
}

// lock makes a sweep's directory and keeps other sweep commands out of it.
func lock(dir string, inputs store.Inputs) (file *os.File, err error) {
	err = inputs.MakeDir(dir)
	if err == nil {
		file, err = dirlock.Lock(dir)
	}
	if errors.Is(err, dirlock.ErrLocked) {
		return nil, fault.Input("%s is in use by another sweep; wait for it, or choose another --out", dir)
	} else if err != nil {
		return nil, fmt.Errorf("%w; choose another --out", err)
	}
	return file, nil
}
