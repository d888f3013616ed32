package federated

import (
	"cmp"
	"slices"

	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/random"
)

// sampled lets only some workers take part in each round, as in FedAvg (McMahan et al., 2017).
//
// A worker's chance is in proportion to its rows, as far as a chance can be, and its weight in
// the mean is its share of the rows over that chance. So the weights of a round add up to 1, and
// the expected mean is that of all workers. Equal shards get equal chances and weights.
type sampled struct {
	round.Protocol
	team *round.Team
	seed uint64
	// certain lists the workers that are too large ever to sit out, and chances has the others'.
	certain, others []int
	chances         []float64
	order           []int
}

func newSampled(inner round.Protocol, t *round.Team, seed uint64) *sampled {
	workers := t.Facts.Workers
	s := &sampled{Protocol: inner, team: t, seed: seed, chances: make([]float64, workers), order: make([]int, workers)}
	shares := sharesOf(t)
	for worker := range s.order {
		s.order[worker] = worker
	}
	slices.SortStableFunc(s.order, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	places, rest, weights := t.Participants, 1.0, slices.Clone(shares)
	for _, worker := range s.order {
		if places > 1 && shares[worker]*float64(places) >= rest {
			s.certain, places, rest = append(s.certain, worker), places-1, rest-shares[worker]
			continue
		}
		s.others, weights[worker] = append(s.others, worker), rest/float64(places)
		s.chances[worker] = shares[worker] / weights[worker]
	}
	t.Weights, t.Idle = weights, make([]bool, workers)
	return s
}

// sharesOf lists all workers' parts of the rows.
func sharesOf(t *round.Team) []float64 {
	if t.Shares == nil {
		return slices.Repeat([]float64{1 / float64(t.Facts.Workers)}, t.Facts.Workers)
	}
	return t.Shares
}

func (s *sampled) Advance(p round.Plan) bool {
	s.draw(p.Round)
	return s.Protocol.Advance(p)
}

// draw takes a systematic sample of the shuffled workers, which has exactly the size that is wanted.
func (s *sampled) draw(number int64) {
	idle, order := s.team.Idle, s.order[:copy(s.order, s.others)]
	draws := random.Keyed(s.seed, participationKey, uint64(number))
	for i := range order {
		j := draws.Below(uint64(i + 1))
		order[i], order[j] = order[j], order[i]
	}
	places, reached := s.team.Participants-len(s.certain), float64(draws.Uint64()>>11)/(1<<53)
	for i, worker := range order {
		reached += s.chances[worker]
		// The other two conditions matter only where the sum of the chances has been rounded.
		takesPart := places > 0 && (reached >= 1 || places == len(order)-i)
		idle[worker] = !takesPart
		if takesPart {
			places, reached = places-1, reached-1
		}
	}
}
