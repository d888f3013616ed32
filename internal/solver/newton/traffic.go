package newton

import (
	"time"

	"localsgd/internal/solver"
)

// account adds some work of a Newton round, and the messages since the last call, to the
// bytes that a worker has sent and to the modelled clock. The messages are those that this
// rank really handed over, as if each worker had done so.
func (r *loop) account(work time.Duration) {
	comm, e := r.Comm.(*solver.TimedComm), r.settings.Cluster
	for _, bytes := range r.fit.Layout.TakeExchanges() {
		comm.Messages = append(comm.Messages, solver.Message{Bytes: bytes, Pairwise: true})
	}
	if r.data.Workers > 1 {
		r.Bytes += solver.BytesOf(comm.Messages)
	}
	if e.Modelled() {
		// Every rank factorises the Hessian, however many workers it has.
		unshared := min(work, r.fit.Unshared)
		r.fit.Unshared = 0
		each := unshared.Seconds() + (work-unshared).Seconds()/float64(len(r.data.Shards))
		r.Seconds.Modelled += each*e.Slowest(r.Rounds, r.data.Workers) + e.Communication(comm.Messages, r.data.Workers)
	}
}
