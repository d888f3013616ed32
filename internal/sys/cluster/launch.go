package cluster

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"localsgd/collective"
)

// Allocation is what SLURM has granted to the job that this process is in.
type Allocation struct {
	// Tasks is 0 outside a job.
	Tasks int
	// onNodes are the tasks of each node, the most first.
	onNodes     []int
	cpusPerTask int
	// inStep says that this process is part of a step, which already holds some of the job's processors.
	inStep bool
}

// Allocated reads SLURM_TASKS_PER_NODE, a list like 2(x3),1. Unlike SLURM_NTASKS,
// that is set however the allocation was asked for. In a step it describes only that
// step, so the job's processors are counted instead.
func Allocated() Allocation {
	cpus, _ := strconv.Atoi(os.Getenv("SLURM_CPUS_PER_TASK")) // it is unset unless asked for
	a := Allocation{cpusPerTask: max(1, cpus), inStep: os.Getenv("SLURM_STEP_ID") != ""}
	list, each := os.Getenv("SLURM_TASKS_PER_NODE"), 1
	if a.inStep {
		list, each = os.Getenv("SLURM_JOB_CPUS_PER_NODE"), a.cpusPerTask
	}
	for item := range strings.SplitSeq(list, ",") {
		count, nodes := 0, 1
		_, _ = fmt.Sscanf(item, "%d(x%d)", &count, &nodes) // the second number may be absent
		if tasks := count / each; tasks > 0 && nodes > 0 {
			a.Tasks += tasks * nodes
			a.onNodes = append(a.onNodes, slices.Repeat([]int{tasks}, nodes)...)
		}
	}
	slices.Sort(a.onNodes)
	slices.Reverse(a.onNodes)
	return a
}

// Srun begins the command that starts ranks, with an MPI plugin or the site's. --wait kills
// them soon after one has died. --kill-on-bad-exit would override it, and leave them stuck in
// an Allreduce for the site's KillWait, since they catch SIGTERM. --export=ALL passes on what
// the job has loaded, whatever sbatch was told. The tree fence of SLURM 22.05's PMIx plugin
// can let one node out of MPI_Init early, and its first message then crashes a rank on another.
func Srun(plugin string) []string {
	words := []string{"srun", "--wait=5", "--kill-on-bad-exit=0", "--export=ALL,SLURM_PMIX_FENCE=ring"}
	if plugin != "" {
		words = append(words, "--mpi="+plugin)
	}
	return words
}

// Srun is the package's [Srun] for some ranks of this allocation, short of -n. They fill
// as few nodes as they can, as those of a job of that size would.
func (a Allocation) Srun(ranks int, plugin string) []string {
	nodes := 0
	for ; nodes < len(a.onNodes) && ranks > 0; nodes++ {
		ranks -= a.onNodes[nodes]
	}
	// srun does not always inherit --cpus-per-task.
	words := append(Srun(plugin), fmt.Sprint("--cpus-per-task=", a.cpusPerTask), fmt.Sprint("--nodes=", nodes))
	if a.inStep {
		words = append(words, "--overlap")
	}
	return words
}

// ofThisTask begin the names of the variables by which a launcher ties a task to its launch.
// A second launcher would refuse to start, or pass them on to ranks that are no part of it.
var ofThisTask = []string{
	"OMPI_COMM_WORLD_", "OMPI_UNIVERSE_SIZE", "OMPI_APP_CTX_", "OMPI_NUM_APP_CTX", "OMPI_FIRST_RANKS", "OMPI_COMMAND", "OMPI_ARGV",
	"OMPI_FILE_LOCATION",
	"OMPI_MCA_ess=", "OMPI_MCA_ess_base_", "OMPI_MCA_pmix=", "OMPI_MCA_initial_wdir", "OMPI_MCA_num_procs", "OMPI_MCA_mpi_oversubscribe",
	"OMPI_MCA_orte_app_num", "OMPI_MCA_orte_bound_at_launch", "OMPI_MCA_orte_ess_", "OMPI_MCA_orte_hnp_uri",
	"OMPI_MCA_orte_jobfam_session_dir",
	"OMPI_MCA_orte_launch=", "OMPI_MCA_orte_local_daemon_uri", "OMPI_MCA_orte_num_nodes", "OMPI_MCA_orte_precondition_",
	"OMPI_MCA_orte_top_session_dir",
	"PRTE_LAUNCHED", "PMIX_", "PMI_", "MPI_LOCAL",
	"SLURM_STEP", "SLURM_PROCID", "SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_DISTRIBUTION", "SLURM_PTY_",
}

// LauncherEnv is the environment in which to start a launcher. Open MPI 4 and 5 count
// cores where we count hardware threads. The user's own settings come later, and win.
func LauncherEnv() []string {
	inherited := os.Environ()
	if collective.DetectLauncher().Name != "" {
		inherited = slices.DeleteFunc(inherited, func(variable string) bool {
			begins := func(prefix string) bool { return strings.HasPrefix(variable, prefix) }
			return slices.ContainsFunc(ofThisTask, begins) && !begins("PMIX_MCA_") // those are the user's
		})
	}
	return append([]string{"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"}, inherited...)
}
