package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"localsgd/kernels/blas"

	"github.com/spf13/cobra"

	"localsgd/bench"
	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/memory"
	"localsgd/kernels"
)

func (a *app) doctorCommand() *cobra.Command {
	var l launch
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the MPI library, the launcher and the ranks",
		Long: `Show the MPI library, the launcher, the hosts and the cores that each rank may use, the
BLAS, the SIMD tier and the time of an Allreduce, then say what looks wrong. Start it
just as you start train. It exits with 0 if the ranks can talk, whatever it has found.`,
		Example: `  localsgd doctor
  srun --nodes 2 --ntasks 8 --mpi=pmix localsgd doctor`,
		Args: cobra.NoArgs,
		RunE: onAllRanks(func(*cobra.Command, []string) error {
			// Before MPI starts, since that is what may fail.
			e := &examination{library: collective.Library(), launcher: collective.DetectLauncher()}
			line(a.stdout, "localsgd", "%s", rundir.Version())
			line(a.stdout, "mpi", "%s", e.library)
			line(a.stdout, "launcher", "%s", cmp.Or(e.launcher.Name, "none"))
			return a.withRanks(l, func(comm collective.Comm) error {
				if err := e.examine(comm); err != nil {
					return err
				}
				a.printExamination(e)
				return nil
			})
		}),
	}
	l.addFlags(command)
	return command
}

// examination is all that doctor finds out.
type examination struct {
	library  string
	launcher collective.Launcher
	// mpirun is what the one on the path says of itself. It is asked only if no launcher is at work.
	mpirun string
	// tasks are those of the SLURM allocation, if there is one.
	tasks  int
	layout cluster.Layout
	ranks  []rankFacts
	// link is nil for one rank.
	link *benchfile.Allreduce
}

type rankFacts struct {
	Version, BLAS string
	Tier          kernels.Tier
	// Offered counts the processors that the rank had before it was bound.
	Threads, Offered int
	NoHugePages      bool
}

func (e *examination) examine(comm collective.Comm) (err error) {
	e.layout = cluster.Locate(comm)
	e.tasks = cluster.Allocated().Tasks
	hugePages, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // unknown is not wrong
	e.ranks = cluster.Gather(comm, rankFacts{
		rundir.Version(), blas.Library(), kernels.Fastest(), e.layout.Threads(comm.Rank()), cluster.OfferedCPUs(),
		strings.Contains(string(hugePages), "[never]"),
	})
	if e.launcher.Name == "" {
		limited, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		about, _ := exec.CommandContext(limited, "mpirun", "--version").Output() // none is a finding too
		e.mpirun, _, _ = strings.Cut(string(about), "\n")
	}
	if comm.Size() > 1 {
		const repeats = 3
		e.link, err = bench.Allreduce(comm, []int{1000, 100_000}, repeats)
	}
	return err
}

func (a *app) printExamination(e *examination) {
	const mostShown = 16
	w, hosts := a.stdout, e.layout.Hosts()
	if e.launcher.Name == "" {
		line(w, "mpirun", "%s", cmp.Or(e.mpirun, "not found"))
	}
	line(w, "blas", "%s", strings.Join(e.distinct(func(r rankFacts) string { return r.BLAS }), "; "))
	line(w, "kernel", "%s", strings.Join(e.distinct(func(r rankFacts) string { return string(r.Tier) }), ", "))
	line(w, "ranks", "%s on %s", commas(len(e.layout)), counted(len(hosts), "host"))
	for rank, p := range e.layout[:min(len(e.layout), mostShown)] {
		line(w, "", "rank %d on %s: cores %s, %s", rank, p.Host, ranges(p.CPUs), counted(e.ranks[rank].Threads, "thread"))
	}
	if more := len(e.layout) - mostShown; more > 0 {
		line(w, "", "and %s more", commas(more))
	}
	if e.link == nil {
		line(w, "allreduce", "not measured; to test the ranks, try: mpirun -n 2 localsgd doctor")
	} else {
		times := []string{"8 B in " + format.Duration(e.link.Latency.Median)}
		for _, m := range e.link.Messages {
			times = append(times, memory.Format(float64(m.Bytes))+" in "+format.Duration(m.Bare.Median))
		}
		line(w, "allreduce", "%s", strings.Join(times, ", "))
	}
	problems := slices.Concat(e.launchProblems(), e.hostProblems(), e.bindingProblems(), e.linkProblems())
	for _, problem := range problems {
		line(w, "problem", "%s", problem)
	}
	if len(problems) == 0 {
		line(w, "problems", "none found")
	}
}

