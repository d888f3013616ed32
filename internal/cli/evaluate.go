package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/data/source"
	"localsgd/internal/report"
	"localsgd/internal/run"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/evaluate"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
	"localsgd/jobs/sweepdir"
)

// evaluation is one run of the evaluate command.
type evaluation struct {
	*app
	job    evaluate.Job
	launch launch
	out    string
	json   bool
	force  bool
	output store.Output
}

func (a *app) evaluateCommand() *cobra.Command {
	e := &evaluation{app: a}
	command := &cobra.Command{
		Use:   "evaluate MODEL DATA...",
		Short: "Measure a model on labelled data",
		Long: `Print a model's loss beside that of the best constant, and its calibration. A classifier
also gets its accuracy, AUC, PR-AUC and confusion matrix, and a regression its RMSE, MAE,
R² and deviance. Rows count by their weights.

DATA is read as train reads --test. The ranks of a launcher share the rows.`,
		Example: `  localsgd evaluate run/model.npz test.svm
  localsgd evaluate run/model.npz customers.csv --threshold 0.2 --out plots
  mpirun -n 8 localsgd evaluate run/model.npz clicks/ --json`,
		Args: needs("a model and a data file", 2, 0),
		RunE: onAllRanks(func(_ *cobra.Command, args []string) error {
			return a.withSharedWork(e.launch, func(comm collective.Comm) error { return e.run(comm, args[0], args[1:]) })
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&e.json, "json", false, "print the figures as JSON")
	flags.StringVar(&e.out, "out", "", "`directory` for a page of plots, and for the figures and curves as files")
	flags.BoolVar(&e.force, "force", false, "replace files in --out that are not those of an earlier evaluation")
	numberFlag(command, &e.job.Threshold, "threshold", "", "probability above which a row is positive (default 0.5)", settings.Fraction,
		nil)
	addColumnFlags(command, &e.job.Input.Columns)
	addDialectFlags(command, &e.job.Input.Dialect)
	numberFlag(command, &e.job.Input.Threads, "threads", "auto", "threads a rank; auto is its share of the node's cores",
		wholeFrom(1, 4096), map[string]int{"auto": 0})
	e.launch.addFlags(command)
	return command
}

func (e *evaluation) run(comm collective.Comm, modelPath string, paths []string) (err error) {
	job := &e.job
	job.Model, err = run.LoadModel(modelPath)
	if err == nil && e.first {
		err = e.checkOut(comm.Size(), append([]string{modelPath}, paths...))
	}
	if err := cluster.Agree(comm, err); err != nil {
		return err
	}
	job.Loss, job.Effects, job.Input.Paths = run.LossOf(&job.Model.Meta), e.out != "", paths
	job.Input.Threads = cmp.Or(job.Input.Threads, cluster.Locate(comm).Threads(comm.Rank()))
	result, err := job.Run(comm)
	if err != nil {
		return err
	}
	return cluster.OnRoot(comm, func() error {
		return e.show(result, fmt.Sprintf("%s on %s", modelPath, shorten(strings.Join(paths, ", "))))
	})
}

// checkOut keeps the page and the curves of a run or a sweep from being replaced by those of other data.
func (e *evaluation) checkOut(ranks int, inputs []string) error {
	if e.out == "" {
		return nil
	}
	if info, err := os.Stat(e.out); err == nil && !info.IsDir() {
		return fault.Input("%s is a file; --out takes a directory", e.out)
	}
	for _, name := range []string{rundir.SummaryFile, sweepdir.ManifestFile} {
		if _, err := os.Stat(filepath.Join(e.out, name)); err == nil {
			return fault.Input("%s holds a run or a sweep, which has a report of its own; give another --out, such as %s", e.out,
				filepath.Join(e.out, "evaluation"))
		}
	}
	e.output = newOutput("", e.force, ranks)
	e.output.Inputs.Add(source.ListAll(inputs)...)
	e.output.Owns = rundir.IsEvaluations
	for _, name := range append([]string{report.PageFile}, rundir.EvaluationFiles...) {
		if err := report.Owning(e.output, e.out).Check(filepath.Join(e.out, name)); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluation) show(result *evaluate.Result, subject string) error {
	for _, note := range result.Notes {
		e.note("%s", note)
	}
	stored := &rundir.Evaluation{Figures: *result.Figures, Threshold: e.job.Threshold, LargestWeights: result.Effects}
	page := report.OfEvaluation(subject, stored)
	if !e.json {
		page.Print(e.stdout)
	} else if err := stored.Write(e.stdout); err != nil {
		return err
	}
	if e.out == "" {
		return nil
	}
	if err := page.SaveWith(e.output, e.out, stored.Files()...); fault.Code(err) == fault.BadInput {
		return err
	} else if err != nil {
		return fmt.Errorf("%w; choose another --out", err)
	}
	e.note("wrote %s", filepath.Join(e.out, report.PageFile))
	return nil
}
