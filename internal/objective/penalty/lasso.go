package penalty

import "math"

// lasso is its strength times a weight's absolute value.
type lasso float64

func newLasso(s Strengths) Penalty {
	if s.L1 > 0 {
		return lasso(s.L1)
	}
	return nil
}

func (l lasso) Value(w float64) float64 { return float64(l) * math.Abs(w) }

// Prox is soft thresholding.
func (l lasso) Prox(pull, curvature float64) float64 {
	if math.Abs(pull) <= float64(l) {
		return 0
	}
	return (pull - math.Copysign(float64(l), pull)) / curvature
}

func (lasso) Conjugate(float64) float64 { return 0 }

func (l lasso) Slopes(w float64) (below, above float64) {
	if w == 0 {
		return -float64(l), float64(l)
	}
	slope := math.Copysign(float64(l), w)
	return slope, slope
}

var atZero = []float64{0}

func (lasso) Kinks() []float64 { return atZero }

func (lasso) Nearest(w float64) float64 { return w }
