package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/matrix"
)

// anchor is this rank's part of the weights of an [objective.Anchor], and the squared length of all.
type anchor struct {
	weights []float64
	square  float64
}

func (s *Solver) newAnchor() anchor {
	if s.engine.Anchor.Strength == 0 {
		return anchor{}
	}
	model, whole := s.engine.Anchor.Weights, s.scores.Scratch()
	matrix.FromModel(s.scores.Matrix, whole, model)
	square := []float64{floats.Dot(model, model)}
	s.part.share(square)
	return anchor{slices.Clone(ownPart(s.part, whole)), square[0]}
}

// fromCentre is a chunk of the weights, less the centre of the ridge. It may be written to work.
func (s *Solver) fromCentre(first, end int, work []float64) []float64 {
	if s.anchor.weights == nil {
		return s.weights[first:end]
	}
	return floats.AddScaledTo(work, s.weights[first:end], -s.engine.Centre(), s.anchor.weights[first:end])
}

// ridgeAt is the penalty's squares, given the weights' squared distance from their centre.
func (s *Solver) ridgeAt(square float64) float64 {
	centre := s.engine.Centre()
	return s.engine.L2 / 2 * (square + centre*(1-centre)*s.anchor.square)
}

// wholeRidge is the same for the weights of a rank that holds them all.
func (s *Solver) wholeRidge() float64 {
	square := 0.0
	for first := 0; first < len(s.weights); first += matrix.Chunk {
		end := min(first+matrix.Chunk, len(s.weights))
		away := s.fromCentre(first, end, s.part.work[0][:end-first])
		square += floats.Dot(away, away)
	}
	return s.ridgeAt(square)
}
