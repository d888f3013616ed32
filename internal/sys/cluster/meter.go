package cluster

import "localsgd/collective"

// Meter is a communicator that counts the bytes which this rank hands over for the others.
// What MPI then puts on the wire depends on its algorithms. A job of one rank sends nothing.
type Meter struct {
	collective.Comm
	Sent int64
}

func (m *Meter) count(bytes int) {
	if m.Size() > 1 {
		m.Sent += int64(bytes)
	}
}

// Allreduce implements [collective.Comm].
func (m *Meter) Allreduce(values []float64, op collective.Op) {
	m.count(8 * len(values))
	m.Comm.Allreduce(values, op)
}

// Broadcast implements [collective.Comm].
func (m *Meter) Broadcast(data []byte, root int) []byte {
	if m.Rank() == root {
		m.count(len(data))
	}
	return m.Comm.Broadcast(data, root)
}

// Allgather implements [collective.Comm].
func (m *Meter) Allgather(data []byte) [][]byte {
	m.count(len(data))
	return m.Comm.Allgather(data)
}

// Alltoall implements [collective.Comm].
func (m *Meter) Alltoall(send, receive [][]byte) {
	for rank, data := range send {
		if rank != m.Rank() {
			m.count(len(data))
		}
	}
	m.Comm.Alltoall(send, receive)
}

// Alltoallv implements [collective.Comm].
func (m *Meter) Alltoallv(send []byte, sendCounts []int, receive []byte, receiveCounts []int, size int) {
	for rank, count := range sendCounts {
		if rank != m.Rank() {
			m.count(count * size)
		}
	}
	m.Comm.Alltoallv(send, sendCounts, receive, receiveCounts, size)
}

// Send implements [collective.Comm].
func (m *Meter) Send(data []byte, to int) {
	m.count(len(data))
	m.Comm.Send(data, to)
}
