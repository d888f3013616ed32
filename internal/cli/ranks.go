package cli

import (
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// launch holds the flags of every command that runs on several ranks.
type launch struct {
	mode    string
	timeout time.Duration
	// round tells the watchdog where the job is; it may be nil.
	round func() int64
}

func (l *launch) addFlags(command *cobra.Command) {
	choiceFlag(command, &l.mode, "mpi", "whether to start MPI; auto does so if a launcher started this command in several tasks", "auto",
		"on", "off")
	command.Flags().DurationVar(&l.timeout, "timeout", 30*time.Minute,
		"give up when a rank has waited this long for the others; 0 waits for ever")
}

// withRanks joins the job and runs work, which must return the same error on all
// ranks; see [cluster.Agree]. A panic or a stuck rank aborts the job.
func (a *app) withRanks(l launch, work func(comm collective.Comm) error) error {
	comm, err := a.join(l)
	if err != nil {
		return err
	}
	a.speakAs(comm.Rank()) // with --mpi off, each of a launcher's processes is a job of its own
	if l.round == nil {
		l.round = func() int64 { return 0 }
	}
	fault.Fatal = func(err error) { a.abort(comm, err) }
	watched := cluster.Watch(comm, l.timeout, l.round, func(err error) { a.abort(comm, err) })
	defer func() {
		if cause := recover(); cause != nil {
			a.abort(comm, fmt.Errorf("rank %d failed: %v\n%s", comm.Rank(), cause, debug.Stack()))
		}
	}()
	// All is said before MPI ends, since a launcher may kill this rank right after.
	err = work(watched)
	if err != nil {
		a.report(err)
		err = reported{err}
	}
	watched.Close()
	return err
}

const aloneAdvice = "MPI needs every task of the launcher to run this command, once; if this task is to work alone, add --mpi off"

// join starts MPI, if it is wanted, and ends the process if that takes longer than the timeout.
// MPI_Init can be neither interrupted nor aborted.
func (a *app) join(l launch) (collective.Comm, error) {
	const longStart = 30 * time.Second
	hint := time.AfterFunc(longStart, func() { a.note("still waiting for MPI to start; %s", aloneAdvice) })
	defer hint.Stop()
	if l.timeout > 0 {
		// A short timeout is meant for the rounds, and must leave an honest start its time.
		const shortestWait = 5 * time.Second
		wait := max(l.timeout, shortestWait)
		giveUp := time.AfterFunc(wait+time.Duration(min(collective.DetectLauncher().Rank, 2))*time.Second, func() {
			fmt.Fprintf(a.alarm, "localsgd: MPI has not started after %v (--timeout). %s\n", wait, aloneAdvice)
			os.Exit(fault.Failure)
		})
		defer giveUp.Stop()
	}
	comm, err := collective.Open(collective.Mode(l.mode))
	if err != nil {
		err = fmt.Errorf("%w. If each task is to work alone, add --mpi off", err)
	}
	return comm, err
}

func (a *app) abort(comm collective.Comm, err error) {
	fmt.Fprintf(a.alarm, "localsgd: %v\n", err)
	store.Abandon()
	comm.Abort(fault.Code(err))
}
