package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"localsgd/internal/data/load"
	"localsgd/internal/sys/fault"
	"localsgd/kernels/rows"
)

func (a *app) convertCommand() *cobra.Command {
	var c load.Conversion
	var precision string
	var force bool
	command := &cobra.Command{
		Use:   "convert DATA... --out FILE.npz",
		Short: "Parse data once, into an .npz file that loads faster",
		Long: `Write LIBSVM, CSV, Parquet or .npz data as one uncompressed .npz file, of which each rank then
reads only its own rows. It keeps the labels, the weights and a table's columns, so a
model trained on it predicts the original files. NumPy and SciPy open it.

Memory does not grow with the data; the directory of --out needs room for it twice.`,
		Example: `  localsgd convert train.csv --label churned --out train.npz
  localsgd convert test.csv --like train.npz --out test.npz`,
		Args: needs("a data file", 1, 0),
		RunE: a.onFirstRank(func(_ *cobra.Command, paths []string) error {
			if c.Out == "" || c.Out == "-" {
				return fault.Input("convert needs a file to write, as in --out data.npz")
			}
			c.Paths, c.Threads = paths, runtime.GOMAXPROCS(0)
			c.Precision = map[string]rows.Precision{"32": rows.Float32, "64": rows.Float64}[precision]
			c.Output = newOutput("", force, 1)
			done, err := load.Convert(c)
			if err != nil {
				return err
			}
			for _, note := range done.Notes {
				a.note("%s", note)
			}
			storage := map[bool]string{false: "dense", true: "sparse"}[done.Sparse]
			line(a.stderr, "wrote", "%s: %s x %s, %s", c.Out, counted(done.Rows, "row"), counted(done.Features, "feature"), storage)
			return nil
		}),
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&c.Out, "out", "", "`file` to write")
	addColumnFlags(command, &c.Columns, featureFlags...)
	addDialectFlags(command, &c.Dialect)
	command.Flags().StringVar(&c.Like, "like", "", "converted `file` or model whose columns and categories to use, as a test set must")
	choiceFlag(command, &precision, "precision", "bits in a stored value; 32 halves the file, and rounds timestamps", "64", "32")
	command.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}
