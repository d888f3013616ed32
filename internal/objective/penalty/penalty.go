// Package penalty holds what an objective may add for each weight beside its ridge, one file a kind.
package penalty

import "math"

// Penalty is a convex function of one weight that is never negative, and is linear between its kinks.
// It may be infinite beyond its outer kinks, which a slope of infinity shows.
type Penalty interface {
	// Nearest is the weight nearest to w at which the penalty is finite. Only such a weight has a Value.
	Nearest(w float64) float64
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

// Gap is one weight's part of a duality gap: by how much w misses the least of Value(w) + l2*w*w/2 - pull*w.
// If the pull is within the [Limits], the penalty may bear all of it. That needs no ridge, and gives an upper bound.
func Gap(p Penalty, l2, w, pull float64, withinLimits bool) float64 {
	if withinLimits {
		least, greatest := Limits(p)
		slope := max(least, min(greatest, pull))
		return p.Value(w) + p.Conjugate(slope) - slope*w + l2/2*w*w
	}
	// The pull is split into a slope of the penalty, and that of the ridge at the best weight.
	best := p.Prox(pull, l2)
	below, above := p.Slopes(best)
	slope := max(below, min(above, pull-l2*best))
	return p.Value(w) - p.Value(best) - slope*(w-best) + l2/2*(w-best)*(w-best)
}

// NearestKink is the kink that a weight meets first. Where there is none it is 0, at which the slopes are then alike.
func NearestKink(kinks []float64, w float64) float64 {
	if len(kinks) == 0 {
		return 0
	}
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
