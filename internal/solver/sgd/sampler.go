package sgd

import (
	"localsgd/internal/sys/random"
	"localsgd/kernels/rows/spill"
	"localsgd/kernels/step"
)

// Sampling is the order in which a worker visits its rows.
type Sampling string

// The orders.
const (
	Shuffle Sampling = "shuffle" // a new order each pass
	Replace Sampling = "replace" // independent draws
	Cyclic  Sampling = "cyclic"  // the order of the file
)

// sampler lays out one worker's endless sequence of visits. Any part of it can be
// rebuilt from the seed, so a checkpoint needs only the position.
type sampler struct {
	order        Sampling
	seed, worker uint64
	// list writes the visits of one pass, in the order of the file.
	list func(pass []step.Visit)

	// spilled is set for rows on disk, which are shuffled in blocks.
	spilled *spill.Rows

	pass  []step.Visit
	epoch int64 // that pass is in the order of
	// window holds the visits from position start on.
	window []step.Visit
	start  int64
}

// lookahead visits are handed out beyond those asked for, for prefetching.
const lookahead = 192

func newSampler(order Sampling, seed uint64, worker, visits, most int, list func([]step.Visit)) *sampler {
	s := &sampler{
		order: order, seed: seed, worker: uint64(worker), list: list,
		pass: make([]step.Visit, visits), epoch: -1, window: make([]step.Visit, 0, most+lookahead),
	}
	if order != Shuffle {
		list(s.pass)
	}
	return s
}

// from returns more than n visits, starting at a position in the sequence.
func (s *sampler) from(position int64, n int) []step.Visit {
	skip := position - s.start
	if skip >= 0 && skip+int64(n+lookahead) <= int64(len(s.window)) {
		return s.window[skip:]
	}
	kept := 0
	if skip >= 0 && skip < int64(len(s.window)) {
		kept = copy(s.window, s.window[skip:])
	}
	s.window, s.start = s.window[:cap(s.window)], position
	s.fill(s.window[kept:], position+int64(kept))
	return s.window
}

func (s *sampler) fill(visits []step.Visit, position int64) {
	length := int64(len(s.pass))
	if s.order == Replace {
		drawVisits(visits, s.pass, s.seed, s.worker, uint64(position))
		return
	}
	for len(visits) > 0 {
		if epoch := position / length; s.order == Shuffle && epoch != s.epoch {
			s.shuffle(epoch)
		}
		n := copy(visits, s.pass[position%length:])
		visits, position = visits[n:], position+int64(n)
	}
}

// drawVisits fills in a worker's independent draws from a pass, from a position on.
func drawVisits(visits, pass []step.Visit, seed, worker, position uint64) {
	draws := random.Keyed(seed, worker)
	draws.Skip(position)
	for i := range visits {
		visits[i] = pass[draws.Below(uint64(len(pass)))]
	}
}

func (s *sampler) shuffle(epoch int64) {
	s.epoch = epoch
	s.list(s.pass)
	pass, draws := s.pass, random.Keyed(s.seed, s.worker, uint64(epoch))
	if s.spilled != nil {
		spill.Shuffle(pass, func(v step.Visit) uint32 { return v.Row }, s.spilled.BlockRows, &draws)
		return
	}
	for i := range pass {
		j := draws.Below(uint64(i + 1))
		pass[i], pass[j] = pass[j], pass[i]
	}
}
