package sgd

import (
	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
)

// sgd is one rank's view of a run of Local SGD.
type sgd struct {
	solver.Session
	settings Settings
	problem  Problem
	table    Checkable // the problem, or nil if it has no rows to check
	facts    Facts

	team      *team
	protocol  protocol
	consensus *consensus
	averager  *averager
	control   *control.Controller
	evaluator evaluator

	// step is the step size, before decay.
	step float64
	// length is that of the round under way, or 0 between rounds.
	length int64
	// lengths lists the finished rounds.
	lengths solver.List
	// roundBytes is what the mean worker sends in a round.
	roundBytes float64
	capped     bool
	scratch    []float64
	// measured counts the rows that all ranks' checks and evaluations had read at the last tally.
	measured int64
}

// Run trains by Local SGD, on all ranks together. They all get the same error.
func Run(comm collective.Comm, problem Problem, settings Settings) (*solver.Result, error) {
	r, err := newSGD(comm, problem, settings)
	if err != nil {
		return nil, err
	}
	defer r.Open(r.team.steps, r.settings.Steps)()
	defer r.protocol.settle()

	for r.Status == "" {
		// Each worker takes N steps from the consensus.
		finished := r.protocol.advance(r.planRound())
		r.Clock.Charge(&r.Seconds.Compute)

		// One Allreduce averages their models.
		mean, flags := r.average(finished)
		if flags[flagUnfinished] == 0 {
			beta := r.closeRound(flags)
			plan := r.planEvaluation(mean)

			// The mean, carried on by any momentum, is the next consensus.
			r.consensus.moveTo(mean, beta)
			squaredNorm := r.protocol.restart(r.consensus.model)
			r.Clock.Charge(&r.Seconds.Sync)
			r.review(plan, squaredNorm)
		}

		if err := r.Answer(flags[flagStop], flags[flagSave], r.snapshot); err != nil {
			return nil, err
		}
	}
	return r.outcome(), nil
}
