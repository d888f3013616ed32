// Package federated holds the departures from plain Local SGD, one to a file. A [round.Method] changes the local
// step. The others wrap a [round.Protocol], to change who takes part or how the mean is found.
package federated

import (
	"math"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated/compress"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/memory"
)

// Experiment holds the departures from plain Local SGD. The zero value has none.
type Experiment struct {
	// Shares are all workers' parts of the rows, or nil if the shards are even.
	Shares []float64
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

// These keep the draws of who takes part, and of the lengths of rounds, apart from the others of the same seed.
const participationKey, roundLengthKey = 5 << 32, 2 + 5<<32

// Participants is how many of some workers take part in a round.
func (e *Experiment) Participants(workers int) int {
	if e.Participation == 0 {
		return workers
	}
	return max(1, int(math.Round(e.Participation*float64(workers))))
}

// Plain reports whether all of some workers take part in each round, and are averaged equally and exactly, with no modelled clock.
func (e *Experiment) Plain(workers int) bool {
	return e.Shares == nil && e.Participants(workers) == workers && !e.Overlap && e.Codec == nil && e.NodeRounds <= 1 && !e.Modelled()
}

// Cluster is the modelled cluster.
func (e *Experiment) Cluster() solver.Cluster {
	return solver.Cluster{Link: e.Link, Stragglers: e.Stragglers, Seed: e.Seed}
}

// Modelled reports whether the run keeps a modelled clock.
func (e *Experiment) Modelled() bool { return e.Cluster().Modelled() }

// Protocol puts together what the experiment asks for. The method is nil for plain steps.
func (e *Experiment) Protocol(session *solver.Session, t *round.Team, method round.Method) round.Protocol {
	timed := &solver.TimedComm{Comm: t.Comm}
	if e.Modelled() {
		t.Comm = timed
	}
	t.Shares, t.Weights, t.Participants = e.Shares, e.Shares, e.Participants(t.Facts.Workers)
	p := round.Plain(t)
	if e.Overlap {
		p = newOverlapped(newReducedRounds(t, e.Codec))
	} else if e.Codec != nil {
		p = newReducedRounds(t, e.Codec)
	}
	if e.NodeRounds > 1 {
		p = newHostRounds(p, session, t, e)
	}
	if t.Participants < t.Facts.Workers {
		p = newSampled(p, t, e.Seed)
	}
	if method != nil {
		p = method.Wrap(p, t)
	}
	if e.Modelled() {
		p = &modelledRounds{Protocol: p, comm: timed, team: t, clock: e.Cluster(), overlaps: e.Overlap, total: &session.Seconds.Modelled}
	}
	return p
}

// Widen adds what the experiment and the method hold to the footprint of plain Local SGD.
func (e *Experiment) Widen(f memory.Footprint, method round.Method, workers int) memory.Footprint {
	if method != nil {
		f.WorkerVectors += method.Traits().WorkerVectors
		f.RankVectors += method.Traits().RankVectors
	}
	f.WorkerVectors += one(e.Overlap) + 2*one(e.Codec != nil)
	f.RankVectors += one(e.Participants(workers) < workers) + 2*one(e.Overlap) + 3*one(e.Codec != nil) + 2*one(e.NodeRounds > 1)
	if topK, ok := e.Codec.(*compress.TopK); ok { // every rank gets every message, of 12 bytes a value
		f.RankVectors += 1.5 * topK.Share * float64(e.Participants(workers))
	}
	return f
}

func one(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