// ranges writes rising numbers as in 0-3,8.
func ranges(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		n, part := 1, strconv.Itoa(numbers[0])
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return strings.Join(parts, ",")
}

func (e *examination) distinct(fact func(rankFacts) string) (values []string) {
	for _, r := range e.ranks {
		values = append(values, fact(r))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func (e *examination) launchProblems() (problems []string) {
	if e.launcher.Name != "" {
		return nil
	}
	if e.tasks > 1 {
		problems = append(problems,
			fmt.Sprintf("this SLURM job has %d tasks, and only one process was started; put srun before the command", e.tasks))
	}
	openMPI := func(text string) bool { return strings.Contains(text, "Open MPI") || strings.Contains(text, "OpenRTE") }
	switch {
	case e.mpirun == "" && e.tasks == 0:
		problems = append(problems,
			"there is no mpirun on the path, so only one process can be started; install or load the MPI that this program is linked with")
	case e.mpirun != "" && openMPI(e.mpirun) != openMPI(e.library):
		problems = append(problems, fmt.Sprintf("the mpirun on the path does not belong to %s, and its ranks would not find each other; "+
			"load that MPI, or rebuild against the other", e.library))
	}
	return problems
}

// hostProblems names the first host of each kind of problem, since the others are usually alike.
func (e *examination) hostProblems() (problems []string) {
	for _, host := range e.layout.Hosts() {
		if ranks, cpus := e.layout.OnHost(host); ranks > cpus {
			problems = append(problems, fmt.Sprintf("%s has %d ranks on %s, so rounds will wait for the scheduler; "+
				"start one rank a core and raise --workers, or check the binding",
				host, ranks, counted(cpus, "core")))
			break
		}
	}
	pinned := map[string]int{}
	for rank, p := range e.layout {
		core := fmt.Sprintf("core %s of %s", ranges(p.CPUs), p.Host)
		if other, taken := pinned[core]; taken && len(p.CPUs) == 1 && len(problems) == 0 {
			problems = append(problems, fmt.Sprintf(
				"ranks %d and %d are both bound to %s; bind each to its own (--bind-to core, --cpu-bind=cores)", other, rank, core))
		}
		pinned[core] = rank
	}
	if versions := e.distinct(func(r rankFacts) string { return r.Version }); len(versions) > 1 {
		problems = append(problems,
			"the ranks run different versions of localsgd ("+strings.Join(versions, ", ")+"); install one binary on all hosts")
	}
	if tiers := e.distinct(func(r rankFacts) string { return string(r.Tier) }); len(tiers) > 1 {
		problems = append(problems,
			"the hosts have different processors ("+strings.Join(tiers, ", ")+"), and every round waits for the slowest; ask for nodes of one kind")
	} else if tiers[0] == string(kernels.Portable) {
		problems = append(problems,
			"this processor has no AVX2, so steps take the slower portable kernel; in a virtual machine, pass the host's processor through")
	}
	if rank := slices.IndexFunc(e.ranks, func(r rankFacts) bool { return r.NoHugePages }); rank >= 0 {
		problems = append(problems,
			e.layout[rank].Host+" has transparent huge pages switched off, which slows steps on large data; ask for the setting madvise")
	}
	return problems
}

// bindingProblems names the first host of which binding leaves half or more idle.
func (e *examination) bindingProblems() []string {
	for rank, p := range e.layout {
		if rank > 0 && e.layout[rank-1].Host == p.Host {
			continue
		}
		if ranks, cpus := e.layout.OnHost(p.Host); 2*cpus <= e.ranks[rank].Offered {
			return []string{fmt.Sprintf("binding holds %s on %s to %d of its %d cores, so threads cannot use the rest; "+
				"use mpirun --bind-to none or srun --cpus-per-task, or start a rank on each core",
				counted(ranks, "rank"), p.Host, cpus, e.ranks[rank].Offered)}
		}
	}
	return nil
}

func (e *examination) linkProblems() []string {
	// Some tens of times what shared memory and Ethernet need.
	const withinHost, betweenHosts = 50e-6, 2e-3
	switch {
	case e.link == nil || e.link.Oversubscribed:
	case len(e.link.Hosts) == 1 && e.link.Latency.Median > withinHost:
		return []string{"an Allreduce within one host is far slower than shared memory should be; other programs may be using these cores"}
	case e.link.Latency.Median > betweenHosts:
		return []string{"an Allreduce is slow even for Ethernet; check that MPI uses the fast network, or train with --max-sync"}
	}
	return nil
}
