package cluster

import "testing"

func TestAllocationAddsUpSLURMsList(t *testing.T) {
	t.Setenv("SLURM_CPUS_PER_TASK", "")
	for list, want := range map[string]Allocation{"": {0, 0, "1"}, "4": {4, 1, "1"}, "2(x3),1": {7, 4, "1"}, "1,32(x10)": {321, 11, "1"}} {
		t.Setenv("SLURM_TASKS_PER_NODE", list)
		if got := Allocated(); got != want {
			t.Errorf("%q: %+v, not %+v", list, got, want)
		}
	}
}
