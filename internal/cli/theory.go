package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/fault"
	"localsgd/internal/theory"
	"localsgd/internal/train"
)

// theoryFlags are those of train's flags that the theory depends on.
var theoryFlags = []string{
	"label", "weight", "ignore", "loss", "huber-delta", "l2", "no-intercept", "class-weight", "scale", "init",
	"synthetic", "dim", "spectrum", "noise", "optimum",
	"workers", "schedule", "step", "decay", "batch", "steps", "epochs", "average", "seed",
	"threads", "precision", "json", "mpi", "timeout",
}

// The length of the run that is reasoned about, unless one is given.
const (
	theoryEpochs = 10
	theorySteps  = 10_000
)

func (a *app) theoryCommand() *cobra.Command {
	options, runs := &trainOptions{}, 0
	command := &cobra.Command{
		Use:   "theory DATA... [flags]",
		Short: "Say how rarely the theory lets workers communicate on a problem",
		Long: `Find the constants of a data set or a synthetic problem, and from them the safe
step, the longest round that Dieuleveut and Patel's theorem allows, the rounds that
this saves against mini-batch averaging, the bounds, and which assumptions hold.

The flags mean what they do for train. On data it first solves the problem, which
takes hundreds of passes over the rows; under mpirun the ranks share them.`,
		Example: `  localsgd theory data.svm --workers 32 --l2 0.01 --step 0.003
  localsgd theory --synthetic least-squares --spectrum 1 --workers 8 --step 0.01 --runs 20
  localsgd theory reproduce --out results`,
		Args: cobra.ArbitraryArgs,
		RunE: onAllRanks(func(_ *cobra.Command, paths []string) error {
			if err := options.settleForTheory(paths, runs); err != nil {
				return err
			}
			t := &training{app: a, trainOptions: options}
			return a.withRanks(t.launch, func(comm collective.Comm) error { return t.advise(comm, runs) })
		}),
	}
	options.addFlags(&cobra.Command{})
	usages := map[string]string{
		"workers":  "number of workers P to reason about; auto is one a rank",
		"schedule": "a schedule to show beside minibatch, theory and oneshot: N or N1,N2,...",
		"step":     "step size; auto is the safe step, 1/2L",
		"steps":    "steps a worker, K (default 10000 for a synthetic problem)",
		"epochs":   "K as passes over the data (default 10)",
		"json":     "print JSON in place of the tables",
	}
	command.Flags().SortFlags = false
	for _, name := range theoryFlags {
		flag := options.flags.Lookup(name)
		if usage, ok := usages[name]; ok {
			flag.Usage = usage
		}
		command.Flags().AddFlag(flag)
	}
	numberFlag(command, &runs, "runs", "", "also train on a synthetic problem this many times, and split the error into its parts", wholeFrom(2, 1e6), nil)
	command.AddCommand(a.reproduceCommand())
	return command
}

func (o *trainOptions) settleForTheory(paths []string, runs int) error {
	switch unlimited := o.settings.Steps == 0 && o.epochs == 0; {
	case len(paths) == 0 && o.synthetic.kind == "":
		return fault.Input("theory needs a data file, --synthetic or the word reproduce, as in: localsgd theory data.svm --workers 8")
	case runs > 0 && o.synthetic.kind == "":
		return fault.Input("--runs needs --synthetic; to measure on data, use localsgd sweep")
	case unlimited && o.synthetic.kind == "":
		o.epochs = theoryEpochs
	case unlimited:
		o.settings.Steps = theorySteps
	}
	if o.settings.Step == 0 {
		o.settings.Step = safeStep
	}
	return o.settle(paths)
}

// advise is the theory command. It loads the problem as train would.
func (t *training) advise(comm collective.Comm, runs int) error {
	t.comm = comm
	s := &t.settings
	plan := theory.Plan{Workers: t.data.Workers, Batch: t.table.Batch, Step: s.Step, Decay: s.Decay, Average: s.Average}
	if plan.Workers == 0 {
		plan.Workers = comm.Size()
	}
	plan.Schedule, _ = s.Schedule.(train.List)
	// The constants do not depend on the workers, so each rank holds a single shard.
	t.data.Workers, t.table.Tier = comm.Size(), ""
	if err := t.placeWorkers(earlier{}); err != nil {
		return err
	}
	task, err := t.loadProblem()
	if err != nil {
		return err
	}
	for _, note := range task.notes {
		t.note("%s", note)
	}
	if plan.Steps = s.Steps; t.epochs > 0 {
		plan.Steps = t.stepsOfEpochs(task.data.Rows, plan.Workers)
	}
	if plan.Decay.Inverse && plan.Decay.Mu == 0 {
		if plan.Decay.Mu = task.problem.Facts().Convexity; plan.Decay.Mu == 0 {
			return fault.Input("--decay inverse needs a mu, and with --l2 0 none is known; use inverse:MU")
		}
	}
	if runs > 0 { // a watched worker is as large as three
		if err := t.checkSyntheticMemory(3*plan.Workers*min(runs, s.Threads), 1); err != nil {
			return err
		}
	}
	constants, err := task.constants()
	if err != nil {
		return err
	}
	if plan.Step == 0 {
		plan.Step = task.problem.Facts().SafeStep
	}

	advice := constants.Advise(plan)
	if task.population != nil {
		advice.Solve(task.population)
	}
	if runs > 0 {
		advice.Measure(theory.Lab{Comm: comm, Threads: s.Threads, Seed: t.table.Seed, Train: train.Run}, task.population, runs)
	}
	for _, doubt := range advice.Doubts {
		t.warn("%s", doubt)
	}
	if t.json {
		return writeIndented(t.stdout, advice)
	}
	t.printAdvice(task, advice, constants.Obstacle())
	return nil
}

func writeIndented(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
