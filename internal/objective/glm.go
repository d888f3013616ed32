package objective

import (
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss/deviance"
	"localsgd/kernels"
)

// tweedie is the row of the table for a loss with a log link. Its slope and curvature have no bound.
func tweedie(name string, power func(Parameters) float64) definition {
	return definition{
		name: name, task: schema.Regression, kernel: func(p Parameters) kernels.Loss { return kernels.Tweedie(power(p)) }, logOdds: false,
		maxSquaredSlope: always(math.Inf(1)), maxThird: math.Inf(1), bestIntercept: logMean, derivatives: tweedieBatch, power: power,
	}
}

// fractions stands in for the logistic loss's row where the labels are not two classes. That
// keeps the routine for classes, which takes only -1 and +1, as fast as it is.
var fractions = definition{
	name: Logistic, task: schema.Regression, kernel: always(kernels.Binomial()), logOdds: false,
	maxSquaredSlope: always(1.0), maxThird: logisticThird, bestIntercept: logitMean, derivatives: binomialBatch, power: nil,
}

// ResponseOf is how a loss treats labels that are quantities.
func ResponseOf(name string, p Parameters) schema.Response {
	i := slices.Index(LossNames(), name)
	switch {
	case name == Logistic:
		return schema.Response{Link: schema.LogitLink, Range: schema.Fraction}
	case i < 0 || losses[i].power == nil:
		return schema.Response{}
	case losses[i].power(p) == 2:
		return schema.Response{Link: schema.LogLink, Range: schema.Positive}
	}
	return schema.Response{Link: schema.LogLink, Range: schema.NonNegative}
}

func logMean(means []float64, smoothing float64) {
	if means[0] == 0 { // any other mean may be far below the smoothing, in the labels' units
		means[0] = smoothing
	}
	means[0] = math.Log(means[0])
}

func logitMean(means []float64, smoothing float64) {
	means[0] = math.Log((means[0] + smoothing/2) / (1 - means[0] + smoothing/2))
}

func tweedieBatch(loss *Loss, b *batch) (sum float64) {
	for i, weight := range b.weight {
		value, slope, curvature := deviance.Tweedie(loss.Power, b.scores[i], b.label[i])
		sum, b.slope[i], b.curvature[i] = sum+weight*value, weight*slope, weight*curvature
	}
	return sum
}

func binomialBatch(_ *Loss, b *batch) (sum float64) {
	for i, weight := range b.weight {
		value, slope, curvature := deviance.Binomial(b.scores[i], b.label[i])
		sum, b.slope[i], b.curvature[i] = sum+weight*value, weight*slope, weight*curvature
	}
	return sum
}

// HasOffsets reports whether the rows add offsets to their scores.
func (s *Spec) HasOffsets() bool { return s.Shards[0].Offsets != nil }

// AllowForOffsets corrects the intercept that [Loss.BestIntercept] gave. Under a log link the
// result is the best one, which matters because Newton's method comes down an exponential by
// only 1 a step. Otherwise it is a start. All ranks call it together.
func (s *Spec) AllowForOffsets(intercepts []float64) {
	if !s.HasOffsets() {
		return
	}
	sums := make([]float64, 2)
	for _, rows := range s.Shards {
		for i, offset := range rows.Offsets {
			above, below := offset, 1.0
			if s.Loss.Link == schema.LogLink {
				above, below = rows.Label(i)*math.Exp((1-s.Loss.Power)*offset), math.Exp((2-s.Loss.Power)*offset)
			}
			sums[0], sums[1] = sums[0]+rows.Weight(i)*above, sums[1]+rows.Weight(i)*below
		}
	}
	s.Comm.Allreduce(sums, collective.Sum)
	if s.Loss.Link != schema.LogLink {
		intercepts[0] -= sums[0] / sums[1]
	} else if sums[0] > 0 {
		intercepts[0] = math.Log(sums[0] / sums[1])
	}
}
