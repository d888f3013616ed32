package federated

import (
	"time"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
)

// modelledRounds keeps the modelled clock of Local SGD. Its team has one thread.
type modelledRounds struct {
	round.Protocol
	comm  *solver.TimedComm
	team  *round.Team
	clock solver.Cluster
	// overlaps says that a round's steps run beside the last round's message.
	overlaps bool
	total    *float64

	plan round.Plan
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

func (m *modelledRounds) Advance(p round.Plan) bool {
	m.plan, m.steps = p, m.steps-m.team.Taken.Load()
	defer func() { m.steps += m.team.Taken.Load() }()
	m.comm.Take()
	defer m.measure(&m.stepping, time.Now())
	return m.Protocol.Advance(p)
}

func (m *modelledRounds) Average(message []float64) {
	defer m.measure(&m.merging, time.Now())
	m.Protocol.Average(message)
}

func (m *modelledRounds) Update(consensus []float64) {
	defer m.closeRound()
	defer m.measure(&m.merging, time.Now())
	m.Protocol.Update(consensus)
}

func (m *modelledRounds) Place(consensus []float64) float64 {
	m.comm.Take()
	defer m.measure(&m.merging, time.Now())
	return m.Protocol.Place(consensus)
}

func (m *modelledRounds) closeRound() {
	if m.steps > 0 { // otherwise this rank's workers all sat out, and the last figure stands
		m.step = m.stepping.Seconds() / float64(m.steps)
	}
	steps := m.step * float64(m.plan.To-m.plan.From) * m.clock.Slowest(m.plan.Round, m.team.Participants)
	link := m.clock.Communication(m.Messages(), m.team.Participants)
	if m.overlaps {
		// The first round has no message to hide, and the last must wait for its own.
		steps, link = max(steps, link*one(m.plan.Round > 0)), link*one(m.plan.Last)
	}
	*m.total += steps + link + m.merging.Seconds()/float64(len(m.team.Workers))
	m.stepping, m.merging, m.steps = 0, 0, 0
}
