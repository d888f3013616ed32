package cli

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/fit"
	"localsgd/internal/run"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

func (a *app) trainCommand() *cobra.Command {
	options := &trainOptions{}
	command := &cobra.Command{
		Use:   "train DATA... [flags]",
		Short: "Train a model",
		Long: `Train a linear model on CSV, Parquet, LIBSVM or .npz data, and write a run directory
with model.npz, summary.json and trace.csv. DATA is files, a directory, or - for
standard input. A table's label is the column named label, target or class, or else
the last, unless --label names it.

With no flags it chooses the loss, the columns' encoding and their scaling, and takes
Newton rounds until the objective is proven within 0.01% of the optimum. By itself it
uses every core; under mpirun or srun the ranks share the rows. SIGUSR1, SIGTERM, SIGINT
and SIGHUP save a checkpoint and exit with 75.`,
		Example: `  localsgd train customers.csv --label churned --holdout 0.2 --out run
  mpirun -n 4 localsgd train data.svm --test test.svm --out run
  localsgd train data.svm --method sgd --workers 32 --schedule 256 --step 0.03 --epochs 20`,
		Annotations: map[string]string{grouped: "yes"},
		RunE: onAllRanks(func(command *cobra.Command, paths []string) error {
			if command.Flags().Changed(helpAll) {
				return command.Help()
			}
			if _, err := options.check(run.Source{Files: paths}); err != nil {
				return err
			}
			t := &trainRun{app: a, trainOptions: options, paths: paths}
			ctx, stop := context.WithCancel(context.Background())
			defer stop()
			go t.obeySignals(stopSignals(), stop)
			t.round = t.monitor.Round
			return a.withRanks(t.launch, func(comm collective.Comm) error { return t.run(ctx, comm) })
		}),
	}
	options.addFlags(command)
	command.Flags().Bool(helpAll, false, "explain every flag")
	return command
}

// trainRun is one run of the train command, and the observer of its training.
type trainRun struct {
	*app
	*trainOptions
	paths   []string
	comm    collective.Comm
	job     *run.Job
	monitor solver.Monitor
	// joined is set once comm is.
	joined, loaded atomic.Bool
	// loading is the timer of the line that explains a long silence.
	loading *time.Timer
	display progressDisplay
	// drawing guards the display against a warning in the middle of the rounds.
	drawing sync.Mutex
}

func (t *trainRun) run(ctx context.Context, comm collective.Comm) error {
	t.comm, t.display = comm, newProgressDisplay(t.stderr)
	if t.feed {
		t.display = &progressFeed{w: t.stderr}
	}
	t.joined.Store(true)
	t.loading = time.AfterFunc(2*time.Second, func() {
		if !t.quiet {
			line(t.stderr, "loading", "the data, on %s", counted(comm.Size(), "rank"))
		}
	})
	result, err := fit.Train(ctx, comm, fit.Source{Files: t.paths}, t.config, t)
	t.loading.Stop()
	t.display.clear()
	if result == nil {
		return err
	}
	if err := cluster.OnRoot(comm, func() error { return t.printResult(result) }); err != nil {
		return err
	}
	if errors.Is(err, fit.ErrInterrupted) {
		return fault.Errorf(fault.Interrupted, "stopped by a signal in round %d, and saved a checkpoint; "+
			"continue with the same command and --resume --out %s",
			result.Rounds+1, t.job.Dir)
	}
	return err
}

// Supervise implements [run.Supervisor].
func (t *trainRun) Supervise(job *run.Job) {
	t.job, job.Monitor = job, &t.monitor
	job.NewDir, job.OnlySaves, job.Command = true, true, t.args
	job.Flags = rundir.Settings{"json": t.json, "quiet": t.quiet, "mpi": t.mode, "timeout": t.timeout.String()}
	if !t.quiet {
		job.Passed = t.showPasses()
	}
	job.Warn = func(text string) {
		t.drawing.Lock()
		defer t.drawing.Unlock()
		t.display.clear()
		t.warn("%s", text)
	}
	job.Began = func() {
		t.loading.Stop()
		t.loaded.Store(true)
		if !t.quiet {
			t.announce()
		}
	}
}

// Note implements [fit.Observer].
func (t *trainRun) Note(text string) {
	if !t.quiet || t.job.Task != nil && slices.Contains(t.job.Task.Cautions, text) {
		t.display.clear()
		t.note("%s", text)
	}
}

// Progress implements [fit.Observer].
func (t *trainRun) Progress(at fit.Progress) {
	if !t.quiet && t.first {
		t.drawing.Lock()
		defer t.drawing.Unlock()
		t.display.show(at)
	}
}
