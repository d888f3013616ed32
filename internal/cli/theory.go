package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/run"
	"localsgd/internal/run/settings"
	"localsgd/internal/sys/fault"
)

func (a *app) theoryCommand() *cobra.Command {
	options, runs := &trainOptions{}, 0
	command := &cobra.Command{
		Use:   "theory DATA... [flags]",
		Short: "Say how rarely the theory of Local SGD lets workers communicate",
		Long: `Find the constants of a data set or a synthetic problem, and from them the safe
step, the longest round that Dieuleveut and Patel's theorem allows, the rounds that
this saves against mini-batch averaging, the bounds, and which assumptions hold.
All of this concerns --method sgd, not the default Newton rounds.

The flags mean what they do for train. On data it first solves the problem, which
takes hundreds of passes over the rows; under mpirun the ranks share them.`,
		Example: `  localsgd theory data.svm --workers 32 --l2 0.01 --step 0.003
  localsgd theory --synthetic least-squares --spectrum 1 --workers 8 --step 0.01 --runs 20
  localsgd theory reproduce --out results`,
		Args: cobra.ArbitraryArgs,
		RunE: onAllRanks(func(_ *cobra.Command, paths []string) error {
			switch synthetic := options.config.Synthetic != ""; {
			case len(paths) == 0 && !synthetic:
				return fault.Input("theory needs a data file, --synthetic or the word reproduce, as in: localsgd theory data.svm --workers 8")
			case runs > 0 && !synthetic:
				return fault.Input("--runs needs --synthetic; to measure on data, use localsgd sweep")
			case options.timeout < 0:
				return settings.ErrNegativeTime
			}
			job, err := run.NewForTheory(run.Source{Files: paths}, options.config)
			if err != nil {
				return err
			}
			return a.withRanks(options.launch, func(comm collective.Comm) error { return a.advise(comm, job, runs, options.json) })
		}),
	}
	options.addFlags(&cobra.Command{})
	usages := map[string]string{
		"workers":   "number of workers P to reason about; auto is one a rank",
		"schedule":  "a schedule to show beside minibatch, theory and oneshot: N or N1,N2,...",
		"step":      "step size; auto is the safe step, 1/2L",
		"steps":     "steps a worker, K (default 10000 for a synthetic problem)",
		"epochs":    "K as passes over the data (default 10)",
		"partition": "deal the rows to the workers in this way, as train does, and measure how far their gradients differ at the optimum",
		"json":      "print JSON in place of the tables",
	}
	command.Flags().SortFlags = false
	for _, name := range append(settings.Names(settings.Theory), "json", "mpi", "timeout") {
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

func (a *app) advise(comm collective.Comm, job *run.Job, runs int, asJSON bool) error {
	job.Note, job.Passed = func(text string) { a.note("%s", text) }, a.showPasses()
	advice, obstacle, err := job.Advise(comm, runs)
	if err != nil {
		return err
	}
	for _, doubt := range advice.Doubts {
		a.warn("%s", doubt)
	}
	if asJSON {
		return writeIndented(a.stdout, advice)
	}
	printAdvice(a.stdout, job, advice, obstacle)
	return nil
}

func writeIndented(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
