package loss

import "math"

// Huber is (z-y)^2/2 within HuberDelta of the label, and linear beyond.
const (
	Huber      = "huber"
	HuberDelta = "huber-delta"
)

type huber struct{ delta float64 }

func newHuber(o Options) Loss {
	// The mean is the best intercept only if no label lies in the linear part. It serves as a start.
	return Loss{Function: scalar{huber{o.Parameter}}, Bounds: Bounds{o.Parameter * o.Parameter, 1, unbounded}, BestIntercept: meanLabel}
}

func (h huber) Slope(z, y float64) float64 { return max(-h.delta, min(h.delta, z-y)) }

func (h huber) Value(z, y float64) float64 {
	slope := h.Slope(z, y)
	return slope * (z - y - slope/2)
}

func (h huber) Curvature(z, y float64) float64 {
	if math.Abs(z-y) <= h.delta {
		return 1
	}
	return 0
}

// Derivatives gives the linear part a little curvature, since Newton's step is undefined
// when few rows lie in the quadratic part: a share of the least that a parabola above
// the loss has. That changes only the way to the optimum.
func (h huber) Derivatives(b *Batch) (sum float64) {
	const share = 0.01
	for i, weight := range b.Weight {
		z, y := b.Scores[i], b.Label[i]
		sum, b.Slope[i], b.Curvature[i] = sum+weight*h.Value(z, y), weight*h.Slope(z, y), weight*h.Curvature(z, y)
		if !b.Exact && b.Curvature[i] == 0 && b.Slope[i] != 0 {
			b.Curvature[i] = share * b.Slope[i] / (z - y)
		}
	}
	return sum
}
