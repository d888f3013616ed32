package sgd

import (
	"time"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
)

// timedComm measures the time in the messages of a method that sends many kinds.
type timedComm struct {
	collective.Comm
	waited time.Duration
	// messages lists those since the last take.
	messages []message
}

func (t *timedComm) since(began time.Time) { t.waited += time.Since(began) }

// take returns the time since the last call.
func (t *timedComm) take() (waited time.Duration) {
	waited, t.waited, t.messages = t.waited, 0, t.messages[:0]
	return waited
}

func (t *timedComm) Allreduce(values []float64, op collective.Op) {
	defer t.since(time.Now())
	t.messages = append(t.messages, message{bytes: float64(8 * len(values))})
	t.Comm.Allreduce(values, op)
}

func (t *timedComm) Alltoall(send, receive [][]byte) {
	defer t.since(time.Now())
	// A rank sends all of a vector but its own part, and two such exchanges make one Allreduce.
	var m message
	for _, data := range send {
		m.bytes += float64(len(data)*t.Size()) / float64(2*max(1, t.Size()-1))
	}
	t.messages = append(t.messages, m)
	t.Comm.Alltoall(send, receive)
}

func (t *timedComm) StartExchange(channel int, send, receive [][]byte) func(wait bool) bool {
	defer t.since(time.Now())
	done := cluster.StartExchange(t.Comm, channel, send, receive)
	return func(wait bool) bool {
		defer t.since(time.Now())
		return done(wait)
	}
}
