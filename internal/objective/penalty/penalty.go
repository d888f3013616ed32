// Package penalty holds what an objective may add for each weight beside its ridge, one file a kind.
package penalty

import "math"

// Penalty is a convex function of one weight that is never negative, and is linear between its kinks.
type Penalty interface {
	Value(w float64) float64
	// Prox is the proximal step: the w that minimises curvature*w*w/2 - pull*w + Value(w).
	Prox(pull, curvature float64) float64
	// Conjugate is the most that slope*w - Value(w) can be, for a slope within the [Limits].
	Conjugate(slope float64) float64
	// Slopes are the derivatives just below and just above a weight.
	Slopes(w float64) (below, above float64)
	// Kinks lists the weights at which those differ, in rising order.
	Kinks() []float64
}

// Limits are the least and the greatest slope of a penalty. Beyond them its conjugate is infinite.
func Limits(p Penalty) (least, greatest float64) {
	least, _ = p.Slopes(math.Inf(-1))
	_, greatest = p.Slopes(math.Inf(1))
	return least, greatest
}

// Sum is the penalty of some weights.
func Sum(p Penalty, weights []float64) (sum float64) {
	for _, w := range weights {
		sum += p.Value(w)
	}
	return sum
}

// NearestKink is the kink that a weight meets first.
func NearestKink(kinks []float64, w float64) float64 {
	nearest := kinks[0]
	for _, kink := range kinks[1:] {
		if math.Abs(kink-w) < math.Abs(nearest-w) {
			nearest = kink
		}
	}
	return nearest
}

// Strengths are the settings that name a penalty.
type Strengths struct{ L1 float64 }

// kinds each return nil unless the strengths name them.
var kinds = []func(Strengths) Penalty{newLasso}

// New returns the penalty that some strengths name, or nil if they leave the objective smooth.
func New(s Strengths) Penalty {
	for _, kind := range kinds {
		if p := kind(s); p != nil {
			return p
		}
	}
	return nil
}
