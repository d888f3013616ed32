package dense

import "math"

// Rounding is the share of a function's value below which a change of it cannot be seen.
const Rounding = 1e-15

// Backtrack is Armijo's line search on a convex function that is never negative. At length 0 the
// function has a value, and falls at a rate. at returns its value and its slope at another length; the
// slope may be NaN if it is not known. If a length is found, it is that of the last call of at.
func Backtrack(value, rate float64, at func(length float64) (value, slope float64)) (length float64, found bool) {
	const mostTrials, sufficient = 30, 0.1
	length = min(1, 4*value/rate) // the function cannot fall below 0
	for trials := range mostTrials {
		trial, slope := at(length)
		decrease := value - trial
		// Where rounding hides the decrease the slope still shows it, as the function is convex.
		hidden := length*rate < 100*Rounding*value
		if decrease >= sufficient*length*rate || slope <= 0 && !math.IsNaN(decrease) || hidden && slope < rate/2 {
			return length, true
		}
		// A step that carries a row across its margin meets a corner, which lies where the two tangents meet.
		if corner := (length*slope + decrease) / (length * (slope + rate)); trials == 0 && corner > 0 && corner < 0.9 {
			length *= corner
			continue
		}
		parabola := length * rate / (2 * (length*rate - decrease))
		if !(parabola > 0.1) {
			parabola = 0.1
		}
		length *= min(0.5, parabola)
	}
	return 0, false
}
