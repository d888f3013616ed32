package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"localsgd/collective"
	"localsgd/internal/sys/fault"
	"localsgd/model"
)

func (a *app) exportCommand() *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:   "export MODEL",
		Short: "Print a model as ONNX, JSON, CSV or a LIBLINEAR file",
		Long: `Print a model on standard output, in the units of the training data.

  json       everything in the model file, with the features' names
  csv        a row for each feature, and a column for each class
  liblinear  a model file for LIBLINEAR's predict; it needs integer labels and
             numeric features that count from 1
  onnx       a graph for onnxruntime and the like, with the columns' encoding.
             An all-numeric model takes one tensor, X: of 32-bit floats, or of
             64 where its weights show that it needs them. Any other takes an
             input for each column. Free text, hashing and ids are refused
  onnx64     the same, but X always has 64 bits`,
		Example: `  localsgd export run/model.npz --format onnx > model.onnx
  localsgd export run/model.npz --format csv > weights.csv`,
		Args: needs("a model", 1, 1),
		RunE: a.onFirstRank(func(_ *cobra.Command, args []string) error {
			// A launcher may give a rank a terminal, wherever its own output goes.
			if strings.HasPrefix(format, "onnx") && collective.DetectLauncher().Name == "" && term.IsTerminal(int(os.Stdout.Fd())) {
				return fault.Input("ONNX is not text; send it to a file, as in > model.onnx")
			}
			m, err := model.Load(args[0])
			if err != nil {
				return err
			}
			if classes := m.Classes(); len(classes) == 2 && format == "csv" { // the other formats name it themselves
				a.note("the positive class is %q", classes[1])
			}
			return m.Export(a.stdout, format)
		}),
	}
	choiceFlag(command, &format, "format", "what to write", "json", "csv", "liblinear", "onnx", "onnx64")
	return command
}
