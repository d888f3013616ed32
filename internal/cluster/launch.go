package cluster

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// Allocation is what SLURM has granted to the job that this process is in.
type Allocation struct {
	// Tasks and Nodes are 0 outside a job.
	Tasks, Nodes int
	// CPUsPerTask must be repeated to srun, which does not always inherit it.
	CPUsPerTask string
}

// Allocated reads SLURM_TASKS_PER_NODE, a list like 2(x3),1. Unlike SLURM_NTASKS,
// that is set however the allocation was asked for.
func Allocated() Allocation {
	a := Allocation{CPUsPerTask: cmp.Or(os.Getenv("SLURM_CPUS_PER_TASK"), "1")}
	for item := range strings.SplitSeq(os.Getenv("SLURM_TASKS_PER_NODE"), ",") {
		tasks, nodes := 0, 1
		_, _ = fmt.Sscanf(item, "%d(x%d)", &tasks, &nodes) // the second number may be absent
		if tasks > 0 {
			a.Tasks += tasks * nodes
			a.Nodes += nodes
		}
	}
	return a
}

// LauncherEnv is the environment in which to start a launcher. Open MPI 4 and 5 count
// cores where we count hardware threads. The user's own settings come later, and win.
func LauncherEnv() []string {
	return append([]string{"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"}, os.Environ()...)
}
