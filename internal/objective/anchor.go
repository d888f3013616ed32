package objective

import "localsgd/internal/sys/scatter"

// Anchor adds Strength/2 times the squared distance of the weights from those of a model.
//
// [Spec.L2] includes the Strength. The two squares are then one, about a centre between 0 and
// the model, so that what solves a ridge, and proves its gap, does the same for this.
type Anchor struct {
	Strength float64
	// Weights are this rank's part of the model's. Only Newton rounds read them.
	Weights scatter.Table
}

// Centre returns the share of the anchor's weights about which the ridge is centred.
func (s *Spec) Centre() float64 {
	if s.Anchor.Strength == 0 {
		return 0
	}
	return s.Anchor.Strength / s.L2
}
