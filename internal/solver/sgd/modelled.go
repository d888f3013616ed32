package sgd

import (
	"time"

	"localsgd/internal/solver"
)

// modelledRounds keeps the modelled clock of Local SGD. Its team has one thread.
type modelledRounds struct {
	protocol
	comm  *solver.TimedComm
	team  *team
	clock solver.Cluster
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
	*account += time.Since(began) - m.comm.Take()
}

func (m *modelledRounds) advance(p roundPlan) bool {
	m.plan, m.steps = p, m.steps-m.team.taken.Load()
	defer func() { m.steps += m.team.taken.Load() }()
	m.comm.Take()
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
	steps := m.step * float64(m.plan.to-m.plan.from) * m.clock.Slowest(m.plan.round, m.team.participants)
	link := m.clock.Communication(m.messages(), m.team.participants)
	if m.overlaps {
		// The first round has no message to hide, and the last must wait for its own.
		steps, link = max(steps, link*one(m.plan.round > 0)), link*one(m.plan.last)
	}
	*m.total += steps + link + m.merging.Seconds()/float64(len(m.team.workers))
	m.stepping, m.merging, m.steps = 0, 0, 0
}
