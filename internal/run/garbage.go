package run

import (
	"runtime/debug"
	"sync"
)

// collector counts the jobs that have changed the garbage collector's setting, which is the whole process's.
var collector struct {
	sync.Mutex
	jobs, percentBefore int
}

// collectOften keeps the heap near its live size until its result is called. By default the heap
// may double before it is collected. Ours has few pointers, so collecting it is cheap.
func collectOften() (restore func()) {
	const garbagePercent = 10
	collector.Lock()
	defer collector.Unlock()
	if collector.jobs++; collector.jobs == 1 {
		collector.percentBefore = debug.SetGCPercent(garbagePercent)
	}
	return func() {
		collector.Lock()
		defer collector.Unlock()
		if collector.jobs--; collector.jobs == 0 {
			debug.SetGCPercent(collector.percentBefore)
		}
	}
}
