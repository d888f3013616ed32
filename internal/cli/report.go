package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"localsgd/internal/report"
	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

func (a *app) reportCommand() *cobra.Command {
	var out string
	var tol float64
	var force bool
	command := &cobra.Command{
		Use:   "report DIR",
		Short: "Turn a run, a sweep or a benchmark into plots",
		Long: `Print the main findings of a run, a sweep or a benchmark, and write DIR/report.html: one
page that needs no other file and no network. Each plot is also in DIR/plots, as SVG and PDF,
with its numbers as CSV. A sweep need not be finished.`,
		Example: `  localsgd report grid
  localsgd report /project/colleague/grid --out my-copy`,
		Args: needs("the directory of a run, a sweep or a benchmark", 1, 1),
		RunE: a.onFirstRank(func(_ *cobra.Command, args []string) error {
			page, err := report.Of(args[0], tol)
			if err != nil {
				return err
			}
			page.Print(a.stdout)
			if out == "" {
				out = args[0]
			}
			output := newOutput("", force, 1)
			output.Inputs.Add(filepath.Join(args[0], rundir.SummaryFile))
			return a.savePage(page, output, out)
		}),
	}
	numberFlag(command, &tol, "tol", "auto", "fraction within which a sweep's setting is as good as the best; auto is 0.01, "+
		"or 0.1 of F - F*",
		positive, map[string]float64{"auto": 0})
	command.Flags().StringVar(&out, "out", "", "`directory` to write to (default DIR)")
	command.Flags().BoolVar(&force, "force", false, "replace files that are not those of an earlier report")
	return command
}

func (a *app) savePage(page *report.Page, output store.Output, dir string) error {
	if err := page.SaveWith(output, dir); fault.Code(err) == fault.BadInput {
		return err
	} else if err != nil {
		return fmt.Errorf("cannot write the report: %w; 'localsgd report DIR --out ELSEWHERE' writes it to another directory", err)
	}
	a.note("wrote %s", filepath.Join(dir, report.PageFile))
	return nil
}
