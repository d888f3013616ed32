package loss

import (
	"math"

	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss/deviance"
	"localsgd/kernels/simd"
)

// Logistic is log(1+exp(-yz)), for labels -1 and +1. For labels that are fractions it is half the binomial deviance.
const Logistic = "logistic"

var logisticBounds = Bounds{1, 0.25, 1 / (6 * math.Sqrt(3))}

func newLogistic(o Options) Loss {
	if o.Link == schema.LogitLink {
		return Loss{
			Function: scalar{glm(deviance.Binomial)}, Response: schema.Response{Link: schema.LogitLink, Range: schema.Fraction},
			Bounds: logisticBounds, BestIntercept: logitMean,
		}
	}
	return Loss{Function: scalar{logistic{}}, LogOdds: true, Bounds: logisticBounds, BestIntercept: logOdds}
}

type logistic struct{}

func (logistic) Value(z, y float64) float64 { return max(-y*z, 0) + math.Log1p(exp(-math.Abs(y*z))) }
func (logistic) Slope(z, y float64) float64 { return -y / (1 + exp(y*z)) }

func (l logistic) Curvature(z, y float64) float64 {
	wrong := math.Abs(l.Slope(z, y))
	return wrong * (1 - wrong)
}

func (logistic) Derivatives(b *Batch) float64 {
	if b.Unweighted && b.Width <= simd.MostUnitRows {
		linear, excess := b.UnitLogistic(&b.Slope[0], &b.Curvature[0], &b.Scores[0], &b.Label[0], &b.Weight[0], b.Width)
		return linear + math.Log1p(excess)
	}
	return b.Logistic(&b.Slope[0], &b.Curvature[0], &b.Scores[0], &b.Label[0], &b.Weight[0], b.Width)
}

func logOdds(means []float64, smoothing float64) {
	means[0] = math.Log((1 + means[0] + smoothing) / (1 - means[0] + smoothing))
}

func logitMean(means []float64, smoothing float64) {
	means[0] = math.Log((means[0] + smoothing/2) / (1 - means[0] + smoothing/2))
}
