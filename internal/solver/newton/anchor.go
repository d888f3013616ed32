package newton

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
)

// takeAnchor finds this rank's part of the weights of an [objective.Anchor], and the squared length of all.
func (s *Solver) takeAnchor() {
	if s.Engine.Anchor.Strength == 0 {
		return
	}
	own := pages.Make[float64](s.Layout.Len())
	s.ownPart(own, s.Engine.Anchor.Weights)
	square := s.Layout.Total(1, func(first, end int, sums, _ []float64) { sums[0] += floats.Dot(own[first:end], own[first:end]) })
	s.Anchor, s.anchorSquare = own, square[0]
}

// ridgeAt is the penalty's squares, given the weights' squared distance from their centre.
func (s *Solver) ridgeAt(square float64) float64 {
	centre := s.Engine.Centre()
	return s.Engine.L2 / 2 * (square + centre*(1-centre)*s.anchorSquare)
}

// settleRowless gives the weights that no row has their optimum, which the penalties alone decide.
func (s *Solver) settleRowless() {
	l2 := s.Engine.L2
	s.Layout.EachRowless(func(i int) {
		centre := 0.0
		if s.Anchor != nil {
			centre = s.Engine.Centre() * s.Anchor[i]
		}
		switch {
		case s.Penalty != nil && l2 > 0:
			s.Weights[i] = s.Penalty.At(i).Prox(l2*centre, l2)
		case s.Penalty != nil:
			s.Weights[i] = s.Penalty.At(i).Nearest(0)
		case l2 > 0:
			s.Weights[i] = centre
		}
	})
}
