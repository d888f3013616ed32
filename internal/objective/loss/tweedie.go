package loss

import (
	"math"

	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss/deviance"
)

// Tweedie is half the unit deviance of a mean exp(z), for a TweediePower from 1, which is Poisson, to 2, which is Gamma.
const (
	Tweedie      = "tweedie"
	TweediePower = "tweedie-power"
	Poisson      = "poisson"
	Gamma        = "gamma"
)

func newPoisson(Options) Loss { return newTweedie(Options{Parameter: 1}) }
func newGamma(Options) Loss   { return newTweedie(Options{Parameter: 2}) }

func newTweedie(o Options) Loss {
	power, response := o.Parameter, schema.Response{Link: schema.LogLink, Range: schema.NonNegative}
	if power == 2 {
		response.Range = schema.Positive
	}
	return Loss{
		Function: scalar{glm(func(z, y float64) (_, _, _ float64) { return deviance.Tweedie(power, z, y) })},
		Response: response, Power: power, Bounds: Bounds{unbounded, unbounded, unbounded}, BestIntercept: logMean,
	}
}

func logMean(means []float64, smoothing float64) {
	if means[0] == 0 { // any other mean may be far below the smoothing, in the labels' units
		means[0] = smoothing
	}
	means[0] = math.Log(means[0])
}
