// Package theory computes what the analysis of Local SGD says about a problem:
// its constants, the bounds and the longest rounds that follow from them, the
// exact moments of a run on a quadratic, and the three parts of a run's error.
//
// docs/local-sgd.md states the results, in the same notation.
package theory

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective/loss"
	"localsgd/internal/theory/synthetic"
)

// Constants describe an objective F. One that does not exist is infinite.
type Constants struct {
	// L is the co-coercivity constant of one sample's gradient.
	L float64
	// Mu and Largest are the extreme eigenvalues of the Hessian at the optimum.
	Mu, Largest float64
	// Convexity bounds the curvature from below everywhere, as the bounds need.
	// It is Mu for a quadratic, and may be 0.
	Convexity float64
	// M bounds the third derivative. It is 0 for a quadratic.
	M float64
	// Noise is sigma^2, the mean squared length of a sample's gradient at the
	// optimum. NoiseAnywhere bounds its variance at every model.
	Noise, NoiseAnywhere float64
	// Distance is D, from the start to the optimum.
	Distance float64
	// Optimum is the best model, and Minimum its objective.
	Optimum []float64
	Minimum float64
	// Exact is false if the constants were found by iterating over a data set.
	// Doubts then lists the iterations that did not settle.
	Exact  bool
	Doubts []string
}

// Quadratic reports whether the Hessian is the same everywhere.
func (c *Constants) Quadratic() bool { return c.M == 0 }

// SafeStep is the largest step at which the bounds hold.
func (c *Constants) SafeStep() float64 { return 1 / (2 * c.L) }

// Of gives the exact constants of a synthetic problem, started from zero.
func Of(p *synthetic.Population) *Constants {
	c := &Constants{
		L: p.Smoothness(), Noise: p.GradientNoise(), NoiseAnywhere: math.Inf(1),
		Distance: floats.Norm(p.Optimum, 2), Optimum: p.Optimum, Minimum: p.Objective(p.Optimum), Exact: true,
	}
	c.Mu, c.Largest = p.Curvatures()
	c.Convexity = c.Mu
	switch p.Kind {
	case synthetic.Additive:
		c.NoiseAnywhere = c.Noise
	case synthetic.Logistic:
		normalCube := 2 * math.Sqrt(2/math.Pi) // E|Z|^3
		c.M = loss.New(loss.Logistic, loss.Options{}).MaxThird * normalCube * math.Pow(floats.Max(p.Variances), 1.5)
		c.Convexity, c.NoiseAnywhere = p.L2, floats.Sum(p.Variances)
	case synthetic.LeastSquares:
	}
	return c
}
