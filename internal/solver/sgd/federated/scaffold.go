package federated

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/kernels/step"
)

// Scaffold is SCAFFOLD (Karimireddy et al., 2020), with their second choice of control variate.
// Worker p adds c - c_p to every gradient, and after a round from x to y_p sets
//
//	c_p += (x - y_p)/(the sum of the step sizes) - c
//
// c is the mean of all c_p. If every worker takes part, it follows from the mean of the
// models, and otherwise it takes a second message. A pull is added as in [FedProx].
func Scaffold(pull float64) round.Method { return &scaffold{corrected{pull: pull}} }

type scaffold struct{ corrected }

func (m *scaffold) Traits() round.Traits {
	return round.Traits{Curvature: m.pull, WorkerVectors: 2, RankVectors: 4}
}

func (m *scaffold) Wrap(inner round.Protocol, t *round.Team) round.Protocol {
	return &scaffoldRounds{
		Protocol: inner, team: t, steppers: m.steppers, shares: sharesOf(t)[t.Facts.FirstWorker:],
		variates: t.NewVectors(), shared: t.NewVector(), start: t.NewVector(), change: t.NewVector(), work: t.NewVector(),
	}
}

type scaffoldRounds struct {
	round.Protocol
	team     *round.Team
	steppers []*step.CorrectedStepper
	// shares are the workers' parts of the rows, from this rank's first on.
	shares []float64
	// variates are the c_p, shared is c, and start is x.
	variates      [][]float64
	shared, start []float64

	plan               round.Plan
	mean, change, work []float64
}

func (s *scaffoldRounds) Advance(p round.Plan) bool {
	s.plan = p
	return s.Protocol.Advance(p)
}

func (s *scaffoldRounds) Average(message []float64) {
	s.mean = message[:len(s.start)]
	s.Protocol.Average(message)
}

func (s *scaffoldRounds) Update(consensus []float64) {
	perStep := 1 / s.plan.Decay.Sum(s.plan.Step, s.plan.From, s.plan.To)
	changeAt := func(dst, model []float64) {
		for k, x := range s.start {
			dst[k] = (x-model[k])*perStep - s.shared[k]
		}
	}
	clear(s.change)
	for i, w := range s.team.Workers {
		if s.team.SitsOut(i) {
			continue
		}
		w.Model(s.work, 1, false)
		changeAt(s.work, s.work)
		floats.Add(s.variates[i], s.work)
		if s.team.Idle != nil {
			floats.AddScaled(s.change, s.shares[i], s.work)
		}
	}
	if s.team.Idle != nil {
		s.team.Comm.Allreduce(s.change, collective.Sum)
	} else {
		changeAt(s.change, s.mean)
	}
	floats.Add(s.shared, s.change)
	s.Protocol.Update(consensus)
}

func (s *scaffoldRounds) Reset(model []float64) {
	s.Protocol.Reset(model)
	clear(s.shared)
	for _, variate := range s.variates {
		clear(variate)
	}
}

func (s *scaffoldRounds) Place(consensus []float64) float64 {
	squaredNorm := s.Protocol.Place(consensus)
	copy(s.start, consensus)
	for i, stepper := range s.steppers {
		stepper.Correct(floats.SubTo(s.work, s.shared, s.variates[i]))
	}
	return squaredNorm
}

func (s *scaffoldRounds) Messages() []solver.Message {
	if s.team.Idle == nil {
		return s.Protocol.Messages()
	}
	return append(s.Protocol.Messages(), solver.Message{Bytes: float64(8 * len(s.change))})
}

func (s *scaffoldRounds) Keep(to *solver.Snapshot) {
	s.Protocol.Keep(to)
	to.Vectors["variate"], to.Vectors["variate-start"] = &s.shared, &s.start
	to.Workers.WithVectors(s.variates)
}
