package loss

// Squared is (z-y)^2/2.
const Squared = "squared"

type squared struct{}

func newSquared(Options) Loss {
	return Loss{Function: scalar{squared{}}, Bounds: Bounds{unbounded, 1, 0}, BestIntercept: meanLabel}
}

func (squared) Value(z, y float64) float64     { return (z - y) * (z - y) / 2 }
func (squared) Slope(z, y float64) float64     { return z - y }
func (squared) Curvature(_, _ float64) float64 { return 1 }

func (squared) Derivatives(b *Batch) (sum float64) {
	copy(b.Curvature, b.Weight)
	for i, weight := range b.Weight {
		residual := b.Scores[i] - b.Label[i]
		b.Slope[i] = weight * residual
		sum += weight * residual * residual
	}
	return sum / 2
}
