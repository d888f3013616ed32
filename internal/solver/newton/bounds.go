package newton

import (
	"slices"

	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver/newton/spread"
)

// placeBounds finds the bounded weights in this rank's part of a vector, and in a whole one. All ranks call it together.
func (s *Solver) placeBounds() {
	bounds := s.Engine.Bounds
	if len(bounds) == 0 {
		return
	}
	needed := s.Layout.Needed()
	numbers, own := make([]float64, len(needed.Features)), make([]float64, s.Layout.Len())
	for i, feature := range needed.Features {
		if place, found := penalty.Find(bounds, feature); found {
			numbers[i] = float64(1 + place)
		}
	}
	spread.Import(needed, own, numbers)
	asPlaces := func(numbers []float64) []int32 {
		which := make([]int32, len(numbers))
		for i, number := range numbers {
			which[i] = int32(number)
		}
		return which
	}
	s.OwnBounds, s.WholeBounds = asPlaces(own), asPlaces(s.Layout.Whole(own))
}

// setPenalty follows the engine's strengths.
func (s *Solver) setPenalty() {
	s.Penalty = penalty.NewSet(penalty.Strengths{L1: s.Engine.L1}, s.Engine.Bounds, s.OwnBounds)
}

// excludingZero lists the features whose bounds give them a weight, whether or not a row has them.
func excludingZero(bounds []penalty.Bound) (features []uint32) {
	for _, bound := range bounds {
		if bound.Nearest(0) != 0 {
			features = append(features, bound.Feature)
		}
	}
	return features
}

// mayGrowForEver reports whether the bounds allow every multiple of a model.
func (s *Solver) mayGrowForEver() bool {
	return !slices.ContainsFunc(s.Engine.Bounds, func(b penalty.Bound) bool { return !b.IsCone() })
}
