package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"localsgd/internal/sys/fault"
	"localsgd/jobs"
)

func (a *app) sweepCommand() *cobra.Command {
	var (
		sweep    jobs.Sweep
		slurm    bool
		launcher string
		maxRanks int
	)
	command := &cobra.Command{
		Use:   "sweep SPEC.toml --out DIR",
		Short: "Train at every point of a grid, here or on SLURM",
		Long: `Train at every point of a grid, and write a run directory for each, results.csv,
traces.csv and a report. The whole grid is checked first. Repeating the command does only
what is missing, and the grid may grow in between.

A specification:

  train   = ["a9a", "--test", "a9a.t", "--epochs", "10"]  # paths are relative to this file
  repeats = 3                                             # seeds 1, 2 and 3
  tune    = ["step"]                                      # each curve at its best step
  target  = 1e-3                                          # an F - F* to reach
  [grid]                                                  # any flag of train
  workers  = [1, 2, 4]
  schedule = [1, 16, 256, "oneshot"]
  step     = [0.01, 0.1]
  [[runs]]                                                # settings that go together;
  method = "scaffold"                                     # each is crossed with [grid]
  [[runs]]
  prox = 0.1
  [[outside]]                                             # a trace from your own program
  name  = "Mine"
  trace = "mine.csv"
  [slurm]                                                 # any option of sbatch, and
  time  = "00:10:00"                                      # pack, throttle, requeues,
  mpi   = "pmix"                                          # warning, array-limit
  setup = ["module load openmpi"]`,
		Example: `  localsgd sweep grid.toml --out grid
  localsgd sweep grid.toml --out grid --slurm`,
		Args: needs("a specification", 1, 1),
		RunE: a.onFirstRank(func(command *cobra.Command, args []string) error {
			if sweep.Dir == "" {
				return fault.Input("sweep needs --out, the directory for its results")
			}
			if slurm && (launcher != "" || maxRanks > 0) {
				return fault.Input("--launcher and --max-ranks are for a sweep without --slurm; with it, set mpi and ntasks in [slurm]")
			}
			program, err := os.Executable()
			if err != nil {
				return err
			}
			sweep.Spec, sweep.Program, sweep.Stdout, sweep.Stderr = args[0], program, a.stdout, a.stderr
			if slurm {
				return a.submit(sweep)
			}
			ctx, stop := context.WithCancel(command.Context())
			defer stop()
			signals := stopSignals()
			go func() {
				<-signals
				stop()
			}()
			if err := sweep.Run(ctx, strings.Fields(launcher), maxRanks); err != nil || sweep.DryRun {
				return err
			}
			runs, err := a.collect(sweep.Dir, a.stdout)
			if runs == nil {
				return err
			}
			a.printCounts(runs)
			if slices.ContainsFunc(runs, func(run jobs.Run) bool { return run.State == jobs.Failed }) {
				err = errors.Join(err, errors.New("some runs failed; each has a log.txt, and the same command tries them again"))
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&sweep.Dir, "out", "", "`directory` for the runs, results.csv and the report")
	flags.BoolVar(&slurm, "slurm", false, "queue the runs with sbatch, and return")
	flags.BoolVar(&sweep.DryRun, "dry-run", false, "start nothing: print the commands, or with --slurm write the job scripts")
	flags.StringVar(&launcher, "launcher", "", "`command` that starts ranks and takes -n (default mpirun, or srun in an allocation)")
	numberFlag(command, &maxRanks, "max-ranks", "auto",
		"emulate the workers of runs that have more than this; auto is the cores, or the allocation's tasks",
		wholeFrom(1, 1<<24), map[string]int{"auto": 0})
	return command
}

// submit collects by itself when no job is left to do it.
func (a *app) submit(sweep jobs.Sweep) error {
	if waiting, err := sweep.Submit(); err != nil || waiting || sweep.DryRun {
		return err
	}
	_, err := a.collect(sweep.Dir, a.stdout)
	return err
}
