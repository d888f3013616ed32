package cluster

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// OnThreads calls work(0) to work(threads-1) side by side and waits for them.
// A panic in any is raised again in the caller, which alone may abort the job.
func OnThreads(threads int, work func(thread int)) {
	if threads <= 1 {
		work(0)
		return
	}
	var group sync.WaitGroup
	var failure atomic.Value
	for thread := 1; thread < threads; thread++ {
		group.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					failure.Store(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
				}
			}()
			work(thread)
		})
	}
	work(0)
	group.Wait()
	if cause := failure.Load(); cause != nil {
		panic(cause)
	}
}

// ForEach calls work(0) to work(n-1), spread over at most the given threads.
func ForEach(n, threads int, work func(i int)) {
	var next atomic.Int64
	OnThreads(min(threads, n), func(int) {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			work(i)
		}
	})
}
