package newton

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// smooth is the [form] of an objective whose only penalty, if any, is a ridge.
type smooth struct{ *Solver }

// prove uses |G|^2/(2 l2), the gap at the dual point that the rows' slopes form.
func (s smooth) prove(gradient []float64, sums objective.GradientSums) {
	s.current.Excess = math.Inf(1)
	if s.Engine.L2 > 0 {
		reach, gain := s.interceptResidue(sums.Intercepts)
		s.current.Excess = gain + (s.GradNorm+reach)*(s.GradNorm+reach)/(2*s.Engine.L2)
	}
	s.current.separated = s.Engine.Loss.LogOdds && sums.Doubtful == 0 && !s.Engine.HasOffsets()
	if s.FitsHessian() {
		s.ExactGradient = append(s.ExactGradient[:0], gradient...)
	}
	s.Layout.ToFloat32(spread.Own(s.Layout, s.Gradient), gradient, dense.InverseOrZero(s.GradNorm))
}

func (s smooth) verify() {
	loss, beyondTangent := s.refresh()
	s.current.Objective = loss + s.current.penalty
	s.current.Excess += max(0, beyondTangent)
}

func (smooth) mostMoves() int { return tuning.MostMoves }

// search may end with one more, along a refiner's move.
func (s smooth) search() {
	refiner := s.refiner
	found := s.searchOver(s.moves)
	if s.refiner = nil; found == nil {
		return
	}
	if s.lastDecrease = 0; refiner != nil && refiner.Finishes(found.decrease(), s.target()*s.current.Objective) {
		found.take()
		found = s.searchOver([]*move{s.lastMove(refiner)})
	}
	found.finish()
}

// best is the lowest point that a search has found. It is nil if the new move cannot be used.
type best struct {
	space     *subspace
	first, at iterate
}

// searchOver minimises the smooth terms over some moves and the intercepts, by damped Newton steps on the kept scores.
func (s *Solver) searchOver(moves []*move) *best {
	space, m := s.newSubspace(moves), len(moves)
	at := space.expand(slices.Concat(make([]float64, m), s.Intercepts))
	if m > 0 && math.IsNaN(at.value) {
		moves[0].discard()
		return nil
	}
	first := at
	if m > 0 {
		space.correct(at)
		at = descend(space, at, tuning.SearchSteps, func(value float64) float64 { return tuning.SearchGain * (first.value - value) })
	}
	return &best{space, first, at}
}

func (b *best) decrease() float64 { return dense.Finite(b.first.value - b.at.value) }

// finish makes the intercepts optimal, as the proof needs them, and takes the result.
func (b *best) finish() {
	if b == nil {
		return
	}
	if space := b.space; space.Engine.Intercept {
		space.interceptsOnly = true
		b.at = descend(space, b.at, tuning.InterceptSteps, func(value float64) float64 { return tuning.InterceptGain * value })
		space.lastStep = true
		if step, decrease := space.newtonStep(b.at); decrease <= tuning.InterceptGain*b.at.value {
			floats.Add(b.at.point, step)
		}
	}
	b.take()
}

// take moves the model there, and leaves what it took in the first move.
func (b *best) take() {
	s, m := b.space, len(b.space.moves)
	copy(s.Intercepts, b.at.point[m:])
	s.interceptCurvatures = s.interceptCurvatures[:0]
	for k := range s.Intercepts {
		s.interceptCurvatures = append(s.interceptCurvatures, dense.Finite(s.interceptCurvature(b.at, k)))
	}
	if m > 0 {
		taken := s.moves[0]
		taken.noise = s.noiseOf(b.at.point[:m], b.first)
		s.take(b.at.point[:m])
		if taken.noise == 1 { // its scores say nothing of it
			taken.discard()
		}
	}
	s.lastDecrease, s.drifted = s.lastDecrease+b.decrease(), s.drifted || m > 0
}
