package sgd

import (
	"math/bits"
	"sync"

	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/random"
	"localsgd/kernels/step"
)

// sharedWorker samples rows that all workers share. It holds nothing of their size: each
// visit follows from its position in the worker's sequence.
type sharedWorker struct {
	round.Stepper
	*sharedRows
	number uint64
}

// sharedRows are all the rows, with one pass of visits to them.
type sharedRows struct {
	*visitPlan
	pass []step.Visit
	// buffers hold the visits of a call to Advance, so that thousands of workers need only one for each thread.
	buffers sync.Pool
}

func newSharedRows(p *DataProblem, visits *visitPlan) *sharedRows {
	s := &sharedRows{visitPlan: visits, pass: visits.newPass()}
	s.buffers.New = func() any { return new(make([]step.Visit, int(round.ChunkSteps(p.Batch))*p.Batch)) }
	return s
}

func (w *sharedWorker) Advance(done int64, rates []float64) {
	p, buffer := w.problem, w.buffers.Get().(*[]step.Visit)
	visits := (*buffer)[:len(rates)*p.Batch]
	w.fill(visits, uint64(done)*uint64(p.Batch))
	w.damp(visits, rates)
	w.Step(visits, rates)
	w.buffers.Put(buffer)
}

func (w *sharedWorker) fill(visits []step.Visit, position uint64) {
	p, pass, length := w.problem, w.pass, uint64(len(w.pass))
	switch p.Sampling {
	case Replace:
		drawVisits(visits, pass, p.Seed, w.number, position)
	case Cyclic: // the workers start evenly apart, or they would all take the same steps
		position += w.number * length / uint64(p.facts.Workers)
		for i := range visits {
			visits[i] = pass[(position+uint64(i))%length]
		}
	case Shuffle:
		for i := range visits {
			at := position + uint64(i)
			visits[i] = pass[permute(at%length, length, random.Keyed(p.Seed, w.number, at/length))]
		}
	}
}

// permute gives the place of i in a random order of n things, without storing the order. It is a
// Feistel network on the next even number of bits, repeated until the result is below n (Black and Rogaway, 2002).
func permute(i, n uint64, key random.Stream) uint64 {
	const mixings = 6
	half := (bits.Len64(n-1) + 1) / 2
	mask := uint64(1)<<half - 1
	for {
		left, right := i>>half, i&mask
		for mixing := range uint64(mixings) {
			draws := key
			draws.Skip(right*mixings + mixing)
			left, right = right, left^draws.Uint64()&mask
		}
		if i = left<<half | right; i < n {
			return i
		}
	}
}
