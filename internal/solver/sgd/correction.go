package sgd

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/step"
)

// proximal is FedProx (Li et al., 2020): it anchors each worker's pull at the consensus.
// The pull itself is part of the workers' steps.
type proximal struct {
	protocol
	steppers []*step.CorrectedStepper
}

// newCorrected takes the round's message, in which it finds the mean.
func newCorrected(inner protocol, comm collective.Comm, t *team, e *Experiment, message []float64) protocol {
	var steppers []*step.CorrectedStepper
	for _, w := range t.workers {
		steppers = append(steppers, w.(*tableWorker).stepper.(*step.CorrectedStepper))
	}
	if !e.Scaffold {
		return proximal{inner, steppers}
	}
	return &scaffold{
		protocol: inner, comm: comm, team: t, steppers: steppers, shares: t.own(e.sharesOf(t.facts.Workers)), mean: message[:t.facts.Size],
		variates: t.newVectors(), shared: t.newVector(), start: t.newVector(), change: t.newVector(), work: pages.Make[float64](t.facts.Size),
	}
}

func (p proximal) restart(consensus []float64) float64 {
	defer p.anchor()
	return p.protocol.restart(consensus)
}

func (p proximal) reset(model []float64) {
	p.protocol.reset(model)
	p.anchor()
}

func (p proximal) anchor() {
	for _, s := range p.steppers {
		s.Correct(nil)
	}
}

func (p proximal) keep(to *solver.Snapshot) {
	p.protocol.keep(to)
	to.Method = experimentMethod
}

// scaffold is SCAFFOLD (Karimireddy et al., 2020), with their second choice of control variate.
// Worker p adds c - c_p to every gradient, and after a round from x to y_p sets
//
//	c_p += (x - y_p)/(the sum of the step sizes) - c
//
// c is the mean of all c_p. If every worker takes part, it follows from the mean of the
// models, and otherwise it takes a second message.
type scaffold struct {
	protocol
	comm     collective.Comm
	team     *team
	steppers []*step.CorrectedStepper
	// shares are this rank's workers' parts of the rows.
	shares []float64
	// variates are the c_p, shared is c, and start is x.
	variates      [][]float64
	shared, start []float64

	plan               roundPlan
	mean, change, work []float64
}

func (s *scaffold) advance(p roundPlan) bool {
	s.plan = p
	return s.protocol.advance(p)
}

func (s *scaffold) restart(consensus []float64) float64 {
	perStep := 1 / s.plan.decay.sum(s.plan.step, s.plan.from, s.plan.to)
	changeAt := func(dst, model []float64) {
		for k, x := range s.start {
			dst[k] = (x-model[k])*perStep - s.shared[k]
		}
	}
	clear(s.change)
	for i, w := range s.team.workers {
		if s.team.sitsOut(i) {
			continue
		}
		w.Model(s.work, 1, false)
		changeAt(s.work, s.work)
		floats.Add(s.variates[i], s.work)
		if s.team.idle != nil {
			floats.AddScaled(s.change, s.shares[i], s.work)
		}
	}
	if s.team.idle != nil {
		s.comm.Allreduce(s.change, collective.Sum)
	} else {
		changeAt(s.change, s.mean)
	}
	floats.Add(s.shared, s.change)
	defer s.correct(consensus)
	return s.protocol.restart(consensus)
}

func (s *scaffold) reset(model []float64) {
	s.protocol.reset(model)
	clear(s.shared)
	for _, variate := range s.variates {
		clear(variate)
	}
	s.correct(model)
}

func (s *scaffold) correct(model []float64) {
	copy(s.start, model)
	for i, stepper := range s.steppers {
		stepper.Correct(floats.SubTo(s.work, s.shared, s.variates[i]))
	}
}

func (s *scaffold) messages() []solver.Message {
	if s.team.idle == nil {
		return s.protocol.messages()
	}
	return append(s.protocol.messages(), solver.Message{Bytes: float64(8 * len(s.change))})
}

func (s *scaffold) keep(to *solver.Snapshot) {
	s.protocol.keep(to)
	to.Method, to.Vectors["variate"], to.Vectors["variate-start"] = experimentMethod, &s.shared, &s.start
	to.Workers.WithVectors(s.variates)
}
