package smoothing

import (
	"math"
	"slices"

	"localsgd/internal/objective/loss"
)

// roundedQuantile is the quantile loss with its kink blurred by a logistic kernel. Its mean curvature is then an
// estimate of the residuals' density at the quantile, which is the curvature that the loss itself has on average.
type roundedQuantile struct {
	loss.Function
	quantile, width float64
}

func (r roundedQuantile) Value(scores []float64, label float64) float64 {
	return r.Function.Value(scores, label) + r.width*math.Log1p(math.Exp(-math.Abs(scores[0]-label)/r.width))
}

func (r roundedQuantile) Slope(score, label float64) float64 {
	return 1/(1+math.Exp((label-score)/r.width)) - r.quantile
}

func (r roundedQuantile) Curvature(score, label float64) float64 {
	tail := math.Exp(-math.Abs(score-label) / r.width)
	return tail / (1 + tail) / (1 + tail) / r.width
}

// roundKink suits the kernel to the residuals. As for any estimate of a density, it reaches a share of the rows that falls
// with their fifth root, here of those on the quantile's thinner side. The rows that the fit has pulled in come on top.
func (s *search) roundKink() {
	if s.Loss.Kink == nil {
		return
	}
	var sizes []float64
	for i := range s.Rows {
		if size := math.Abs(s.scores[i] - s.Rows[i].Label); size > 0 {
			sizes = append(sizes, size)
		}
	}
	slices.Sort(sizes)
	rounded, ok := s.Loss.Function.(roundedQuantile)
	if !ok {
		rounded = roundedQuantile{s.Loss.Function, s.Loss.Quantile, 1}
	}
	if n := float64(len(sizes)); n > 0 {
		reached := s.allFreedom() + math.Pow(n, 0.8)*min(rounded.quantile, 1-rounded.quantile)
		// Labels that tie leave residuals that only rounding keeps from 0.
		const leastShare = 1e-3
		rounded.width = max(sizes[int(min(reached, n/2))], leastShare*sizes[len(sizes)*9/10])
	}
	s.Loss.Function = rounded
}
