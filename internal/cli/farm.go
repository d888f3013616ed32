package cli

import (
	"os"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
)

// onFirstRank makes the RunE of a command that does not use MPI. Each task of a farm does
// its whole job. Only where the launcher is known to have started this same command in
// every task is it left to the first, as the others would repeat its output.
func (a *app) onFirstRank(work runFunc) runFunc {
	return onAllRanks(func(command *cobra.Command, args []string) error {
		if !a.first && !isFile(os.Stdin) && !isFile(os.Stdout) && cluster.SameInAllTasks(a.args) {
			return nil
		}
		a.workAlone()
		return work(command, args)
	})
}

// withSharedWork is [app.withRanks] for a command that one task can do alone, and that uses
// MPI only to be faster. Unless told to, the tasks of a farm do not join.
func (a *app) withSharedWork(l launch, work func(comm collective.Comm) error) error {
	if l.mode == string(collective.Auto) && !cluster.SameInAllTasks(a.args) {
		l.mode = string(collective.Off)
	}
	if l.mode == string(collective.Off) {
		a.workAlone()
	}
	return a.withRanks(l, work)
}

// isFile recognises the streams that srun --input and --output give each task, where it otherwise has pipes.
func isFile(stream *os.File) bool {
	info, err := stream.Stat()
	return err == nil && info.Mode().IsRegular()
}

// workAlone makes this task a job of its own, beside others that may write the same files.
func (a *app) workAlone() {
	a.speakAs(0)
}
