package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"localsgd/internal/report"
	"localsgd/internal/sys/store"
	"localsgd/jobs"
)

func (a *app) statusCommand() *cobra.Command {
	var all, asJSON, collect, extend bool
	command := &cobra.Command{
		Use:   "status DIR",
		Short: "Show how far a sweep has come",
		Long: `Count a sweep's runs that are done, diverged, failed, timed out, running and pending,
and list those that are not done, with the reason. It reads the directory and asks
squeue; it needs no accounting database.`,
		Example: `  localsgd status grid
  localsgd status grid --collect`,
		Args: needs("a sweep's directory", 1, 1),
		RunE: a.onFirstRank(func(_ *cobra.Command, args []string) error {
			read := jobs.Status
			if collect {
				read = func(dir string) ([]jobs.Run, error) { return a.collect(dir, io.Discard) }
			}
			runs, err := read(args[0])
			switch {
			case runs == nil:
			case asJSON:
				if err := store.WriteJSON(a.stdout, runs); err != nil {
					return err
				}
			default:
				a.printRuns(runs, all)
				a.printCounts(runs)
				if slices.ContainsFunc(runs, needsRestart) {
					a.note("repeat the sweep command to retry or continue the unfinished runs")
				}
			}
			if err != nil || !extend {
				return err
			}
			program, err := os.Executable()
			if err != nil {
				return err
			}
			return jobs.Sweep{Dir: args[0], Program: program, Stdout: a.stderr, Stderr: a.stderr}.Extend()
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "list every run")
	command.Flags().BoolVar(&asJSON, "json", false, "print every run as JSON")
	command.Flags().BoolVar(&collect, "collect", false, "also write results.csv, traces.csv and the report from the runs so far")
	command.Flags().BoolVar(&extend, "extend", false, "then queue on SLURM the runs that tune adds, as a sweep's last job does")
	return command
}

func needsRestart(run jobs.Run) bool { return run.State == jobs.Failed || run.State == jobs.TimedOut }

// collect writes a sweep's table and report, and prints the report's findings. It
// may return both the runs and an error.
func (a *app) collect(dir string, findings io.Writer) ([]jobs.Run, error) {
	runs, err := jobs.Collect(dir)
	if runs == nil {
		return nil, err
	}
	a.note("wrote %s and traces.csv", filepath.Join(dir, "results.csv"))
	page, pageErr := report.Of(dir, 0)
	if pageErr == nil {
		page.Print(findings)
		pageErr = a.savePage(page, store.Output{}, dir)
	}
	return runs, errors.Join(err, pageErr)
}

var stateNames = []struct {
	state jobs.State
	name  string
}{
	{jobs.Completed, "done"}, {jobs.Diverged, "diverged"}, {jobs.Failed, "failed"},
	{jobs.TimedOut, "timed out"}, {jobs.Running, "running"}, {jobs.Pending, "pending"},
}

func inState(runs []jobs.Run, state jobs.State) []jobs.Run {
	return slices.DeleteFunc(slices.Clone(runs), func(run jobs.Run) bool { return run.State != state })
}

func (a *app) printRuns(runs []jobs.Run, all bool) {
	const most = 10
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, s := range stateNames {
		if s.state == jobs.Completed && !all {
			continue
		}
		chosen := inState(runs, s.state)
		for i, run := range chosen {
			if i == most && !all {
				fmt.Fprintf(table, "%s\tand %d more\t--all lists them\n", s.name, len(chosen)-most)
				break
			}
			if run.Job != "" {
				run.Detail = strings.TrimSuffix("job "+run.Job+", "+run.Detail, ", ")
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", s.name, run.Dir, run.Detail)
		}
	}
	_ = table.Flush()
}

func (a *app) printCounts(runs []jobs.Run) {
	var counts []string
	for _, s := range stateNames {
		if n := len(inState(runs, s.state)); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, s.name))
		}
	}
	fmt.Fprintf(a.stdout, "%s, of %d\n", strings.Join(counts, ", "), len(runs))
}
