package dense

import "math"

// InverseOrZero is 1/x for a positive x whose inverse a float64 holds, and otherwise 0.
func InverseOrZero(x float64) float64 {
	if x < 1e-300 {
		return 0
	}
	return 1 / x
}

// Finite makes a number that should not be negative fit for JSON.
func Finite(x float64) float64 {
	if !(x > 0) {
		return 0
	}
	return min(x, math.MaxFloat64)
}
