package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/report"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
	"localsgd/internal/theory"
	"localsgd/internal/theory/reproduce"
)

const claimsFile = "claims.json"

// reproduction is one run of the theory reproduce command.
type reproduction struct {
	*app
	launch
	lab                theory.Lab
	chosen             []reproduce.Experiment
	effort             float64
	out                string
	force, json, quiet bool
}

func (a *app) reproduceCommand() *cobra.Command {
	r := &reproduction{app: a, lab: theory.Lab{Train: sgd.Run}}
	command := &cobra.Command{
		Use:   "reproduce --out DIR",
		Short: "Check each result of the theory against real runs",
		Long: `Run the experiments that show each result of the theory, through the real trainer.
It writes report.html, its plots and claims.json, prints a verdict on each claim,
and exits with 1 if any fails. Under mpirun the ranks share the runs.`,
		Example: `  localsgd theory reproduce --out results
  localsgd theory reproduce --only E3,E5 --effort 4 --out closer`,
		Args: cobra.NoArgs,
		RunE: onAllRanks(func(*cobra.Command, []string) error {
			if r.out == "" {
				return fault.Input("theory reproduce needs --out, the directory for its report")
			}
			return a.withRanks(r.launch, r.run)
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&r.out, "out", "", "`directory` for the report")
	flags.BoolVar(&r.force, "force", false, "replace an earlier report in --out")
	checkedFlag(command, "only", "names", "all", "experiments to run, with commas between: "+experimentNames()+" (which all leaves out)", r.choose)
	numberFlag(command, &r.effort, "effort", "1", "factor on the numbers of runs, for smaller error bars", wholeFrom(1, 1000), nil)
	numberFlag(command, &r.lab.Seed, "seed", "1", "seed of all random choices", wholeFrom(0, 1<<53-1), nil)
	numberFlag(command, &r.lab.Threads, "threads", "auto", "threads a rank; auto is its share of the node's cores", wholeFrom(1, 4096), map[string]int{"auto": 0})
	flags.BoolVar(&r.json, "json", false, "print "+claimsFile+" on standard output")
	flags.BoolVar(&r.quiet, "quiet", false, "print only warnings and errors")
	r.addFlags(command)
	return command
}

var everyExperiment = slices.Concat(reproduce.Experiments, reproduce.OnRequest)

func experimentNames() string {
	var names []string
	for _, e := range everyExperiment {
		names = append(names, e.Name)
	}
	return strings.Join(names, ", ")
}

func (r *reproduction) choose(text string) (string, error) {
	r.chosen = reproduce.Experiments
	if text == "all" {
		return text, nil
	}
	r.chosen = nil
	for name := range strings.SplitSeq(text, ",") {
		named := func(e reproduce.Experiment) bool { return strings.EqualFold(e.Name, strings.TrimSpace(name)) }
		at := slices.IndexFunc(everyExperiment, named)
		if at < 0 {
			return "", fmt.Errorf("there is no experiment %q; use all, or some of %s", name, experimentNames())
		}
		if !slices.ContainsFunc(r.chosen, named) {
			r.chosen = append(r.chosen, everyExperiment[at])
		}
	}
	return text, nil
}

func (r *reproduction) run(comm collective.Comm) error {
	if err := cluster.OnRoot(comm, r.checkOut); err != nil {
		return err
	}
	layout := cluster.Locate(comm)
	r.lab.Comm = comm
	if r.lab.Threads == 0 {
		r.lab.Threads = layout.Threads(comm.Rank())
	}
	results := reproduce.NewResults(r.lab.Seed)
	for i, e := range r.chosen {
		if !r.quiet {
			line(r.stderr, fmt.Sprintf("%d of %d", i+1, len(r.chosen)), "%s: %s", e.Name, e.Title)
		}
		results.Run(e, r.lab, r.effort)
	}
	return cluster.OnRoot(comm, func() error { return r.finish(results) })
}

// checkOut finds out before the work whether its results can be kept.
func (r *reproduction) checkOut() error {
	page := filepath.Join(r.out, report.PageFile)
	if _, err := os.Stat(page); err == nil && !r.force {
		return fault.Input("%s holds a report; replace it with --force, or choose another --out", r.out)
	}
	if err := (store.Output{Force: r.force}).Check(page, filepath.Join(r.out, claimsFile)); err != nil {
		return err
	}
	if err := store.Probe(page, 0); err != nil {
		return fault.Input("cannot write to %s (%w); choose another --out", r.out, err)
	}
	return nil
}

func (r *reproduction) finish(results *reproduce.Results) error {
	page := results.Page()
	write := func(w io.Writer) error { return writeIndented(w, results) }
	if err := page.SaveWith(store.Output{Force: r.force}, r.out, store.File{Name: claimsFile, Write: write}); err != nil {
		return err
	}
	path := filepath.Join(r.out, report.PageFile)
	if r.json {
		if err := write(r.stdout); err != nil {
			return err
		}
	} else if !r.quiet {
		page.Print(r.stdout)
		line(r.stdout, "report", "%s", path)
	}
	if failed := results.Failed(); failed > 0 {
		return fmt.Errorf("%d of %d claims fail; see %s. Chance fails one now and then, so try another --seed before blaming the build", failed, len(results.Claims), path)
	}
	return nil
}
