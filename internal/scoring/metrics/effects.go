package metrics

import (
	"math"
	"slices"

	"localsgd/internal/scoring/modelfile"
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

// LargestEffects returns the few weights that move the scores most, the largest first.
func LargestEffects(m *modelfile.Model, deviations []float32) (effects []Effect) {
	const most = 12
	type candidate struct {
		place int
		size  float64
	}
	var top []candidate
	outputs, least := m.Outputs(), 0.0
	for feature, deviation := range deviations {
		for place := feature * outputs; place < (feature+1)*outputs; place++ {
			size := math.Abs(m.Weights[place]) * float64(deviation)
			if !(size > least && size < math.Inf(1)) {
				continue
			}
			at := len(top)
			for at > 0 && top[at-1].size < size {
				at--
			}
			if top = slices.Insert(top, at, candidate{place, size}); len(top) >= most {
				top, least = top[:most], top[most-1].size
			}
		}
	}
	name := m.FeatureNamer()
	for _, c := range top {
		effect := Effect{Feature: name(c.place / outputs), Weight: m.Weights[c.place],
			Standardised: math.Copysign(c.size, m.Weights[c.place])}
		if outputs > 1 {
			effect.Class = m.Labels[c.place%outputs].String()
		}
		effects = append(effects, effect)
	}
	return effects
}
