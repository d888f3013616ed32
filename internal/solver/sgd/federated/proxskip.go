package federated

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/random"
)

// ProxSkip is the method of Mishchenko, Malinovsky, Stich and Richtárik (2022) on the consensus problem, which
// they call Scaffnew. Worker p subtracts h_p from every gradient. After each step of size eta, with the
// chance 1/meanLength, all average to x, and each that was at y_p sets
//
//	h_p += (x - y_p)/(eta meanLength)
//
// The rounds must be those of [RandomRounds], and end in the exact mean of all workers.
func ProxSkip(meanLength int64) round.Method { return &proxSkip{meanLength: float64(meanLength)} }

type proxSkip struct {
	corrected
	meanLength float64
}

func (m *proxSkip) Traits() round.Traits { return round.Traits{WorkerVectors: 2} }

func (m *proxSkip) Wrap(inner round.Protocol, t *round.Team) round.Protocol {
	return &proxSkipRounds{Protocol: inner, proxSkip: m, corrections: t.NewVectors()}
}

type proxSkipRounds struct {
	round.Protocol
	*proxSkip
	// corrections are the -h_p.
	corrections [][]float64
	eta         float64
}

func (p *proxSkipRounds) Advance(plan round.Plan) bool {
	p.eta = plan.Step
	return p.Protocol.Advance(plan)
}

func (p *proxSkipRounds) Update(consensus []float64) {
	gain := 1 / (p.eta * p.meanLength)
	for i, s := range p.steppers {
		s.Model(p.corrections[i], gain, true)
		floats.AddScaled(p.corrections[i], -gain, consensus)
	}
}

func (p *proxSkipRounds) Reset([]float64) {
	for _, correction := range p.corrections {
		clear(correction)
	}
}

func (p *proxSkipRounds) Place(consensus []float64) float64 {
	squaredNorm := p.Protocol.Place(consensus)
	for i, s := range p.steppers {
		s.Correct(p.corrections[i])
	}
	return squaredNorm
}

func (p *proxSkipRounds) Keep(to *solver.Snapshot) { to.Workers.WithVectors(p.corrections) }

// RandomRounds is the schedule in which each step ends its round with the chance 1/meanLength.
func RandomRounds(meanLength int64, seed uint64) solver.Schedule {
	return randomRounds{1 / float64(meanLength), seed}
}

type randomRounds struct {
	chance float64
	seed   uint64
}

func (r randomRounds) Next(at solver.Progress) int64 {
	draws := random.Keyed(r.seed, roundLengthKey, uint64(at.Rounds))
	uniform := float64(draws.Uint64()>>11+1) / (1 << 53)
	return 1 + int64(min(math.Log(uniform)/math.Log1p(-r.chance), solver.MaxSteps/2))
}
