package cli

import (
	"cmp"
	"fmt"
	"math"
	"runtime"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/run"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/scoring/predict"
	"localsgd/internal/sys/cluster"
)

// prediction is one run of the predict command.
type prediction struct {
	*app
	job    predict.Job
	launch launch
	out    string
	force  bool
	quiet  bool
}

func (a *app) predictCommand() *cobra.Command {
	p := &prediction{app: a}
	alone := a.onFirstRank(func(_ *cobra.Command, args []string) error { return p.run(collective.Solo(), args[0], args[1:]) })
	together := onAllRanks(func(_ *cobra.Command, args []string) error {
		return a.withSharedWork(p.launch, func(comm collective.Comm) error { return p.run(comm, args[0], args[1:]) })
	})
	command := &cobra.Command{
		Use:   "predict MODEL DATA...",
		Short: "Print a model's prediction for each row",
		Long: `Print one line for each row of data, in the order of the rows and in the training data's
own labels. DATA is LIBSVM, CSV, Parquet or .npz, or - for standard input, and need not
have labels. A table's columns are matched by name. With --out, the ranks of a launcher
share the work.

Where rows have labels, the loss and the accuracy and AUC, or the RMSE, go to standard
error. Memory does not grow with the data.`,
		Example: `  localsgd predict run/model.npz test.svm > predictions.txt
  localsgd predict run/model.npz customers.csv --proba --keep id,name
  localsgd predict run/model.npz applicants.csv --reasons 3
  mpirun -n 8 localsgd predict run/model.npz clicks/ --out predictions.txt`,
		Args: needs("a model and a data file", 2, 0),
		RunE: func(command *cobra.Command, args []string) error {
			if p.toFile() {
				return together(command, args)
			}
			return alone(command, args)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&p.job.Proba, "proba", false,
		"print probabilities: the positive class's, or for softmax each class's with commas between")
	flags.BoolVar(&p.job.Scores, "scores", false,
		"print the linear scores, before any link: one, or for softmax each class's with commas between")
	numberFlag(command, &p.job.Threshold, "threshold", "", "probability above which a row is positive (default 0.5)", settings.Fraction,
		nil)
	flags.StringArrayVar(&p.job.Keep, "keep", nil, "print CSV with a header: these `columns`, and then the prediction; may be repeated")
	numberFlag(command, &p.job.Reasons, "reasons", "",
		"print CSV with a header: after the prediction, so many columns that move the score most from the mean row's, and by how much",
		wholeFrom(1, 10_000), nil)
	flags.StringVar(&p.out, "out", "", "`file` to write in place of standard output")
	flags.BoolVar(&p.force, "force", false, "replace --out even if predict did not write it")
	addColumnFlags(command, &p.job.Columns)
	addDialectFlags(command, &p.job.Dialect)
	numberFlag(command, &p.job.Threads, "threads", "auto", "threads a rank; auto is its share of the node's cores", wholeFrom(1, 4096),
		map[string]int{"auto": 0})
	p.launch.addFlags(command)
	flags.BoolVar(&p.quiet, "quiet", false, "print only the predictions, errors, and the notes that data was left out")
	return command
}

// addDialectFlags adds train's flags that say how text is written. One that is not given stays empty.
func addDialectFlags(command *cobra.Command, dialect *raw.Dialect) {
	stores := map[string]func(string){
		"encoding":  func(text string) { dialect.Encoding = text },
		"separator": func(text string) { dialect.Separator, _ = raw.ParseSeparator(text) },
		"header":    func(text string) { dialect.Header = text },
	}
	for _, s := range settings.All {
		if store := stores[s.Name]; store != nil {
			syntaxFlag(command, s.Name, "", s.Help, s.Syntax, store)
		}
	}
}

func (p *prediction) toFile() bool { return p.out != "" && p.out != "-" }

func (p *prediction) run(comm collective.Comm, modelPath string, paths []string) (err error) {
	job := &p.job
	job.Model, err = run.LoadModel(modelPath)
	if err == nil {
		err = job.Check(modelPath)
	}
	if err := cluster.Agree(comm, err); err != nil {
		return err
	}
	job.Paths, job.Loss = paths, run.LossOf(&job.Model.Meta).Value
	var result *predict.Result
	if p.toFile() {
		job.Threads = cmp.Or(job.Threads, cluster.Locate(comm).Threads(comm.Rank()))
		result, err = job.RunToFile(comm, newOutput("predict", p.force, comm.Size()), p.out, modelPath)
	} else {
		job.Threads = cmp.Or(job.Threads, runtime.GOMAXPROCS(0))
		result, err = job.Run(comm, p.stdout)
	}
	if err != nil || comm.Rank() > 0 {
		return err
	}
	if p.quiet {
		result.Notes = result.Cautions
	}
	for _, note := range result.Notes {
		p.note("%s", note)
	}
	p.printFigures(job.Model, result.Figures)
	return nil
}

func (p *prediction) printFigures(m *modelfile.Model, figures *modelfile.Figures) {
	if figures.Rows == 0 || p.quiet {
		return
	}
	quality := fmt.Sprintf("accuracy %.2f%%", 100*figures.Accuracy())
	if m.Task == schema.Regression {
		quality = fmt.Sprintf("RMSE %.6g", figures.RMSE())
	} else if auc := figures.AUC(); !math.IsNaN(auc) {
		quality += fmt.Sprintf(", AUC %.4f", auc)
	}
	fmt.Fprintf(p.stderr, "%s, loss %.6g on %s\n", quality, figures.Loss(), counted(figures.Rows, "labelled row"))
}
