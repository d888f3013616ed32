package penalty

import (
	"cmp"
	"math"
	"slices"
)

// Bound holds the weight of a feature from Low to High. Either may be infinite.
type Bound struct {
	Feature   uint32
	Low, High float64
}

// Find returns the place of a feature among bounds that are in the order of their features.
func Find(bounds []Bound, feature uint32) (place int, found bool) {
	return slices.BinarySearchFunc(bounds, feature, func(b Bound, feature uint32) int { return cmp.Compare(b.Feature, feature) })
}

// Nearest is the weight within the bound that is nearest to w.
func (b Bound) Nearest(w float64) float64 { return max(b.Low, min(b.High, w)) }

// IsCone reports whether every positive multiple of a weight within the bound is so too.
func (b Bound) IsCone() bool { return b.Low == 2*b.Low && b.High == 2*b.High }

// bounded is another penalty within a bound, and infinite beyond it.
type bounded struct {
	Penalty
	bound Bound
	kinks []float64
}

func newBounded(inner Penalty, bound Bound) Penalty {
	kinks := slices.Concat([]float64{bound.Low}, inner.Kinks(), []float64{bound.High})
	kinks = slices.DeleteFunc(kinks, func(kink float64) bool { return math.IsInf(kink, 0) || kink != bound.Nearest(kink) })
	if len(kinks) == 0 {
		return inner
	}
	return &bounded{inner, bound, slices.Compact(kinks)}
}

func (b *bounded) Prox(pull, curvature float64) float64 {
	return b.bound.Nearest(b.Penalty.Prox(pull, curvature))
}

// Conjugate is reached at a kink, since the penalty is linear elsewhere.
func (b *bounded) Conjugate(slope float64) float64 {
	most := math.Inf(-1)
	for _, kink := range b.kinks {
		most = max(most, slope*kink-b.Value(kink))
	}
	return most
}

func (b *bounded) Slopes(w float64) (below, above float64) {
	below, above = b.Penalty.Slopes(w)
	if w <= b.bound.Low && !math.IsInf(b.bound.Low, 0) {
		below = math.Inf(-1)
	}
	if w >= b.bound.High && !math.IsInf(b.bound.High, 0) {
		above = math.Inf(1)
	}
	return below, above
}

func (b *bounded) Kinks() []float64 { return b.kinks }

func (b *bounded) Nearest(w float64) float64 { return b.bound.Nearest(w) }
