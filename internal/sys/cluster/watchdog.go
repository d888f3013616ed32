package cluster

import (
	"fmt"
	"sync/atomic"
	"time"

	"localsgd/collective"
)

// Watched is a communicator that notices when a call waits too long, as it does
// when another rank has been stopped or its node has frozen.
type Watched struct {
	collective.Comm
	calls atomic.Int64 // odd while inside a call
	round func() int64
	done  chan struct{}
}

// Watch calls stuck, from another goroutine, if one call on the result lasts
// longer than patience. A patience of 0 waits for ever. round names the round for
// the message, or gives 0 outside the rounds.
func Watch(comm collective.Comm, patience time.Duration, round func() int64, stuck func(error)) *Watched {
	w := &Watched{Comm: comm, round: round, done: make(chan struct{})}
	if patience > 0 && comm.Size() > 1 {
		go w.watch(patience, stuck)
	}
	return w
}

func (w *Watched) watch(patience time.Duration, stuck func(error)) {
	// Rank 0 speaks first, or rank 1 if rank 0 is the one that stopped, so the
	// job ends with one message.
	const tick, turn = 200 * time.Millisecond, 3 * time.Second
	limit := patience + time.Duration(min(w.Rank(), 2))*turn
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	// Counting ticks, not the clock, forgives a job that was suspended as a whole.
	for seen, waited := int64(0), time.Duration(0); waited < limit; {
		select {
		case <-w.done:
			return
		case <-ticker.C:
		}
		if calls := w.calls.Load(); calls == seen && calls%2 == 1 {
			waited += tick
		} else {
			seen, waited = calls, 0
		}
	}
	place := "outside the training rounds"
	if round := w.round(); round > 0 {
		place = fmt.Sprintf("in round %d", round)
	}
	stuck(fmt.Errorf("stuck %s: rank %d has waited over %v for the others; a rank has stopped or a node is down. "+
		"Continue with --resume, and raise --timeout if the wait was honest", place, w.Rank(), patience))
}

func (w *Watched) enter() *Watched { w.calls.Add(1); return w }
func (w *Watched) leave()          { w.calls.Add(1) }

// Allreduce implements [collective.Comm].
func (w *Watched) Allreduce(values []float64, op collective.Op) {
	defer w.enter().leave()
	w.Comm.Allreduce(values, op)
}

// Broadcast implements [collective.Comm].
func (w *Watched) Broadcast(data []byte, root int) []byte {
	defer w.enter().leave()
	return w.Comm.Broadcast(data, root)
}

// Allgather implements [collective.Comm].
func (w *Watched) Allgather(data []byte) [][]byte {
	defer w.enter().leave()
	return w.Comm.Allgather(data)
}

// Alltoall implements [collective.Comm].
func (w *Watched) Alltoall(send, receive [][]byte) {
	defer w.enter().leave()
	w.Comm.Alltoall(send, receive)
}

// Alltoallv implements [collective.Comm].
func (w *Watched) Alltoallv(send []byte, sendCounts []int, receive []byte, receiveCounts []int, size int) {
	defer w.enter().leave()
	w.Comm.Alltoallv(send, sendCounts, receive, receiveCounts, size)
}

// Send implements [collective.Comm].
func (w *Watched) Send(data []byte, to int) {
	defer w.enter().leave()
	w.Comm.Send(data, to)
}

// Receive implements [collective.Comm].
func (w *Watched) Receive(from int) []byte {
	defer w.enter().leave()
	return w.Comm.Receive(from)
}

// Close implements [collective.Comm].
func (w *Watched) Close() {
	defer close(w.done)
	defer w.enter().leave()
	w.Comm.Close()
}
