package sgd

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
)

// hostRounds cuts each round into equal parts, and between them averages the workers of each
// host, as in hierarchical Local SGD (Lin et al., 2020).
type hostRounds struct {
	protocol
	session  *solver.Session
	team     *team
	parts    int64
	sum      *groupSum
	transfer transfer
	// weight is that of the host's workers together.
	weight float64
	mean   []float64
}

func newHostRounds(inner protocol, s *solver.Session, comm collective.Comm, t *team, e *Experiment) *hostRounds {
	h := &hostRounds{
		protocol: inner, session: s, team: t, parts: e.NodeRounds, mean: t.newVector(),
		sum: newGroupSum(comm, e.HostRanks), transfer: transfer{comm: comm, channel: withinHost},
	}
	shares := e.sharesOf(t.facts.Workers)
	for _, rank := range e.HostRanks {
		first, end := cluster.Share(t.facts.Workers, rank, comm.Size())
		h.weight += floats.Sum(shares[first:end])
	}
	t.wholeRounds = true // a rank cannot pause while its host waits for it
	return h
}

func (h *hostRounds) advance(p roundPlan) bool {
	length := p.to - p.from
	parts, part := min(h.parts, length), p
	for i := range int(parts) {
		if i > 0 {
			h.averageHost()
		}
		first, end := cluster.Share(length, i, int(parts))
		part.from, part.to = p.from+first, p.from+end
		h.protocol.advance(part)
	}
	return true
}

func (h *hostRounds) averageHost() {
	h.session.Clock.Charge(&h.session.Seconds.Compute)
	h.transfer.start(h.sum.phases(h.mean, func() { h.team.shareOfMean(h.mean) }))
	h.transfer.finish()
	floats.Scale(1/h.weight, h.mean)
	h.team.setModels(h.mean)
	h.session.Clock.Charge(&h.session.Seconds.Sync)
}

func (h *hostRounds) keep(to *solver.Snapshot) {
	h.protocol.keep(to)
	to.Method = experimentMethod
}
