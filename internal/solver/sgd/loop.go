package sgd

import (
	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
	"localsgd/internal/solver/sgd/round"
)

// sgd is one rank's view of a run of Local SGD.
type sgd struct {
	solver.Session
	settings Settings
	problem  Problem
	data     Checkable // the problem, or nil if it has no rows to check
	facts    round.Facts

	team      *round.Team
	protocol  round.Protocol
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
	defer r.Open(r.team.Steps, r.settings.Steps)()
	defer r.protocol.Settle()

	for r.Status == "" {
		// Each worker takes N steps from the consensus.
		finished := r.protocol.Advance(r.planRound())
		r.Clock.Charge(&r.Seconds.Compute)

		// One Allreduce averages their models.
		mean, flags := r.average(finished)
		if flags[round.FlagUnfinished] == 0 {
			beta := r.closeRound(mean, flags)
			plan := r.planEvaluation(mean)

			// The mean, carried on by any momentum or server step, is the next consensus.
			r.consensus.moveTo(mean, beta)
			r.protocol.Update(r.consensus.model)
			squaredNorm := r.protocol.Place(r.consensus.model)
			r.Clock.Charge(&r.Seconds.Sync)
			r.review(plan, squaredNorm)
		}

		if err := r.Answer(flags[round.FlagStop], flags[round.FlagSave], r.snapshot); err != nil {
			return nil, err
		}
	}
	return r.outcome(), nil
}

// planRound plans a round, or returns the one that was paused.
func (r *sgd) planRound() round.Plan {
	s := &r.settings
	if r.length == 0 {
		if s.Schedule == nil {
			r.length = r.control.RoundLength(r.Steps)
		} else {
			r.length = s.Schedule.Next(solver.Progress{
				Rounds: r.Rounds, Steps: r.Steps, Rate: s.Decay.Rate(r.step, r.Steps+1), Consensus: r.consensus.model,
			})
		}
		if s.Steps > 0 {
			r.length = min(r.length, s.Steps-r.Steps)
		}
	}
	end := r.Steps + r.length
	return round.Plan{
		Round: r.Rounds, Last: end == s.Steps || r.Rounds+1 == s.Rounds,
		From: r.Steps, To: end, TailStart: r.averager.tailStart, Step: r.step, Decay: &s.Decay,
	}
}

// average returns the mean of all workers' models, and the sums of the ranks' flags.
func (r *sgd) average(finished bool) (mean, flags []float64) {
	message := r.consensus.message
	mean, flags = message[:r.facts.Size], message[r.facts.Size:]
	flags[round.FlagStop], flags[round.FlagSave] = r.Requests()
	flags[round.FlagUnfinished] = one(!finished)
	flags[round.FlagCompute], flags[round.FlagSync] = float64(r.Seconds.Compute), float64(r.Seconds.Sync)
	r.protocol.Average(message)
	return mean, flags
}

// closeRound counts the round, and returns the momentum to apply after it.
func (r *sgd) closeRound(mean, flags []float64) (beta float64) {
	length := r.length
	r.length, r.lengths = 0, r.lengths.Add(length, 1)
	r.CountRound(length)
	r.Bytes = float64(r.Rounds) * r.roundBytes
	r.averager.count(length, r.Steps, mean)
	return r.control.EndRound(control.Round{
		Number: r.Rounds, Steps: r.Steps, Length: length, Rate: r.rate(), Compute: flags[round.FlagCompute], Sync: flags[round.FlagSync],
	})
}

// rate is the size of the last step.
func (r *sgd) rate() float64 { return r.settings.Decay.Rate(r.step, r.Steps) }
