package solver

import (
	"time"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
)

// TimedComm measures the time in the messages of a method that sends many kinds.
type TimedComm struct {
	collective.Comm
	Waited time.Duration
	// Messages lists those since the last take.
	Messages []Message
}

func (t *TimedComm) since(began time.Time) { t.Waited += time.Since(began) }

// Take returns the time since the last call.
func (t *TimedComm) Take() (waited time.Duration) {
	waited, t.Waited, t.Messages = t.Waited, 0, t.Messages[:0]
	return waited
}

// Allreduce is timed.
func (t *TimedComm) Allreduce(values []float64, op collective.Op) {
	defer t.since(time.Now())
	t.Messages = append(t.Messages, Message{Bytes: float64(8 * len(values))})
	t.Comm.Allreduce(values, op)
}

// Broadcast is timed.
func (t *TimedComm) Broadcast(data []byte, root int) []byte {
	defer t.since(time.Now())
	data = t.Comm.Broadcast(data, root)
	t.Messages = append(t.Messages, Message{Bytes: float64(len(data))})
	return data
}

// Alltoall is timed.
func (t *TimedComm) Alltoall(send, receive [][]byte) {
	defer t.since(time.Now())
	// A rank sends all of a vector but its own part, and two such exchanges make one Allreduce.
	var m Message
	for _, data := range send {
		m.Bytes += float64(len(data)*t.Size()) / float64(2*max(1, t.Size()-1))
	}
	t.Messages = append(t.Messages, m)
	t.Comm.Alltoall(send, receive)
}

// Alltoallv is timed. What a worker would send in it is not what this rank does, so the caller lists the message.
func (t *TimedComm) Alltoallv(send []byte, sendCounts []int, receive []byte, receiveCounts []int, size int) {
	defer t.since(time.Now())
	t.Comm.Alltoallv(send, sendCounts, receive, receiveCounts, size)
}

// StartExchange is timed.
func (t *TimedComm) StartExchange(channel int, send, receive [][]byte) func(wait bool) bool {
	defer t.since(time.Now())
	done := cluster.StartExchange(t.Comm, channel, send, receive)
	return func(wait bool) bool {
		defer t.since(time.Now())
		return done(wait)
	}
}
