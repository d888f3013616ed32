package cluster

import (
	"slices"
	"testing"
)

func TestAllocationAddsUpSLURMsListAndFillsTheLargestNodesFirst(t *testing.T) {
	t.Setenv("SLURM_STEP_ID", "")
	t.Setenv("SLURM_CPUS_PER_TASK", "")
	for _, c := range []struct {
		list         string
		tasks, ranks int
		nodes        string
	}{{"4", 4, 4, "1"}, {"2(x3),1", 7, 2, "1"}, {"2(x3),1", 7, 5, "3"}, {"1,3", 4, 3, "1"}, {"1,32(x10)", 321, 321, "11"},
		{"2,1", 3, 9, "2"}} {
		t.Setenv("SLURM_TASKS_PER_NODE", c.list)
		granted := Allocated()
		if srun := granted.Srun(c.ranks, ""); granted.Tasks != c.tasks || !slices.Contains(srun, "--nodes="+c.nodes) ||
			slices.Contains(srun, "--overlap") {
			t.Errorf("%d ranks in %q: %d tasks, and %v", c.ranks, c.list, granted.Tasks, srun)
		}
	}
	t.Setenv("SLURM_TASKS_PER_NODE", "")
	if got := Allocated(); got.Tasks != 0 {
		t.Errorf("outside a job: %+v", got)
	}
}
