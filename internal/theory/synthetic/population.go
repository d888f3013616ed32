// Package synthetic holds problems whose samples are drawn afresh at every step,
// and whose objective, optimum and curvature are known exactly.
//
// A [Population] is the mathematics, and a [Problem] puts workers on it.
package synthetic

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Kind says how a sample's gradient is drawn. H is the diagonal matrix of a
// [Spec]'s variances, w its truth and tau its noise.
type Kind string

// The kinds.
const (
	// Additive has the gradient H(theta - w) plus noise of covariance tau^2 H.
	Additive Kind = "additive"
	// LeastSquares draws x from N(0, H), and y from N(<x, w>, tau^2).
	LeastSquares Kind = "least-squares"
	// Logistic draws x from N(0, H), and y = 1 with probability sigmoid(<x, w>).
	Logistic Kind = "logistic"
)

// Spec describes a population.
type Spec struct {
	Kind             Kind
	Variances, Truth []float64
	Noise, L2        float64
	// NoiseVariances, if set, replaces tau^2 H for the additive kind.
	NoiseVariances []float64
}

// PowerLaw returns i^-exponent for i from 1 to n.
func PowerLaw(n int, exponent float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Pow(float64(i+1), -exponent)
	}
	return values
}

// Population is an objective F without an intercept. It never changes, so
// goroutines may share it.
type Population struct {
	Spec
	// Optimum minimises F. Without a penalty it is the truth.
	Optimum []float64

	// deviations scale a sample's standard normal draws.
	deviations []float64
	minimum    float64
	// The Hessian at the optimum is slope*H + L2 + bend*(H Optimum)(H Optimum)',
	// and truthSlope is the slope that the truth would have.
	slope, bend, truthSlope float64
}

// New works out a population's optimum.
func New(spec Spec) *Population {
	p := &Population{Spec: spec, slope: 1, truthSlope: 1, Optimum: make([]float64, len(spec.Truth))}
	drawn := p.Variances
	if p.Kind == Additive {
		if p.NoiseVariances == nil {
			p.NoiseVariances = floats.ScaleTo(make([]float64, p.Dim()), p.Noise*p.Noise, p.Variances)
		}
		drawn = p.NoiseVariances
	}
	p.deviations = make([]float64, p.Dim())
	for i, variance := range drawn {
		p.deviations[i] = math.Sqrt(variance)
	}
	if p.Kind == Logistic {
		p.solveLogistic()
	}
	p.placeOptimum()
	p.minimum = p.Objective(p.Optimum)
	return p
}

// Dim is the length of a model.
func (p *Population) Dim() int { return len(p.Truth) }

// placeOptimum solves slope*H*theta + L2*theta = truthSlope*H*w.
func (p *Population) placeOptimum() {
	for i, h := range p.Variances {
		p.Optimum[i] = p.Truth[i] * (p.truthSlope * h / (p.slope*h + p.L2))
	}
}

// inner is a'Hb, the covariance of two models' scores.
func (p *Population) inner(a, b []float64) (sum float64) {
	for i, h := range p.Variances {
		sum += a[i] * h * b[i]
	}
	return sum
}

// Objective is F, the expected loss plus the penalty.
func (p *Population) Objective(model []float64) float64 {
	value := p.L2 / 2 * floats.Dot(model, model)
	if p.Kind == Logistic {
		return value + meanSoftplus(math.Sqrt(p.inner(model, model))) - p.truthSlope*p.inner(model, p.Truth)
	}
	for i, h := range p.Variances {
		miss := model[i] - p.Truth[i]
		value += h * miss * miss / 2
		if p.Kind == Additive {
			// The loss is that of observing each coordinate of the truth with noise.
			value += p.NoiseVariances[i] / h / 2
		}
	}
	if p.Kind == LeastSquares {
		value += p.Noise * p.Noise / 2
	}
	return value
}

// ExcessRisk is F(model) - F(Optimum).
func (p *Population) ExcessRisk(model []float64) (excess float64) {
	if p.Kind == Logistic {
		return max(0, p.Objective(model)-p.minimum)
	}
	for i, h := range p.Variances {
		miss := model[i] - p.Optimum[i]
		excess += (h + p.L2) * miss * miss / 2
	}
	return excess
}

// Gradient writes F'(model) to dst.
func (p *Population) Gradient(dst, model []float64) {
	slope := 1.0
	if p.Kind == Logistic {
		slope = meanSlope(math.Sqrt(p.inner(model, model)))
	}
	for i, h := range p.Variances {
		dst[i] = h*(slope*model[i]-p.truthSlope*p.Truth[i]) + p.L2*model[i]
	}
}

// Curve writes the Hessian at the optimum, times v, to dst.
func (p *Population) Curve(dst, v []float64) {
	along := p.bend * p.inner(p.Optimum, v)
	for i, h := range p.Variances {
		dst[i] = (p.slope*h+p.L2)*v[i] + along*h*p.Optimum[i]
	}
}

// Curvatures are the extreme eigenvalues of the Hessian at the optimum.
func (p *Population) Curvatures() (least, largest float64) {
	diagonal := func(h float64) float64 { return p.slope*h + p.L2 }
	least, largest = diagonal(floats.Min(p.Variances)), diagonal(floats.Max(p.Variances))
	if p.bend == 0 {
		return least, largest
	}
	// The bend is negative. It lowers each eigenvalue of the diagonal, at most to
	// the next, and the secular equation changes sign there.
	tooLow := func(eigenvalue float64) bool {
		secular := 1.0
		for i, h := range p.Variances {
			secular += p.bend * h * h * p.Optimum[i] * p.Optimum[i] / (diagonal(h) - eigenvalue)
		}
		return secular > 0
	}
	second, widest := 0.0, floats.MaxIdx(p.Variances)
	for i, h := range p.Variances {
		if i != widest {
			second = max(second, diagonal(h))
		}
	}
	return bisect(0, least, tooLow), bisect(second, largest, tooLow)
}

// Smoothness is an L for which a sample's gradient is co-coercive in expectation.
func (p *Population) Smoothness() float64 {
	trace, largest := floats.Sum(p.Variances), floats.Max(p.Variances)
	switch p.Kind {
	case Additive:
		return largest + p.L2
	case LeastSquares:
		return trace + 2*largest + p.L2
	case Logistic:
	}
	// The loss's curvature can favour the widest feature in the plane of two
	// models, which costs at most the spread of the variances.
	return (trace+3*largest-floats.Min(p.Variances))/4 + p.L2
}

// GradientNoise is the mean squared length of a sample's gradient at the optimum.
func (p *Population) GradientNoise() float64 {
	// The loss's gradient has the mean -L2*Optimum, which the penalty cancels.
	cancelled := p.L2 * p.L2 * floats.Dot(p.Optimum, p.Optimum)
	switch p.Kind {
	case Additive:
		return floats.Sum(p.NoiseVariances)
	case LeastSquares:
		miss := floats.SubTo(make([]float64, p.Dim()), p.Optimum, p.Truth)
		return floats.Sum(p.Variances)*(p.Noise*p.Noise+p.inner(miss, miss)) + cancelled
	case Logistic:
	}
	return p.logisticGradientSquare() - cancelled
}

// bisect returns the point of (low, high) at which tooLow stops being true.
func bisect(low, high float64, tooLow func(float64) bool) float64 {
	for high-low > 1e-15*high {
		if middle := (low + high) / 2; tooLow(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return (low + high) / 2
}
