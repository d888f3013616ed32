package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// Run does the missing runs here, one after another, so that they do not disturb
// each other's timings. A run with more workers than maxRanks emulates them; 0 means
// the cores, or the tasks of the SLURM allocation that Run is called in. launcher
// is a command that takes -n RANKS; nil means mpirun, or srun in an allocation.
//
// A run that fails does not end the sweep: see [Status]. When ctx ends, the current
// run saves a checkpoint and Run returns an error.
func (s Sweep) Run(ctx context.Context, launcher []string, maxRanks int) error {
	n, err := s.open()
	if err != nil {
		return err
	}
	defer n.close()
	l := &local{session: n, launcher: launcher, maxRanks: maxRanks}
	if err := l.chooseLauncher(); err != nil {
		return err
	}
	if err := n.commit(); err != nil {
		return err
	}
	if left := len(n.manifest.Runs) - len(n.missing); left > 0 {
		n.note("skipping %s with a result or a job in the queue", count(left, "run"))
	}
	for {
		if err := l.doMissing(ctx); err != nil {
			return err
		}
		if err := l.findOptima(ctx); err != nil || n.DryRun {
			return err
		}
		known := len(n.manifest.Runs)
		n.extend()
		if n.missing, n.missingOptima = n.lacking(n.manifest.Runs[known:]), nil; len(n.manifest.Runs) == known {
			return nil
		}
		if err := n.commit(); err != nil {
			return err
		}
	}
}

func (l *local) doMissing(ctx context.Context) error {
	for i, e := range l.missing {
		if l.DryRun {
			fmt.Fprintf(l.Stdout, "(cd %s && %s)\n", quote(l.manifest.Base), quoteAll(l.command(e)))
			continue
		}
		if ctx.Err() == nil {
			if err := l.attempt(ctx, e); err != nil {
				return err
			}
		}
		run := judge(l.Dir, e, nil, false)
		if run.State == Pending {
			return fault.Errorf(fault.Interrupted, "stopped by a signal after %d of %s; the same command continues the sweep",
				i, count(len(l.missing), "run"))
		}
		fmt.Fprintf(l.Stderr, "[%d/%d] %s: %s\n", i+1, len(l.missing), filepath.Base(e.Dir), outcome(run))
	}
	return nil
}

// findOptima comes last, since the runs are of use without it.
func (l *local) findOptima(ctx context.Context) error {
	for i, o := range l.missingOptima {
		if l.DryRun {
			fmt.Fprintf(l.Stdout, "(cd %s && %s)\n", quote(l.manifest.Base), quoteAll(l.command(o)))
			continue
		}
		if ctx.Err() == nil {
			if err := l.attempt(ctx, o); err != nil {
				return err
			}
		}
		run := judge(l.Dir, o, nil, false)
		if run.State == Pending {
			return fault.Errorf(fault.Interrupted, "stopped by a signal while finding an optimum; the same command continues the sweep")
		}
		fmt.Fprintf(l.Stderr, "optimum %d of %d: %s\n", i+1, len(l.missingOptima), outcome(run))
	}
	return nil
}

// local is the back end that starts the runs itself.
type local struct {
	*session
	// launcher is empty if the allocation's srun is to be used.
	launcher []string
	maxRanks int
	granted  cluster.Allocation
}

func (l *local) chooseLauncher() error {
	l.granted = cluster.Allocated()
	l.maxRanks = cmp.Or(l.maxRanks, l.granted.Tasks, runtime.GOMAXPROCS(0))
	if len(l.launcher) == 0 && l.granted.Tasks == 0 {
		l.launcher = []string{"mpirun"}
	}
	if slices.ContainsFunc(l.missing, func(e *entry) bool { return l.ranks(e) < e.Workers }) {
		l.note("runs of more than %s are emulated: their models are right, but their times are not a cluster's",
			count(l.maxRanks, "worker"))
	}
	if len(l.launcher) == 0 {
		if _, err := exec.LookPath("srun"); err != nil {
			return fault.Input("cannot find srun, though this is a SLURM job; put it on the path, or name another launcher with --launcher")
		}
		return nil
	}
	if !slices.ContainsFunc(slices.Concat(l.missing, l.missingOptima), func(e *entry) bool { return l.ranks(e) > 1 }) {
		return nil
	}
	path, err := exec.LookPath(l.launcher[0])
	if err != nil {
		return fault.Input("cannot find %s; load your MPI, name its launcher with --launcher, or emulate all workers with --max-ranks 1",
			l.launcher[0])
	}
	// Runs start in another directory.
	path, err = filepath.Abs(path)
	l.launcher = append([]string{path}, l.launcher[1:]...)
	return err
}

// ranks puts emulated workers on the threads of one process, unless there are other nodes to use.
func (l *local) ranks(e *entry) int {
	if e.Workers > l.maxRanks && l.granted.Tasks == 0 {
		return 1
	}
	return min(e.Workers, l.maxRanks)
}

func (l *local) command(e *entry) []string {
	args := slices.Concat(l.sharedArgs(), l.ownArgs(e))
	if e.Args != nil {
		args = l.optimumArgs(e)
	}
	args = append(args, "--out", filepath.Join(l.root, e.Dir))
	ranks, launcher := l.ranks(e), l.launcher
	if ranks == 1 {
		args = append(args, "--mpi=off")
	}
	switch {
	case len(launcher) == 0:
		launcher = l.granted.Srun(ranks, l.spec.slurm.mpi)
	case ranks == 1:
		return args
	}
	return slices.Concat(launcher, []string{"-n", strconv.Itoa(ranks)}, args)
}

// attempt does one run, and returns an error only if the sweep cannot go on.
func (l *local) attempt(ctx context.Context, e *entry) error {
	dir := filepath.Join(l.root, e.Dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(dir, logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintln(log, attemptHeading, "at", time.Now().Format(time.RFC3339))
	marker := filepath.Join(dir, attemptFile)
	mark := func(state string) error { return os.WriteFile(marker, []byte(state+"\n"), 0o666) }
	if err := mark("running"); err != nil {
		return err
	}
	before, _ := os.Stat(filepath.Join(dir, rundir.SummaryFile)) // nil unless it was stopped before
	code, err := l.launch(ctx, l.command(e), log)
	if err != nil {
		return err
	}
	// The summary decides, since launchers differ in the exit codes that they pass on.
	if summary, _ := e.Result(l.Dir); summary != nil {
		return os.Remove(marker)
	}
	after, _ := os.Stat(filepath.Join(dir, rundir.SummaryFile))
	if ctx.Err() != nil || code == fault.Interrupted || after != nil && (before == nil || after.ModTime().After(before.ModTime())) {
		return mark("stopped")
	}
	return mark(fmt.Sprint("failed ", code))
}

func (l *local) launch(ctx context.Context, args []string, log *os.File) (code int, err error) {
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Stdout, command.Stderr = l.manifest.Base, log, log
	command.Env = cluster.LauncherEnv()
	// Ctrl-C must not reach mpirun, which would kill the ranks before they could save a checkpoint.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := command.Start(); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() {
		// A rank that is still starting misses the signal.
		for command.Process.Signal(syscall.SIGUSR1) == nil {
			time.Sleep(time.Second)
		}
	})()
	err = command.Wait()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}

func outcome(run Run) string {
	s := run.summary
	if run.State != Completed || s.Objective == nil {
		return fmt.Sprintf("%s, %s", run.State, run.Detail)
	}
	line := fmt.Sprintf("objective %.6g in %.3g s", *s.Objective, s.Seconds.Total)
	if s.Workers > s.Ranks {
		line += " (emulated)"
	}
	return line
}
