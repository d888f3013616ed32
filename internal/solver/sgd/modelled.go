package sgd

import (
	"math"
	"math/rand/v2"
	"time"

	"localsgd/internal/sys/random"
)

// modelledClock times a cluster in which each worker has a host of its own. A worker's
// arithmetic takes as long as it is measured to take here, and its messages as long as the link
// would need. In each round each worker is slowed by exp(sigma*z), for a standard normal z.
type modelledClock struct {
	link    Link
	sigma   float64
	seed    uint64
	workers int
}

func newModelledClock(e *Experiment, workers int) modelledClock {
	return modelledClock{e.Link, e.Stragglers, e.Seed, workers}
}

// slowest is the factor of the worker that a round waits for, among so many.
func (c modelledClock) slowest(round int64, participants int) float64 {
	if c.sigma == 0 {
		return 1
	}
	stream := random.Keyed(c.seed, stragglerKey, uint64(round))
	draws, largest := rand.New(&stream), math.Inf(-1)
	for range participants {
		largest = max(largest, draws.NormFloat64())
	}
	return math.Exp(c.sigma * largest)
}

func (c modelledClock) communication(messages []message, hosts int) (seconds float64) {
	for _, m := range messages {
		seconds += c.link.seconds(m, hosts)
	}
	return seconds
}

// modelledRounds keeps the modelled clock of Local SGD. Its team has one thread.
type modelledRounds struct {
	protocol
	comm  *timedComm
	team  *team
	clock modelledClock
	// overlaps says that a round's steps run beside the last round's message.
	overlaps bool
	total    *float64

	plan roundPlan
	// stepping is the time of this rank's steps since the last finished round, and merging that of its passes over the models.
	stepping, merging time.Duration
	// steps counts this rank's steps in that time, and step is the seconds of one.
	steps int64
	step  float64
}

// measure adds the time since began to an account, less the wait for real messages.
func (m *modelledRounds) measure(account *time.Duration, began time.Time) {
	*account += time.Since(began) - m.comm.take()
}

func (m *modelledRounds) advance(p roundPlan) bool {
	m.plan, m.steps = p, m.steps-m.team.taken.Load()
	defer func() { m.steps += m.team.taken.Load() }()
	m.comm.take()
	defer m.measure(&m.stepping, time.Now())
	return m.protocol.advance(p)
}

func (m *modelledRounds) average(message []float64) {
	defer m.measure(&m.merging, time.Now())
	m.protocol.average(message)
}

func (m *modelledRounds) restart(consensus []float64) float64 {
	defer m.closeRound()
	defer m.measure(&m.merging, time.Now())
	return m.protocol.restart(consensus)
}

func (m *modelledRounds) closeRound() {
	if m.steps > 0 { // otherwise this rank's workers all sat out, and the last figure stands
		m.step = m.stepping.Seconds() / float64(m.steps)
	}
	steps := m.step * float64(m.plan.to-m.plan.from) * m.clock.slowest(m.plan.round, m.team.participants)
	link := m.clock.communication(m.messages(), m.team.participants)
	if m.overlaps {
		// The first round has no message to hide, and the last must wait for its own.
		steps, link = max(steps, link*one(m.plan.round > 0)), link*one(m.plan.last)
	}
	*m.total += steps + link + m.merging.Seconds()/float64(len(m.team.workers))
	m.stepping, m.merging, m.steps = 0, 0, 0
}
