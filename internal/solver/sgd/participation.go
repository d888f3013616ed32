package sgd

import (
	"cmp"
	"slices"

	"localsgd/internal/solver"
	"localsgd/internal/sys/random"
)

// sampled lets only some workers take part in each round, as in FedAvg (McMahan et al., 2017).
//
// A worker's chance is in proportion to its rows, as far as a chance can be, and its weight in
// the mean is its share of the rows over that chance. So the weights of a round add up to 1, and
// the expected mean is that of all workers. Equal shards get equal chances and weights.
type sampled struct {
	protocol
	team *team
	seed uint64
	// certain lists the workers that are too large ever to sit out, and chances has the others'.
	certain, others []int
	chances         []float64
	order           []int
}

func newSampled(inner protocol, t *team, e *Experiment) *sampled {
	workers := t.facts.Workers
	s := &sampled{protocol: inner, team: t, seed: e.Seed, chances: make([]float64, workers), order: make([]int, workers)}
	shares := e.sharesOf(workers)
	for worker := range s.order {
		s.order[worker] = worker
	}
	slices.SortStableFunc(s.order, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	seats, rest, weights := t.participants, 1.0, slices.Clone(shares)
	for _, worker := range s.order {
		if seats > 1 && shares[worker]*float64(seats) >= rest {
			s.certain, seats, rest = append(s.certain, worker), seats-1, rest-shares[worker]
			continue
		}
		s.others, weights[worker] = append(s.others, worker), rest/float64(seats)
		s.chances[worker] = shares[worker] / weights[worker]
	}
	t.weights, t.idle = weights, make([]bool, workers)
	return s
}

func (e *Experiment) sharesOf(workers int) []float64 {
	if e.Shares == nil {
		return slices.Repeat([]float64{1 / float64(workers)}, workers)
	}
	return e.Shares
}

func (s *sampled) advance(p roundPlan) bool {
	s.draw(p.round)
	return s.protocol.advance(p)
}

// draw takes a systematic sample of the shuffled workers, which has exactly the size that is wanted.
func (s *sampled) draw(round int64) {
	idle, order := s.team.idle, s.order[:copy(s.order, s.others)]
	draws := random.Keyed(s.seed, participationKey, uint64(round))
	for i := range order {
		j := draws.Below(uint64(i + 1))
		order[i], order[j] = order[j], order[i]
	}
	seats, reached := s.team.participants-len(s.certain), float64(draws.Uint64()>>11)/(1<<53)
	for i, worker := range order {
		reached += s.chances[worker]
		// The other two conditions matter only where the sum of the chances has been rounded.
		takesPart := seats > 0 && (reached >= 1 || seats == len(order)-i)
		idle[worker] = !takesPart
		if takesPart {
			seats, reached = seats-1, reached-1
		}
	}
}

func (s *sampled) keep(to *solver.Snapshot) {
	s.protocol.keep(to)
	to.Method = experimentMethod
}
