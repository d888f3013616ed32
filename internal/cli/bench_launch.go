package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// starter runs the parts of a benchmark as MPI jobs of their own. Each is this same
// command with --part added, and answers with one line of JSON.
type starter struct {
	*app
	launch
	maxRanks         int
	launcher, plugin string
	// part is the number of workers that this job is to measure, or 0 in the command that the user gave.
	part int
}

// answerMark sets an answer apart from whatever an MPI library prints.
const answerMark = "localsgd-bench-part "

func (s *starter) addFlags(command *cobra.Command) {
	flags := command.Flags()
	s.mode = string(collective.Auto)
	numberFlag(command, &s.maxRanks, "max-ranks", "auto", "most ranks to start; auto is the cores, or the tasks of a SLURM allocation",
		wholeFrom(1, 1<<20), map[string]int{"auto": 0})
	flags.StringVar(&s.launcher, "launcher", "", "`command` that starts ranks and takes -n (default mpirun, or srun in an allocation)")
	flags.StringVar(&s.plugin, "srun-mpi", "", "`plugin` for srun --mpi, such as pmix or pmi2 (default the site's)")
	flags.DurationVar(&s.timeout, "timeout", 30*time.Minute, "give up when a rank has waited this long for the others; 0 waits for ever")
	flags.IntVar(&s.part, "part", 0, "")
	flags.Lookup("part").Hidden = true
}

// launched reports whether a launcher started this process, whose job is then the one to
// measure. A single task that merely runs it, such as a shell in a step, does not count.
func (s *starter) launched() bool {
	launcher := collective.DetectLauncher()
	return launcher.Name != "" && (launcher.Ranks != 1 || cluster.SameInAllTasks(s.args))
}

func (s *starter) mostRanks() int {
	return cmp.Or(s.maxRanks, cluster.Allocated().Tasks, runtime.GOMAXPROCS(0))
}

// launcherFor is the start of the command line for some ranks, or nil if this process can do the work.
func (s *starter) launcherFor(ranks int) []string {
	granted := cluster.Allocated()
	switch own := strings.Fields(s.launcher); {
	case len(own) > 0:
		return own
	case granted.Tasks > 0:
		return granted.Srun(ranks, s.plugin)
	case ranks == 1:
		return nil
	}
	return []string{"mpirun"}
}

// answer is a part's side of [start].
func answer[T any](s *starter, comm collective.Comm, measure func(collective.Comm) (*T, error)) error {
	result, err := measure(comm)
	if err != nil {
		return err
	}
	return cluster.OnRoot(comm, func() error {
		text, err := json.Marshal(result)
		if err == nil {
			_, err = fmt.Fprintf(s.stdout, "\n%s%s\n", answerMark, text)
		}
		return err
	})
}

// start has some workers measured, on as many ranks as they and the machine allow.
func start[T any](s *starter, command *cobra.Command, workers int, measure func(collective.Comm) (*T, error), flags ...string) (*T, error) {
	ranks := min(workers, s.mostRanks())
	launcher := s.launcherFor(ranks)
	if launcher == nil {
		return measure(collective.Solo())
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Just before "--" and the arguments after it, if there are any.
	end := len(s.args)
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		end -= command.Flags().NArg() - dash + 1
	}
	args := slices.Concat(launcher[1:], []string{"-n", strconv.Itoa(ranks), self},
		s.args[:end], []string{fmt.Sprint("--part=", workers)}, flags, s.args[end:])
	job := exec.Command(launcher[0], args...)
	job.Env = cluster.LauncherEnv()
	job.Stderr, job.SysProcAttr = s.stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	output, err := job.Output()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended {
		code := fault.Failure
		if exit.ExitCode() == fault.BadInput {
			code = fault.BadInput
		}
		return nil, fault.Errorf(code, "%s with %s failed (%w); the reason should stand above. "+
			"--launcher and --srun-mpi change how ranks are started",
			launcher[0], counted(ranks, "rank"), err)
	} else if err != nil {
		return nil, fault.Input("cannot start %s (%w); load your MPI, name its launcher with --launcher, "+
			"or use one process with --max-ranks 1", launcher[0], err)
	}
	_, reply, _ := bytes.Cut(output, []byte(answerMark))
	result := new(T)
	if err := json.NewDecoder(bytes.NewReader(reply)).Decode(result); err != nil {
		return nil, fmt.Errorf("%s with %s gave no results (%w); it printed %q",
			launcher[0], counted(ranks, "rank"), err, shorten(string(output)))
	}
	return result, nil
}
