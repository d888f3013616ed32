package sgd

import "time"

// account adds some work of a Newton round, and the messages since the last call, to the
// bytes that a worker has sent and to the modelled clock. The messages are those that this
// rank really handed over, as if each worker had done so.
func (r *newtonRun) account(work time.Duration) {
	comm, e := r.comm.(*timedComm), &r.settings.Experiment
	if r.data.Workers > 1 {
		r.bytes += bytesOf(comm.messages)
	}
	if e.Modelled() {
		// Every rank factorises the Hessian, however many workers it has.
		unshared := min(work, r.solver.TakeUnsharedTime())
		each := unshared.Seconds() + (work-unshared).Seconds()/float64(len(r.data.Shards))
		clock := newModelledClock(e, r.data.Workers)
		r.seconds.Modelled += each*clock.slowest(r.rounds, r.data.Workers) + clock.communication(comm.messages, r.data.Workers)
	}
}
