package federated

import (
	"encoding/binary"
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated/compress"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// compressor has each worker send its change since the base, shortened, and add what was left
// out to its next change (Seide et al., 2014; Stich, Cordonnier and Jaggi, 2018). The changes
// are added in the order of the workers, so the ranks make no difference.
//
// Top-k messages cannot be cut or added up on the way, so every rank gets all of them. Of the others each
// rank adds up one part, and passes on that part of the mean shortened in the same way, with an error
// of its own (Tang et al., 2019). So what a rank sends does not grow with the number of ranks.
type compressor struct {
	comm  collective.Comm
	team  *round.Team
	codec compress.Codec
	// gathers says that each rank's part is the whole vector.
	gathers bool

	base []float64
	// unsent is each worker's error, and unsentMean that of the mean, in this rank's part.
	unsent     [][]float64
	unsentMean []float64
	// For each rank: this one's flags and changes, the room for that one's, and its part of the mean.
	out, in, means [][]byte
}

const flagBytes = 8 * round.FlagCount

func newCompressor(t *round.Team, codec compress.Codec) *compressor {
	comm := t.Comm
	c := &compressor{comm: comm, team: t, codec: codec, base: t.NewVector(), unsent: t.NewVectors()}
	_, c.gathers = codec.(*compress.TopK)
	for rank := range comm.Size() {
		first, end := cluster.Share(t.Facts.Workers, rank, comm.Size())
		c.in = append(c.in, pages.Make[byte](flagBytes+min(end-first, t.Participants)*c.partBytes(comm.Rank())))
		if !c.gathers {
			c.out = append(c.out, pages.Make[byte](flagBytes+min(len(t.Workers), t.Participants)*c.partBytes(rank)))
			c.means = append(c.means, pages.Make[byte](c.partBytes(rank)))
		}
	}
	if !c.gathers {
		c.unsentMean, c.out[comm.Rank()] = t.NewVector(), c.in[comm.Rank()]
	}
	return c
}

// part is the range of values that a rank adds up.
func (c *compressor) part(rank int) (first, end int) {
	size := c.team.Facts.Size
	if c.gathers {
		return 0, size
	}
	first, end = cluster.Share((size+compress.Block-1)/compress.Block, rank, c.comm.Size())
	return min(size, first*compress.Block), min(size, end*compress.Block)
}

func (c *compressor) partOf(vector []float64, rank int) []float64 {
	first, end := c.part(rank)
	return vector[first:end]
}

func (c *compressor) partBytes(rank int) int { return c.codec.Bytes(len(c.partOf(c.base, rank))) }

// senders lists the workers of a rank that take part in this round.
func (c *compressor) senders(rank int) (workers []int) {
	first, end := cluster.Share(c.team.Facts.Workers, rank, c.comm.Size())
	for worker := first; worker < end; worker++ {
		if c.team.Idle == nil || !c.team.Idle[worker] {
			workers = append(workers, worker)
		}
	}
	return workers
}

func (c *compressor) phases(message []float64) []phase {
	mean, flags, own := message[:len(c.base)], message[len(c.base):], c.comm.Rank()
	scatter := func(send, receive [][]byte) { c.encodeChanges(flags, send, receive) }
	if c.gathers {
		return []phase{scatter, func(_, _ [][]byte) {
			copy(mean, c.base)
			c.addChanges(mean, flags)
		}}
	}
	return []phase{scatter, func(send, receive [][]byte) {
		change := c.partOf(c.unsentMean, own)
		c.addChanges(change, flags)
		c.codec.Encode(c.means[own], change)
		for rank := range send {
			send[rank], receive[rank] = c.means[own], c.means[rank]
		}
	}, func(_, _ [][]byte) {
		copy(mean, c.base)
		for rank, part := range c.means {
			c.codec.AddTo(c.partOf(mean, rank), 1, part)
		}
	}}
}

func (c *compressor) encodeChanges(flags []float64, send, receive [][]byte) {
	own, senders := c.comm.Rank(), c.senders(c.comm.Rank())
	out := c.out
	if c.gathers {
		out = c.in[own : own+1] // one message serves all
	}
	for n, worker := range senders {
		i := worker - c.team.Facts.FirstWorker
		c.team.Workers[i].Model(c.unsent[i], 1, true)
		floats.Sub(c.unsent[i], c.base)
		for rank, message := range out {
			c.codec.Encode(message[flagBytes+n*c.partBytes(rank):], c.partOf(c.unsent[i], rank))
		}
	}
	for _, message := range out {
		copy(message, pages.Bytes(flags))
	}
	for rank := range send {
		send[rank] = out[rank%len(out)][:flagBytes+len(senders)*c.partBytes(rank)]
		receive[rank] = c.in[rank][:flagBytes+len(c.senders(rank))*c.partBytes(own)]
	}
}

// addChanges adds the mean of the changes that have arrived to this rank's part of a vector, and sums the flags.
func (c *compressor) addChanges(part, flags []float64) {
	clear(flags)
	each := c.partBytes(c.comm.Rank())
	for rank, message := range c.in {
		for i := range flags {
			flags[i] += math.Float64frombits(binary.NativeEndian.Uint64(message[8*i:]))
		}
		for n, worker := range c.senders(rank) {
			c.codec.AddTo(part, c.team.Weight(worker-c.team.Facts.FirstWorker), message[flagBytes+n*each:][:each])
		}
	}
}

func (c *compressor) rebase(model []float64) { copy(c.base, model) }

func (c *compressor) forget() {
	clear(c.unsentMean)
	for _, unsent := range c.unsent {
		clear(unsent)
	}
}

func (c *compressor) Messages() []solver.Message {
	return []solver.Message{{Bytes: float64(flagBytes + c.codec.Bytes(len(c.base))), Gathered: c.gathers}}
}

func (c *compressor) Keep(to *solver.Snapshot) {
	to.Vectors["base"] = &c.base
	to.Workers.WithVectors(c.unsent)
	if c.gathers {
		return
	}
	to.Vectors["unsent-mean"] = &c.unsentMean
	to.BeforeSaving = func() { // a checkpoint has all ranks' parts, so that other ranks can resume it
		first, end := c.part(c.comm.Rank())
		clear(c.unsentMean[:first])
		clear(c.unsentMean[end:])
		c.comm.Allreduce(c.unsentMean, collective.Sum)
	}
}
