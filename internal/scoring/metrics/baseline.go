package metrics

import "math"

// baseline is the least mean loss of a model that has intercepts alone.
func (m *measurement) baseline() float64 {
	loss := m.Judge.Loss
	if loss.Outputs() > 1 {
		entropy := 0.0
		for _, weight := range m.sum(m.classes, func(r *row, sums []float64) { sums[int(r.target)] += r.weight }) {
			if weight > 0 {
				entropy -= weight / m.weight * math.Log(weight/m.weight)
			}
		}
		return max(0, entropy)
	}
	start := []float64{m.mean(func(r *row) float64 { return r.target })}
	loss.BestIntercept(start, 0)
	if known(start[0]) == nil {
		return 0 // all labels lie at one end of their range, where the loss tends to 0
	}
	return m.leastLoss(start[0] - m.mean(func(r *row) float64 { return r.offset }))
}

// leastLoss minimises over one intercept by Newton's method. Its steps grow by at most
// doubling until they have passed the optimum, and then stay within what brackets it.
// Most losses start at their optimum; Huber's, those with a kink, and any with offsets, do not.
func (m *measurement) leastLoss(intercept float64) (least float64) {
	const mostSteps, negligible = 200, 1e-13
	low, high, reach := math.Inf(-1), math.Inf(1), max(1, math.Abs(intercept))
	score := make([]float64, 1)
	least = math.Inf(1)
	for range mostSteps {
		sums := m.sum(3, func(r *row, sums []float64) {
			score[0] = intercept + r.offset
			sums[0] += r.weight * m.Judge.Loss.Value(score, r.target)
			sums[1] += r.weight * m.Judge.Loss.Slope(score[0], r.target)
			sums[2] += r.weight * m.Judge.Loss.Curvature(score[0], r.target)
		})
		value, slope, step := sums[0], sums[1], -sums[1]/sums[2]
		least = min(least, value/m.weight)
		if slope > 0 {
			high = intercept
		} else {
			low = intercept
		}
		if !(math.Abs(slope)*min(math.Abs(step), high-low) > negligible*value) {
			break
		}
		intercept, reach = intercept+max(-reach, min(reach, step)), 2*reach
		if intercept <= low || intercept >= high {
			intercept = (low + high) / 2
		}
		if intercept <= low || intercept >= high {
			break
		}
	}
	return least
}
