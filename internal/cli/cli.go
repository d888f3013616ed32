// Package cli turns flags into calls and results into text. Each command has a
// file of its own.
package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// app is one invocation. On all ranks of a job but the first, its writers discard.
type app struct {
	args           []string
	stdout, stderr io.Writer
	// alarm is standard error on every rank, for what only this rank can know.
	alarm io.Writer
	// results is standard output on every rank.
	results io.Writer
	first   bool
}

// Main runs a command line and returns the exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	results := &checkedWriter{Writer: stdout}
	a := &app{args: args, results: results, alarm: stderr}
	a.speakAs(collective.DetectLauncher().Rank)
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err == nil && results.failure() != nil {
		err = commandError{results.failure()}
	}
	if _, told := errors.AsType[reported](err); err == nil || told {
		return fault.Code(err)
	}
	if _, ran := errors.AsType[commandError](err); !ran {
		err = fault.Input("%w\nSee '%s --help'.", err, command.CommandPath())
	}
	if !a.first && !cluster.SameInAllTasks(args) {
		a.speakAs(0) // nobody else may have met this error
	}
	a.report(err)
	if !a.first {
		// A launcher kills every rank once one fails; the first must have spoken by then.
		time.Sleep(time.Second / 4)
	}
	return fault.Code(err)
}

// Commands is the tree of commands, for generating and checking the manual.
func Commands() *cobra.Command {
	return (&app{stdout: io.Discard, stderr: io.Discard}).rootCommand()
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "localsgd",
		Short: "Train linear models to a proven optimum, on one machine or under MPI",
		Long: `localsgd trains linear models: logistic, softmax, least squares, Poisson and others,
with L2 and L1 penalties. By default it takes Newton rounds, and proves how close the
model is to the optimum; --method sgd is plain Local SGD. Start it by itself to use
one machine's cores, or with mpirun or srun to share the rows between ranks.

Exit codes: 0 done, 1 failure, 2 bad usage or input, 3 diverged, 75 stopped on a
signal (continue with --resume).`,
		Example: `  localsgd train customers.csv --label churned --out run
  localsgd predict run/model.npz new.csv --proba
  mpirun -n 4 localsgd train data.svm --test test.svm --out big`,
		Version:       rundir.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	useFlagHelp(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Train and use a model", a.trainCommand(), a.predictCommand(), a.evaluateCommand(), a.exportCommand(), a.reportCommand())
	group("Prepare data", a.convertCommand(), a.generateCommand())
	group("Run on a cluster", a.sweepCommand(), a.statusCommand(), a.doctorCommand())
	group("Study the methods", a.benchCommand(), a.theoryCommand(), a.shardsCommand())
	root.AddCommand(a.versionCommand(), a.serveCommand())
	return root
}

// speakAs silences every rank but the first.
func (a *app) speakAs(rank int) {
	a.stdout, a.stderr, a.first = a.results, a.alarm, rank == 0
	if !a.first {
		a.stdout, a.stderr = io.Discard, io.Discard
	}
}

// commandError comes from a command's work; any other error is cobra's, about usage.
type commandError struct{ error }

func (e commandError) Unwrap() error { return e.error }

// reported has already been shown.
type reported struct{ error }

func (e reported) Unwrap() error { return e.error }

func (a *app) report(err error) { fmt.Fprintf(a.stderr, "localsgd: %v\n", err) }

func (a *app) note(format string, args ...any) { fmt.Fprintf(a.stderr, "note: "+format+"\n", args...) }

func (a *app) warn(format string, args ...any) {
	fmt.Fprintf(a.stderr, "warning: "+format+"\n", args...)
}

type runFunc = func(command *cobra.Command, args []string) error

// onAllRanks makes a command's RunE.
func onAllRanks(work runFunc) runFunc {
	return func(command *cobra.Command, args []string) error {
		if err := work(command, args); err != nil {
			return commandError{err}
		}
		return nil
	}
}

// needs checks the number of arguments, and names them if it is wrong. A most of 0 means any.
func needs(what string, least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || most > 0 && len(args) > most {
			return fmt.Errorf("%s needs %s, and was given %d argument(s)", command.Name(), what, len(args))
		}
		return nil
	}
}
