package federated

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// A phase works on what the exchange before it brought, and fills in the next: the bytes for each
// rank, and the room for those from each. The last phase of a reduction sends nothing.
type phase func(send, receive [][]byte)

// The channels of the transfers that may be under way together.
const (
	amongAll = iota
	withinHost
)

// transfer runs the phases of one reduction at a time, without making its caller wait.
type transfer struct {
	comm    collective.Comm
	channel int
	phases  []phase
	done    func(wait bool) bool
}

// start runs the first phase at once.
func (t *transfer) start(phases []phase) {
	t.phases, t.done = phases, func(bool) bool { return true }
	t.poll()
}

// poll goes as far as it can without waiting, and finish to the end.
func (t *transfer) poll()   { t.proceed(false) }
func (t *transfer) finish() { t.proceed(true) }

func (t *transfer) proceed(wait bool) {
	for len(t.phases) > 0 && t.done(wait) {
		send, receive := make([][]byte, t.comm.Size()), make([][]byte, t.comm.Size())
		t.phases[0](send, receive)
		t.phases = t.phases[1:]
		if len(t.phases) > 0 {
			send[t.comm.Rank()], receive[t.comm.Rank()] = nil, nil
			t.done = cluster.StartExchange(t.comm, t.channel, send, receive)
		}
	}
}

// groupSum is an Allreduce among some ranks, as a reduce-scatter and an allgather. Each value
// is added up by one rank, so all get the same bits.
type groupSum struct {
	ranks []int
	// index is this rank's place among them.
	index   int
	arrived []float64
}

func newGroupSum(comm collective.Comm, ranks []int) *groupSum {
	return &groupSum{ranks: ranks, index: slices.Index(ranks, comm.Rank())}
}

// phases call fill, and replace the vector that it has filled by its sum.
func (g *groupSum) phases(vector []float64, fill func()) []phase {
	part := func(index int) []float64 {
		first, end := cluster.Share(len(vector), index, len(g.ranks))
		return vector[first:end]
	}
	own := part(g.index)
	if g.arrived == nil {
		g.arrived = pages.Make[float64](len(own) * (len(g.ranks) - 1))
	}
	eachOther := func(visit func(rank int, theirs, fromThem []float64)) {
		arrived := g.arrived
		for index, rank := range g.ranks {
			if index != g.index {
				visit(rank, part(index), arrived[:len(own)])
				arrived = arrived[len(own):]
			}
		}
	}
	return []phase{
		func(send, receive [][]byte) {
			fill()
			eachOther(func(rank int, theirs, fromThem []float64) {
				send[rank], receive[rank] = pages.Bytes(theirs), pages.Bytes(fromThem)
			})
		},
		func(send, receive [][]byte) {
			eachOther(func(rank int, theirs, fromThem []float64) {
				floats.Add(own, fromThem)
				send[rank], receive[rank] = pages.Bytes(own), pages.Bytes(theirs)
			})
		},
		func(_, _ [][]byte) {},
	}
}
