package sgd

import (
	"slices"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/step"
)

// mostGroups bounds the threads that a rank's workers in lockstep can use. The groups do not depend on the threads, so neither do the bits.
const mostGroups = 32

// lockstepGroup is some workers on shared rows. No round of theirs is paused, so they have no state to save.
type lockstepGroup struct {
	*step.Lockstep
	round.Unsummed
	fill func(worker int, visits []step.Visit)
	done int64
	// measured says whether the round under way ends in an evaluation.
	measured func() bool
}

func (g *lockstepGroup) Advance(done int64, rates []float64) {
	g.done = done
	g.Round(rates, g.fill, g.measured())
}

func (*lockstepGroup) State() []float64  { return nil }
func (*lockstepGroup) Restore([]float64) {}

// needsOnlyTheMean reports whether nothing reads a single worker's model or its sum, and each round is one call of Advance.
func (r *sgd) needsOnlyTheMean() bool {
	s := &r.settings
	list, fixed := s.Schedule.(solver.List)
	return fixed && !slices.ContainsFunc(list, func(rounds solver.Stretch) bool { return rounds.Steps > round.ChunkSteps(1) }) &&
		s.Average == Last && s.Steps+s.Rounds > 0 && s.Plain(r.facts.Workers)
}

// newTeam puts the workers in lockstep where it can. Whether rounds may be paused does not depend on
// the ranks, so a run can resume where each has too few workers for that.
func (r *sgd) newTeam() *round.Team {
	p, isData := r.problem.(*DataProblem)
	whole := isData && p.suitsLockstep() && r.needsOnlyTheMean()
	var t *round.Team
	if whole && p.ownSharers() >= step.Lanes {
		t = round.NewTeam(r.Comm, r.facts, p.groups(r.evaluatesRound), r.settings.Threads, r.Monitor)
		t.Members = p.ownSharers()
	} else {
		t = round.NewTeam(r.Comm, r.facts, r.problem.Workers(), r.settings.Threads, r.Monitor)
	}
	t.WholeRounds = whole
	return t
}

func (p *DataProblem) suitsLockstep() bool {
	_, hasRule := p.LocalMethod.(round.Lockstepper)
	_, hasLanes := p.Loss.Function.(step.LaneLoss)
	return p.Shared != nil && p.data.Layout.Sparse && hasLanes && p.Batch == 1 && !p.FullBatch && !p.Steered &&
		(hasRule || p.LocalMethod == nil)
}

// groups makes this rank's workers, in place of [DataProblem.Workers].
func (p *DataProblem) groups(measured func() bool) (groups []round.Worker) {
	own := p.ownSharers()
	count := min(mostGroups, own/step.Lanes)
	for i := range count {
		first, end := cluster.Share(own, i, count)
		g := &lockstepGroup{measured: measured}
		g.fill = func(worker int, visits []step.Visit) {
			p.shared.fill(visits, uint64(p.facts.FirstWorker+first+worker), uint64(g.done))
		}
		if method, hasRule := p.LocalMethod.(round.Lockstepper); hasRule {
			g.Lockstep = method.NewLockstep(p.Shared, p.stepConfig(1), end-first)
		} else {
			g.Lockstep = step.NewLockstep(p.Shared, p.stepConfig(1), step.Rule{}, end-first)
		}
		groups = append(groups, g)
	}
	return groups
}
