package federated

import (
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// Minibatch is mini-batch SGD at the rounds of Local SGD (Dekel et al., 2012; Woodworth et al., 2020):
// all of a round's gradients are taken at the consensus, and their mean makes one step.
func Minibatch() round.Method { return minibatch{} }

type minibatch struct{}

func (minibatch) NewStepper(shard *rows.Shard, config step.Config) round.Stepper {
	return struct {
		*step.DeferredStepper
		round.Unsummed
	}{DeferredStepper: step.NewDeferred(shard, config)}
}

func (minibatch) NewLockstep(shard *rows.Shard, config step.Config, workers int) *step.Lockstep {
	return step.NewLockstep(shard, config, step.Rule{Deferred: true}, workers)
}

func (minibatch) Traits() round.Traits { return round.Traits{Unsummed: true} }

// Wrap adds nothing: the mean of the workers' steps is the step along the mean gradient.
func (minibatch) Wrap(inner round.Protocol, _ *round.Team) round.Protocol { return inner }

// AcceleratedMinibatch is accelerated SGD (Ghadimi and Lan, 2012) on the gradients of [Minibatch], in the
// form that Yuan and Ma (2020) compare with: the [step.Acceleration] for one local step, with the penalty for mu.
func AcceleratedMinibatch() round.Method { return acceleratedMinibatch{} }

type acceleratedMinibatch struct{ minibatch }

func (acceleratedMinibatch) Traits() round.Traits {
	return round.Traits{Unsummed: true, RankVectors: 2}
}

func (acceleratedMinibatch) Wrap(inner round.Protocol, t *round.Team) round.Protocol {
	return &acceleratedRounds{Protocol: inner, mu: t.Facts.L2, y: t.NewVector(), z: t.NewVector()}
}

// acceleratedRounds start the workers at y. Their mean is then x = y - eta g, from which g follows.
type acceleratedRounds struct {
	round.Protocol
	mu, eta float64
	y, z    []float64
}

func (a *acceleratedRounds) Advance(p round.Plan) bool {
	a.eta = p.Step
	return a.Protocol.Advance(p)
}

func (a *acceleratedRounds) Update(x []float64) {
	a.Protocol.Update(x)
	c := step.Accelerate(a.eta, a.mu, 1)
	for i, y := range a.y {
		a.z[i] += c.Pull*(y-a.z[i]) - c.Gamma/a.eta*(y-x[i])
		a.y[i] = x[i] + c.Mix*(a.z[i]-x[i])
	}
}

func (a *acceleratedRounds) Reset(model []float64) {
	a.Protocol.Reset(model)
	copy(a.y, model)
	copy(a.z, model)
}

func (a *acceleratedRounds) Place([]float64) float64 { return a.Protocol.Place(a.y) }

func (a *acceleratedRounds) Keep(to *solver.Snapshot) {
	a.Protocol.Keep(to)
	to.Vectors["gradient-point"], to.Vectors["auxiliary"] = &a.y, &a.z
}
