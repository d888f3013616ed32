package federated

import (
	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// FedAc is FedAc-I (Yuan and Ma, 2020), with the penalty for mu: each worker takes the steps of a
// [step.Acceleration], and after so many of them both of its sequences are averaged, in one message.
// That replaces the protocol's own, so it cannot be shortened or late.
func FedAc(localSteps int64) round.Method { return &fedAc{localSteps: localSteps} }

type fedAc struct {
	localSteps int64
	steppers   []auxiliaryHolder
}

// auxiliaryHolder is a [step.AcceleratedStepper] or a [step.Lockstep].
type auxiliaryHolder interface {
	AddAuxiliary(dst []float64, share float64)
	SetAuxiliary(z []float64)
}

func (m *fedAc) NewStepper(shard *rows.Shard, config step.Config) round.Stepper {
	s := step.NewAccelerated(shard, config, m.localSteps)
	m.steppers = append(m.steppers, s)
	return struct {
		*step.AcceleratedStepper
		round.Unsummed
	}{AcceleratedStepper: s}
}

func (m *fedAc) NewLockstep(shard *rows.Shard, config step.Config, workers int) *step.Lockstep {
	s := step.NewLockstep(shard, config, step.Rule{AcceleratedSteps: m.localSteps}, workers)
	m.steppers = append(m.steppers, s)
	return s
}

func (m *fedAc) Traits() round.Traits { return round.Traits{Unsummed: true, RankVectors: 2} }

func (m *fedAc) Wrap(inner round.Protocol, t *round.Team) round.Protocol {
	both := pages.Make[float64](2*t.Facts.Size + round.FlagCount)
	return &fedAcRounds{Protocol: inner, team: t, steppers: m.steppers, both: both, auxiliary: both[:t.Facts.Size]}
}

type fedAcRounds struct {
	round.Protocol
	team     *round.Team
	steppers []auxiliaryHolder
	// both is the mean of the auxiliary sequences, and then the round's usual message.
	both, auxiliary []float64
}

func (f *fedAcRounds) Average(message []float64) {
	size := len(f.auxiliary)
	f.team.ShareOfMean(message[:size])
	copy(f.both[size:], message)
	clear(f.auxiliary)
	for i, s := range f.steppers {
		s.AddAuxiliary(f.auxiliary, f.team.Weight(i))
	}
	f.team.Comm.Allreduce(f.both, collective.Sum)
	copy(message, f.both[size:])
}

func (f *fedAcRounds) Reset(model []float64) { copy(f.auxiliary, model) }

func (f *fedAcRounds) Place(consensus []float64) float64 {
	squaredNorm := f.Protocol.Place(consensus)
	f.team.Each(func(i int) { f.steppers[i].SetAuxiliary(f.auxiliary) })
	return squaredNorm
}

func (f *fedAcRounds) Messages() []solver.Message {
	return []solver.Message{{Bytes: float64(8 * len(f.both))}}
}

func (f *fedAcRounds) Keep(to *solver.Snapshot) { to.Vectors["auxiliary"] = &f.auxiliary }
