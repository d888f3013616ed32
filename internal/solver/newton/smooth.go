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

func (s smooth) search() {
	finishes := false
	s.searchOver(s.moves, func(decrease float64) bool {
		finishes = s.refiner != nil && s.refiner.Finishes(decrease, s.target()*s.current.Objective)
		return !finishes
	})
	if finishes {
		decrease := s.lastDecrease
		s.searchOver([]*move{s.lastMove()}, isLast)
		s.lastDecrease += decrease
	}
	s.refiner = nil
}

func isLast(float64) bool { return true }

// searchOver minimises the smooth terms over some moves and the intercepts, by damped Newton
// steps on the kept scores. It leaves what it took in the first move. The last search of a round makes the intercepts optimal.
func (s *Solver) searchOver(moves []*move, last func(decrease float64) bool) {
	space, m := s.newSubspace(moves), len(moves)
	at := space.expand(slices.Concat(make([]float64, m), s.Intercepts))
	if m > 0 && math.IsNaN(at.value) {
		moves[0].discard()
		return
	}
	first := at
	if m > 0 {
		space.correct(at)
		at = descend(space, at, tuning.SearchSteps, func(value float64) float64 { return tuning.SearchGain * (first.value - value) })
	}
	if last(first.value-at.value) && s.Engine.Intercept {
		space.interceptsOnly = true
		at = descend(space, at, tuning.InterceptSteps, func(value float64) float64 { return tuning.InterceptGain * value })
		space.lastStep = true
		if step, decrease := space.newtonStep(at); decrease <= tuning.InterceptGain*at.value {
			floats.Add(at.point, step)
		}
	}
	copy(s.Intercepts, at.point[m:])
	s.interceptCurvatures = s.interceptCurvatures[:0]
	for k := range s.Intercepts {
		s.interceptCurvatures = append(s.interceptCurvatures, dense.Finite(space.interceptCurvature(at, k)))
	}
	if m > 0 {
		moves[0].noise = space.noiseOf(at.point[:m], first)
		space.take(at.point[:m])
		if moves[0].noise == 1 { // its scores say nothing of it
			moves[0].discard()
		}
	}
	s.lastDecrease, s.drifted = dense.Finite(first.value-at.value), s.drifted || m > 0
}
