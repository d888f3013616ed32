package federated

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/cluster"
)

// hostRounds cuts each round into equal parts, and between them averages the workers of each
// host, as in hierarchical Local SGD (Lin et al., 2020).
type hostRounds struct {
	round.Protocol
	session  *solver.Session
	team     *round.Team
	parts    int64
	sum      *groupSum
	transfer transfer
	// weight is that of the host's workers together.
	weight float64
	mean   []float64
}

func newHostRounds(inner round.Protocol, s *solver.Session, t *round.Team, e *Experiment) *hostRounds {
	h := &hostRounds{
		Protocol: inner, session: s, team: t, parts: e.NodeRounds, mean: t.NewVector(),
		sum: newGroupSum(t.Comm, e.HostRanks), transfer: transfer{comm: t.Comm, channel: withinHost},
	}
	for _, rank := range e.HostRanks {
		first, end := cluster.Share(t.Facts.Workers, rank, t.Comm.Size())
		h.weight += floats.Sum(sharesOf(t)[first:end])
	}
	t.WholeRounds = true // a rank cannot pause while its host waits for it
	return h
}

func (h *hostRounds) Advance(p round.Plan) bool {
	length := p.To - p.From
	parts, part := min(h.parts, length), p
	for i := range int(parts) {
		if i > 0 {
			h.averageHost()
		}
		first, end := cluster.Share(length, i, int(parts))
		part.From, part.To = p.From+first, p.From+end
		h.Protocol.Advance(part)
	}
	return true
}

func (h *hostRounds) averageHost() {
	h.session.Clock.Charge(&h.session.Seconds.Compute)
	h.transfer.start(h.sum.phases(h.mean, func() { h.team.ShareOfMean(h.mean) }))
	h.transfer.finish()
	floats.Scale(1/h.weight, h.mean)
	h.team.SetModels(h.mean)
	h.session.Clock.Charge(&h.session.Seconds.Sync)
}
