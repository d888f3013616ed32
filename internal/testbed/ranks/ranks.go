// Package ranks runs a job of several ranks inside a test, which is far quicker to start than
// mpirun. Package e2e covers the same ground under the real thing.
package ranks

import (
	"slices"
	"sync"

	"localsgd/collective"
	"localsgd/internal/sys/pages"
)

// Run calls a function for each of so many ranks at once, and waits for them.
func Run(count int, rank func(comm collective.Comm)) {
	const queued = 64
	mail := make([][]chan []byte, count)
	for to := range mail {
		for range count {
			mail[to] = append(mail[to], make(chan []byte, queued))
		}
	}
	var all sync.WaitGroup
	for number := range count {
		all.Go(func() { rank(goroutine{collective.Solo(), number, mail}) })
	}
	all.Wait()
}

type goroutine struct {
	collective.Comm
	rank int
	mail [][]chan []byte // by receiver and sender
}

func (g goroutine) Rank() int                { return g.rank }
func (g goroutine) Size() int                { return len(g.mail) }
func (g goroutine) Send(data []byte, to int) { g.mail[to][g.rank] <- slices.Clone(data) }
func (g goroutine) Receive(from int) []byte  { return <-g.mail[g.rank][from] }

func (g goroutine) Alltoall(send, receive [][]byte) {
	for to, data := range send {
		g.Send(data, to)
	}
	for from := range receive {
		receive[from] = g.Receive(from)
	}
}

func (g goroutine) Alltoallv(send []byte, sendCounts []int, receive []byte, receiveCounts []int, size int) {
	for to, count := range sendCounts {
		g.Send(send[:count*size], to)
		send = send[count*size:]
	}
	for from, count := range receiveCounts {
		data := g.Receive(from)
		if len(data) != count*size {
			panic("ranks: the counts of an Alltoallv do not match")
		}
		receive = receive[copy(receive, data):]
	}
}

func (g goroutine) Allgather(data []byte) [][]byte {
	all := make([][]byte, g.Size())
	g.Alltoall(slices.Repeat([][]byte{data}, g.Size()), all)
	return all
}

func (g goroutine) Broadcast(data []byte, root int) []byte { return g.Allgather(data)[root] }

func (g goroutine) Allreduce(values []float64, op collective.Op) {
	all := g.Allgather(pages.Bytes(values))
	copy(pages.Bytes(values), all[0])
	for _, data := range all[1:] {
		for i, value := range pages.View[float64](data) {
			if op == collective.Sum {
				values[i] += value
			} else {
				values[i] = max(values[i], value)
			}
		}
	}
}
