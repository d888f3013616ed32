package loss

// SquaredHinge is max(0, 1-yz)^2, for labels -1 and +1.
const SquaredHinge = "squared-hinge"

type squaredHinge struct{}

func newSquaredHinge(Options) Loss {
	return Loss{Function: scalar{squaredHinge{}}, Bounds: Bounds{unbounded, 2, unbounded}, BestIntercept: meanLabel}
}

func (squaredHinge) Value(z, y float64) float64 { return max(0, 1-y*z) * max(0, 1-y*z) }
func (squaredHinge) Slope(z, y float64) float64 { return -2 * y * max(0, 1-y*z) }

func (squaredHinge) Curvature(z, y float64) float64 {
	if y*z < 1 {
		return 2
	}
	return 0
}
