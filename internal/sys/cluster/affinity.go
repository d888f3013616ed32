package cluster

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func allowedCPUs() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return firstCPUs(runtime.NumCPU())
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// OfferedCPUs counts the processors that this process could have used if nothing had bound
// it: the most that an ancestor, such as the launcher, may use, within what SLURM has granted.
func OfferedCPUs() int {
	offered := len(allowedCPUs())
	for _, pid := range ancestors() {
		var set unix.CPUSet
		if unix.SchedGetaffinity(pid, &set) == nil {
			offered = max(offered, set.Count())
		}
	}
	if granted, err := strconv.Atoi(os.Getenv("SLURM_CPUS_ON_NODE")); err == nil {
		offered = min(offered, granted)
	}
	return offered
}

// ancestors are this process's parent, and that one's.
func ancestors() []int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", os.Getppid())) // unknown gives 0, which is this process
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	grandparent := 0
	_, _ = fmt.Sscan(rest, &grandparent)
	return []int{os.Getppid(), grandparent}
}

func firstCPUs(n int) []int {
	cpus := make([]int, n)
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}
