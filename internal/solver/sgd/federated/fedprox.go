package federated

import (
	"localsgd/internal/solver/sgd/round"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// corrected makes steppers whose gradients take a constant correction, and a pull towards the round's start.
type corrected struct {
	pull     float64
	steppers []*step.CorrectedStepper
}

func (c *corrected) NewStepper(shard *rows.Shard, config step.Config) round.Stepper {
	s := step.NewCorrected(shard, config, c.pull)
	c.steppers = append(c.steppers, s)
	return s
}

// FedProx (Li et al., 2020) adds to each gradient pull times the worker's distance from the consensus.
func FedProx(pull float64) round.Method { return &fedProx{corrected{pull: pull}} }

type fedProx struct{ corrected }

func (m *fedProx) Traits() round.Traits { return round.Traits{Curvature: m.pull, WorkerVectors: 1} }

func (m *fedProx) Wrap(inner round.Protocol, _ *round.Team) round.Protocol {
	return fedProxRounds{inner, m.steppers}
}

type fedProxRounds struct {
	round.Protocol
	steppers []*step.CorrectedStepper
}

// Place also points each worker's pull at the consensus.
func (p fedProxRounds) Place(consensus []float64) float64 {
	squaredNorm := p.Protocol.Place(consensus)
	for _, s := range p.steppers {
		s.Correct(nil)
	}
	return squaredNorm
}
