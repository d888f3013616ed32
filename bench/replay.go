package bench

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/pages"
)

// exchange is one collective call: the sizes of what this rank gave, and what it got.
type exchange struct {
	// repeat makes the same call with zeros.
	repeat func(comm collective.Comm, zeros []float64)
	got    [][]byte
}

// recorder is a communicator that keeps a run's messages. A rank's every choice follows
// from them, so a [player] lets one worker repeat its part of the run with no other.
type recorder struct {
	collective.Comm
	exchanges []exchange
	// bytes counts all that was got, and longest is the most that one call gave.
	bytes, longest int
}

// mostRecordedBytes bounds a recording's memory. A longer one is of no use.
const mostRecordedBytes = 1 << 30

func (r *recorder) keep(given int, repeat func(collective.Comm, []float64), got ...[]byte) {
	e := exchange{repeat: repeat}
	for _, part := range got {
		if r.bytes += len(part); r.bytes <= mostRecordedBytes {
			e.got = append(e.got, slices.Clone(part))
		}
	}
	r.exchanges, r.longest = append(r.exchanges, e), max(r.longest, given)
}

func (r *recorder) Allreduce(values []float64, op collective.Op) {
	r.Comm.Allreduce(values, op)
	n := len(values)
	r.keep(8*n, func(comm collective.Comm, zeros []float64) { comm.Allreduce(zeros[:n], op) }, pages.Bytes(values))
}

func (r *recorder) Broadcast(data []byte, root int) []byte {
	got := r.Comm.Broadcast(data, root)
	n := len(got)
	r.keep(n, func(comm collective.Comm, zeros []float64) { comm.Broadcast(pages.Bytes(zeros)[:n], root) }, got)
	return got
}

func (r *recorder) Allgather(data []byte) [][]byte {
	got, n := r.Comm.Allgather(data), len(data)
	r.keep(n, func(comm collective.Comm, zeros []float64) { comm.Allgather(pages.Bytes(zeros)[:n]) }, got...)
	return got
}

func (r *recorder) Alltoall(send, receive [][]byte) {
	r.Comm.Alltoall(send, receive)
	lengths, total := make([]int, len(send)), 0
	for rank := range send {
		lengths[rank], total = len(send[rank]), total+len(send[rank])+len(receive[rank])
	}
	var gotLengths []int
	for _, part := range receive {
		gotLengths = append(gotLengths, len(part))
	}
	r.keep(total, func(comm collective.Comm, zeros []float64) {
		rest := pages.Bytes(zeros)
		cut := func(lengths []int) (parts [][]byte) {
			for _, n := range lengths {
				parts, rest = append(parts, rest[:n:n]), rest[n:]
			}
			return parts
		}
		comm.Alltoall(cut(lengths), cut(gotLengths))
	}, receive...)
}

func (r *recorder) Alltoallv(send []byte, sendCounts []int, receive []byte, receiveCounts []int, size int) {
	r.Comm.Alltoallv(send, sendCounts, receive, receiveCounts, size)
	sent, got := len(send), len(receive)
	sendCounts, receiveCounts = slices.Clone(sendCounts), slices.Clone(receiveCounts)
	r.keep(sent+got, func(comm collective.Comm, zeros []float64) {
		comm.Alltoallv(pages.Bytes(zeros)[:sent], sendCounts, pages.Bytes(zeros)[sent:][:got], receiveCounts, size)
	}, receive)
}

// player answers each call as a recording says, and sends nothing.
type player struct {
	collective.Comm
	left []exchange
}

func (p *player) next() (got [][]byte) {
	got, p.left = p.left[0].got, p.left[1:]
	return got
}

func (p *player) Allreduce(values []float64, _ collective.Op) { copy(pages.Bytes(values), p.next()[0]) }
func (p *player) Broadcast([]byte, int) []byte                { return p.next()[0] }
func (p *player) Allgather([]byte) [][]byte                   { return p.next() }

func (p *player) Alltoall(_, receive [][]byte) {
	for rank, part := range p.next() {
		receive[rank] = append(receive[rank][:0], part...)
	}
}

func (p *player) Alltoallv(_ []byte, _ []int, receive []byte, _ []int, _ int) {
	copy(receive, p.next()[0])
}
