package schema

import (
	"math"
	"slices"
)

// Scales are the units in which a model was penalised: a feature's values were multiplied by its factor. They play no
// part in scoring. An anchor needs them, since one day's spread of a column says little of the units that were meant.
type Scales struct {
	// Features ascend. The others have the factor 1, unless the list is Partial.
	Features []uint32  `json:"features"`
	Factors  []float64 `json:"factors"`
	Partial  bool      `json:"partial,omitempty"`
}

// Factor is a feature's, if it is known.
func (s *Scales) Factor(feature int) (factor float64, known bool) {
	if place, found := slices.BinarySearch(s.Features, uint32(feature)); found {
		return s.Factors[place], true
	}
	return 1, !s.Partial
}

// Valid reports whether scales that were read from a file can be used.
func (s *Scales) Valid() bool {
	return len(s.Features) == len(s.Factors) && slices.IsSorted(s.Features) &&
		!slices.ContainsFunc(s.Factors, func(factor float64) bool { return !(factor > 0 && factor <= math.MaxFloat64) })
}

// Carry gives [Scales.Factor] for the features of a schema that grew from the scales' own.
func (s *Scales) Carry(own, grown *Schema) func(feature int) (factor float64, known bool) {
	if own.Table == nil { // new features follow the old
		return func(feature int) (float64, bool) {
			factor, known := s.Factor(feature)
			return factor, known && feature < own.Features
		}
	}
	origins := own.Origins(grown)
	return func(feature int) (float64, bool) {
		if origins[feature] < 0 { // a new category or word
			return 1, true
		}
		return s.Factor(origins[feature])
	}
}
