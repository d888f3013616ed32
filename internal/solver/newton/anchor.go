package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver/newton/spread"
	"localsgd/kernels/matrix"
)

// anchor is this rank's part of the weights of an [objective.Anchor], and the squared length of all.
type anchor struct {
	weights []float64
	square  float64
}

func (s *Solver) newAnchor() anchor {
	if s.Engine.Anchor.Strength == 0 {
		return anchor{}
	}
	model, whole := s.Engine.Anchor.Weights, s.Scores.Scratch()
	matrix.FromModel(s.Scores.Matrix, whole, model)
	square := []float64{floats.Dot(model, model)}
	s.Layout.Share(square)
	return anchor{slices.Clone(spread.Own(s.Layout, whole)), square[0]}
}

// fromCentre is a chunk of the weights, less the centre of the ridge. It may be written to work.
func (s *Solver) fromCentre(first, end int, work []float64) []float64 {
	if s.anchor.weights == nil {
		return s.Weights[first:end]
	}
	return floats.AddScaledTo(work, s.Weights[first:end], -s.Engine.Centre(), s.anchor.weights[first:end])
}

// ridgeAt is the penalty's squares, given the weights' squared distance from their centre.
func (s *Solver) ridgeAt(square float64) float64 {
	centre := s.Engine.Centre()
	return s.Engine.L2 / 2 * (square + centre*(1-centre)*s.anchor.square)
}
