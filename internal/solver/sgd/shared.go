package sgd

import (
	"math/bits"
	"sync"

	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/cluster"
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

// ownSharers counts this rank's workers.
func (p *DataProblem) ownSharers() int {
	first, end := cluster.Share(p.SharedWorkers, p.comm.Rank(), p.comm.Size())
	return end - first
}

func (p *DataProblem) addSharers() {
	for i := range p.ownSharers() {
		if p.FullBatch {
			p.workers = append(p.workers, &exactWorker{p.newStepper(p.Shared, p.shared.count), p.shared.pass})
		} else {
			p.workers = append(p.workers, &sharedWorker{p.newStepper(p.Shared, p.Batch), p.shared, uint64(p.facts.FirstWorker + i)})
		}
	}
}

func (w *sharedWorker) Advance(done int64, rates []float64) {
	p, buffer := w.problem, w.buffers.Get().(*[]step.Visit)
	visits := (*buffer)[:len(rates)*p.Batch]
	w.fill(visits, w.number, uint64(done)*uint64(p.Batch))
	w.damp(visits, rates)
	w.Step(visits, rates)
	w.buffers.Put(buffer)
}

// fill writes a worker's visits from a position on.
func (s *sharedRows) fill(visits []step.Visit, worker, position uint64) {
	p, pass, length := s.problem, s.pass, uint64(len(s.pass))
	switch p.Sampling {
	case Replace:
		if len(pass) > s.shard.Len() {
			drawVisits(visits, pass, p.Seed, worker, position)
			return
		}
		draws, gain := random.Keyed(p.Seed, worker), pass[0].Gain // the same draws, with no cache miss
		draws.Skip(position)
		for i := range visits {
			visits[i] = step.Visit{Row: uint32(draws.Below(length)), Gain: gain}
		}
	case Cyclic: // the workers start evenly apart, or they would all take the same steps
		position += worker * length / uint64(p.facts.Workers)
		for i := range visits {
			visits[i] = pass[(position+uint64(i))%length]
		}
	case Shuffle:
		for i := range visits {
			at := position + uint64(i)
			visits[i] = pass[permute(at%length, length, random.Keyed(p.Seed, worker, at/length))]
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
