package cli

import (
	"math"

	"github.com/spf13/cobra"

	"localsgd/internal/run"
	"localsgd/internal/sys/fault"
)

func (a *app) shardsCommand() *cobra.Command {
	var out string
	var force bool
	command := &cobra.Command{
		Use:   "shards DATA... --out FILE.npz [-- TRAIN FLAGS]",
		Short: "Write each worker's rows, the start and the optimum, for a method of your own",
		Long: `Write a problem as the workers of a sweep's run meet it: the rows, encoded, scaled and dealt
out, the first model, the penalties and the proven optimum F*. NumPy opens the file. A trace
of your own method on it can then join the sweep as [[outside]].

Flags after -- are train's. Give those of the sweep, with its --workers and --seed.`,
		Example: `  localsgd shards a9a --out shards.npz -- --workers 8 --partition dirichlet:0.1 --l2 1e-3`,
		Args:    needs("a data file", 1, 0),
		RunE: a.onFirstRank(func(_ *cobra.Command, args []string) error {
			if out == "" || out == "-" {
				return fault.Input("shards needs a file to write, as in --out shards.npz")
			}
			given := &trainOptions{}
			given.addFlags(&cobra.Command{})
			if err := given.flags.Parse(args); err != nil {
				return fault.Input("after --: %w", err)
			}
			shards, err := run.LoadShards(run.Source{Files: given.flags.Args()}, given.config)
			if err != nil {
				return err
			}
			output := newOutput("shards", force, 1)
			output.Inputs.Add(shards.Files()...)
			if err := output.WriteFile(out, shards.Write); err != nil {
				return err
			}
			for _, note := range shards.Task.Notes {
				a.note("%s", note)
			}
			if math.IsNaN(shards.Optimum) {
				a.warn("the optimum is not proven, and is written as NaN; a proof needs --l2 or --l1 above 0")
			}
			line(a.stderr, "wrote", "%s: %s; %s, %s loss, F* = %.10g",
				out, shards.Task.About, counted(len(shards.Task.Dataset.Shards), "shard"), shards.Task.Meta.Loss, shards.Optimum)
			return nil
		}),
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&out, "out", "", "`file` to write")
	command.Flags().BoolVar(&force, "force", false, "replace the file even if this command did not write it")
	return command
}
