package cli

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"localsgd/internal/dataset"
	"localsgd/internal/model"
)

func (a *app) predictCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "predict MODEL DATA...",
		Short: "Print a model's prediction for each row",
		Args:  needs("a model and a data file", 2, 0),
		RunE: a.onFirstRank(func(_ *cobra.Command, args []string) error {
			m, err := model.Load(args[0])
			if err != nil {
				return err
			}
			out, scores := bufio.NewWriter(a.stdout), make([]float64, m.Outputs())
			notes, err := dataset.Stream(args[1:], &m.Schema, func(row *dataset.Row, _ float64, _ bool) {
				if m.Score(scores, row); m.Task == dataset.Regression {
					fmt.Fprintln(out, scores[0])
				} else {
					fmt.Fprintln(out, m.Labels[m.Class(scores)])
				}
			})
			if err != nil {
				return err
			}
			for _, note := range notes {
				a.note("%s", note)
			}
			return out.Flush()
		}),
	}
}
