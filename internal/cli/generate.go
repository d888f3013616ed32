package cli

import (
	"io"

	"github.com/spf13/cobra"

	"localsgd/internal/data/generate"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
)

func (a *app) generateCommand() *cobra.Command {
	var recipe generate.Recipe
	var out string
	var force bool
	command := &cobra.Command{
		Use:   "generate",
		Short: "Write made-up LIBSVM data of any size",
		Long: `Write LIBSVM data with Gaussian features and labels from a linear model plus noise.
The true model depends only on the shape, so another --seed gives a test set.`,
		Example: `  localsgd generate --rows 1e6 --dim 100 --out train.svm
  localsgd generate --rows 1e5 --dim 50000 --nonzeros 75 --seed 2 | gzip > sparse.svm.gz`,
		Args: cobra.NoArgs,
		RunE: a.onFirstRank(func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("classes") && !command.Flags().Changed("task") {
				recipe.Task = schema.Multiclass
			}
			if recipe.Nonzeros > recipe.Features {
				return fault.Input("--nonzeros %d is more than --dim %d", recipe.Nonzeros, recipe.Features)
			}
			if out == "" || out == "-" {
				return generate.Write(a.stdout, recipe)
			}
			return newOutput("generate", force, 1).WriteFile(out, func(w io.Writer) error { return generate.Write(w, recipe) })
		}),
	}
	command.Flags().SortFlags = false
	numberFlag(command, &recipe.Rows, "rows", "10000", "number of rows", wholeFrom(1, 1<<53), nil)
	numberFlag(command, &recipe.Features, "dim", "20", "number of features", wholeFrom(1, schema.MaxFeatures-1), nil)
	numberFlag(command, &recipe.Nonzeros, "nonzeros", "0", "mean non-zeros in a row; 0 for dense rows", wholeFrom(0, 1<<23), nil)
	choiceFlag(command, &recipe.Task, "task", "kind of label", "binary", "regression", "multiclass")
	numberFlag(command, &recipe.Classes, "classes", "3", "number of classes of a multiclass task", wholeFrom(2, schema.MaxClasses), nil)
	numberFlag(command, &recipe.Spectrum, "spectrum", "0", "A, giving feature i the variance i^-A", nonNegative, nil)
	numberFlag(command, &recipe.Noise, "noise", "0.5", "deviation of the noise on the true scores, whose own is 1", nonNegative, nil)
	numberFlag(command, &recipe.Seed, "seed", "1", "seed of the rows", wholeFrom(0, 1<<53-1), nil)
	command.Flags().StringVar(&out, "out", "", "`file` to write (default standard output)")
	command.Flags().BoolVar(&force, "force", false, "replace --out even if generate did not write it")
	return command
}
