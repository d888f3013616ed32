package metrics

import (
	"cmp"
	"math"
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/scatter"
)

// Effect is one of a model's weights.
type Effect struct {
	Feature string `json:"feature"`
	// Class is set if the model has a score for each.
	Class  string  `json:"class,omitempty"`
	Weight float64 `json:"weight"`
	// Standardised is the weight times the feature's standard deviation, which is the
	// same in any units.
	Standardised float64 `json:"standardised"`
}

// mostEffects is the number that a summary lists.
const mostEffects = 12

// LargeWeight is an effect that has yet to be named. Size is the magnitude of the standardised weight.
type LargeWeight struct {
	Feature, Output int
	Weight, Size    float64
}

func largestFirst(a, b LargeWeight) int {
	return cmp.Or(cmp.Compare(b.Size, a.Size), a.Feature-b.Feature, a.Output-b.Output)
}

// LargestWeights finds the few of some features' weights that move the scores most, given the same features' deviations.
// It leaves out those of a column with a curve, which mean nothing one by one.
func LargestWeights(s *schema.Schema, weights scatter.Table, deviations []float64) (top []LargeWeight) {
	least, curves := math.SmallestNonzeroFloat64, s.Table.CurveFeatures()
	for i, feature := range weights.Features {
		for output, weight := range weights.At(i) {
			size := math.Abs(weight) * deviations[i]
			if !(size >= least && size < math.Inf(1)) || curves[int(feature)] != nil {
				continue
			}
			large := LargeWeight{int(feature), output, weight, size}
			at, _ := slices.BinarySearchFunc(top, large, largestFirst)
			if top = slices.Insert(top, at, large); len(top) >= mostEffects {
				top, least = top[:mostEffects], top[mostEffects-1].Size
			}
		}
	}
	return top
}

// Effects names the largest of some weights, the largest first.
func Effects(s *schema.Schema, weights []LargeWeight) (effects []Effect) {
	slices.SortFunc(weights, largestFirst)
	name := s.FeatureNamer()
	for _, w := range weights[:min(mostEffects, len(weights))] {
		effect := Effect{Feature: name(w.Feature), Weight: w.Weight, Standardised: math.Copysign(w.Size, w.Weight)}
		if s.Outputs() > 1 {
			effect.Class = s.Labels[w.Output].String()
		}
		effects = append(effects, effect)
	}
	return effects
}
