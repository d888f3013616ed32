package run

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"localsgd/internal/sys/memory"
)

// collector counts the jobs that have changed the garbage collector's setting, which is the whole process's.
var collector struct {
	sync.Mutex
	jobs, percentBefore int
}

// limitGarbage calls [collectOften] once the heap is a sizeable part of the limit, until its result is called.
func limitGarbage(limit memory.Limit) (restore func()) {
	const harmlessShare, interval = 1.0 / 32, 20 * time.Millisecond
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
		for metrics.Read(goal); float64(goal[0].Value.Uint64()) < harmlessShare*limit.Bytes; metrics.Read(goal) {
			select {
			case <-done:
				return
			case <-time.After(interval):
			}
		}
		defer collectOften()()
		<-done
	})
	return func() {
		close(done)
		watcher.Wait()
	}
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
