package cluster

import (
	"slices"

	"localsgd/collective"
)

// exchanger is a communicator whose messages can travel while its rank works, as MPI's can.
// A wrapper of a communicator must pass this on.
type exchanger interface {
	StartExchange(channel int, send, receive [][]byte) (done func(wait bool) bool)
}

// StartExchange begins to deliver send[r] to rank r, and to fill receive[r] with as many bytes
// from rank r. This rank's own two are empty. All ranks call it in the same order on each channel.
//
// done reports whether the exchange has ended, and with wait it does not return before. The
// data moves only while it is being called. A communicator that cannot do this is done at once.
func StartExchange(comm collective.Comm, channel int, send, receive [][]byte) (done func(wait bool) bool) {
	if e, ok := comm.(exchanger); ok {
		return e.StartExchange(channel, send, receive)
	}
	arrived := slices.Clone(receive)
	comm.Alltoall(send, arrived)
	for rank, data := range arrived {
		copy(receive[rank], data)
	}
	return func(bool) bool { return true }
}

// StartExchange counts what is sent.
func (m *Meter) StartExchange(channel int, send, receive [][]byte) func(wait bool) bool {
	for _, data := range send {
		m.count(len(data))
	}
	return StartExchange(m.Comm, channel, send, receive)
}

// StartExchange watches the wait.
func (w *Watched) StartExchange(channel int, send, receive [][]byte) func(wait bool) bool {
	defer w.enter().leave()
	done := StartExchange(w.Comm, channel, send, receive)
	return func(wait bool) bool {
		defer w.enter().leave()
		return done(wait)
	}
}
