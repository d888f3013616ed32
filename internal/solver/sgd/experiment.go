package sgd

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated/compress"
)

// Experiment holds the departures from plain Local SGD. The zero value has none.
type Experiment struct {
	// Shares are all workers' parts of the rows, or nil if the shards are even.
	Shares []float64
	// Scaffold adds control variates to the steps. Like FedProx's pull, it needs a [Table] that is Corrected.
	Scaffold bool
	// Participation is the share of the workers that take part in a round; 0 means all.
	Participation float64

	// Overlap lets a round's message travel during the next round's steps.
	Overlap bool
	// Codec, if not nil, shortens the messages.
	Codec compress.Codec
	// NodeRounds, if above 1, is how often in a round the HostRanks average: those that share this rank's host.
	NodeRounds int64
	HostRanks  []int

	// Link and Stragglers describe a modelled cluster; see [solver.Cluster].
	Link       solver.Link
	Stragglers float64
	// Seed decides who takes part in a round, and who straggles.
	Seed uint64
}

// participationKey keeps the draws of who takes part apart from the others of the same seed.
const participationKey = 5 << 32

// Participants is how many of some workers take part in a round.
func (e *Experiment) Participants(workers int) int {
	if e.Participation == 0 {
		return workers
	}
	return max(1, int(math.Round(e.Participation*float64(workers))))
}

// Cluster is the modelled cluster.
func (e *Experiment) Cluster() solver.Cluster {
	return solver.Cluster{Link: e.Link, Stragglers: e.Stragglers, Seed: e.Seed}
}

// Modelled reports whether the run keeps a modelled clock.
func (e *Experiment) Modelled() bool { return e.Cluster().Modelled() }

// A protocol is how the workers step and agree in a round. [plainRounds] is Local SGD, and
// each experiment wraps a protocol to change one thing in it.
type protocol interface {
	// advance takes the round's steps, unless a pause is asked for.
	advance(p roundPlan) (finished bool)
	// average writes the workers' mean to the front of the message, and sums the flags behind it over the ranks.
	average(message []float64)
	// restart readies the workers for the next round, after one that was finished. It returns
	// the squared length of the consensus's weights.
	restart(consensus []float64) (squaredNorm float64)
	// reset puts all workers at a model, and forgets the earlier rounds.
	reset(model []float64)
	// messages lists what a worker would send in a round, if each had a host of its own.
	messages() []solver.Message
	// keep adds to a checkpoint, which is to be saved or restored.
	keep(s *solver.Snapshot)
	// settle ends any message that is under way.
	settle()
}

// plainRounds averages all workers with one Allreduce.
type plainRounds struct {
	comm collective.Comm
	team *team
}

func (p plainRounds) advance(plan roundPlan) bool { return p.team.advance(plan) }

func (p plainRounds) average(message []float64) {
	p.team.shareOfMean(message[:p.team.facts.Size])
	p.comm.Allreduce(message, collective.Sum)
}

func (p plainRounds) restart(consensus []float64) float64 { return p.team.setModels(consensus) }
func (p plainRounds) reset(model []float64)               { p.team.setModels(model) }
func (p plainRounds) messages() []solver.Message {
	return []solver.Message{{Bytes: float64(8 * (p.team.facts.Size + flagCount))}}
}
func (plainRounds) keep(*solver.Snapshot) {}
func (plainRounds) settle()               {}

// newProtocol puts together what the experiment asks for.
func (r *sgd) newProtocol() protocol {
	e, comm, t := &r.settings.Experiment, r.Comm, r.team
	var timed *solver.TimedComm
	if e.Modelled() {
		timed = &solver.TimedComm{Comm: comm}
		comm = timed
	}
	t.weights, t.participants = e.Shares, e.Participants(t.facts.Workers)
	var p protocol = plainRounds{comm, t}
	if e.Overlap {
		p = newOverlapped(newReducedRounds(comm, t, e))
	} else if e.Codec != nil {
		p = newReducedRounds(comm, t, e)
	}
	if e.NodeRounds > 1 {
		p = newHostRounds(p, &r.Session, comm, t, e)
	}
	if t.participants < t.facts.Workers {
		p = newSampled(p, t, e)
	}
	if table, ok := r.problem.(*Table); ok && table.Corrected {
		p = newCorrected(p, comm, t, e, r.consensus.message)
	}
	if e.Modelled() {
		p = &modelledRounds{protocol: p, comm: timed, team: t, clock: e.Cluster(), overlaps: e.Overlap, total: &r.Seconds.Modelled}
	}
	return p
}
