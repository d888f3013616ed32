package synthetic

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// With Gaussian features a model's score is Gaussian, and Stein's lemma gives
//
//	F(theta) = E softplus(sZ) - E sigmoid'(tZ) theta'Hw + penalty
//
// where s and t are the deviations of the scores of theta and of the truth w. So
// integrals in one dimension suffice. The integrands are analytic, and on those
// the trapezoid rule is exact to rounding at this spacing.
const (
	spacing = 0.4
	// The normal and logistic densities are negligible beyond these.
	normalReach, logisticReach = 9, 40
)

// node is a point of a quadrature rule for even functions.
type node struct{ at, weight float64 }

func evenRule(reach float64, density func(float64) float64) []node {
	rule := []node{{0, spacing * density(0)}}
	for k := 1.0; k*spacing <= reach; k++ {
		rule = append(rule, node{k * spacing, 2 * spacing * density(k*spacing)})
	}
	return rule
}

var normalRule, logisticRule = evenRule(normalReach, normalDensity), evenRule(logisticReach, sigmoidSlope)

func normalDensity(z float64) float64 { return math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) }

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

// sigmoidSlope is also the density of the logistic distribution.
func sigmoidSlope(z float64) float64 {
	e := math.Exp(-math.Abs(z))
	return e / ((1 + e) * (1 + e))
}

// convolve integrates over whichever of sZ and a logistic variable is the
// narrower, so that the rule resolves the other. Both forms have the same value.
func convolve(s float64, ofScore, ofLogistic func(float64) float64) (sum float64) {
	if s < 1 {
		for _, n := range normalRule {
			sum += n.weight * ofScore(s*n.at)
		}
		return sum
	}
	for _, n := range logisticRule {
		sum += n.weight * ofLogistic(n.at/s)
	}
	return sum
}

// meanSoftplus is E log(1 + exp(sZ)).
func meanSoftplus(s float64) float64 {
	return convolve(s,
		func(z float64) float64 { return z/2 + math.Log1p(math.Exp(-z)) },
		func(u float64) float64 { return s * (normalDensity(u) + u/2*math.Erf(u/math.Sqrt2)) })
}

// meanSlope is the mean of the sigmoid's derivative at sZ.
func meanSlope(s float64) float64 {
	return convolve(s, sigmoidSlope, func(u float64) float64 { return normalDensity(u) / s })
}

// meanBend is the mean of the sigmoid's third derivative at sZ.
func meanBend(s float64) float64 {
	return convolve(s,
		func(z float64) float64 { return sigmoidSlope(z) * (1 - 6*sigmoidSlope(z)) },
		func(u float64) float64 { return (u*u - 1) * normalDensity(u) / (s * s * s) })
}

// solveLogistic finds the slope that agrees with the optimum that it implies.
func (p *Population) solveLogistic() {
	deviation := math.Sqrt(p.inner(p.Truth, p.Truth))
	p.truthSlope = meanSlope(deviation)
	if p.L2 > 0 && deviation > 0 {
		deviation = bisect(0, deviation, func(s float64) bool {
			p.slope = meanSlope(s)
			p.placeOptimum()
			return s*s < p.inner(p.Optimum, p.Optimum)
		})
	}
	p.slope, p.bend = meanSlope(deviation), meanBend(deviation)
}

// logisticGradientSquare is E f(z, u)|x|^2, where z and u are the scores of the
// optimum and the truth, and f is the mean of (sigmoid(z) - y)^2 for y in {0, 1}.
// Stein's lemma, twice, leaves f and its second derivatives under the integral.
func (p *Population) logisticGradientSquare() (sum float64) {
	ofOptimum := floats.MulTo(make([]float64, p.Dim()), p.Variances, p.Optimum)
	ofTruth := floats.MulTo(make([]float64, p.Dim()), p.Variances, p.Truth)
	trace, zz, zu, uu := floats.Sum(p.Variances), floats.Dot(ofOptimum, ofOptimum), floats.Dot(ofOptimum, ofTruth),
		floats.Dot(ofTruth, ofTruth)

	// u = shared*a + own*b and z = s*a, for independent standard normals a and b.
	s, shared := math.Sqrt(p.inner(p.Optimum, p.Optimum)), 0.0
	if s > 0 {
		shared = p.inner(p.Optimum, p.Truth) / s
	}
	own := math.Sqrt(max(0, p.inner(p.Truth, p.Truth)-shared*shared))
	// Where both scores are far from zero, and have one sign, nothing is added.
	reach := min(normalReach, max(logisticReach/s, (logisticReach+normalReach*own)/shared))
	const mostNodes = 2000
	da, db := max(spacing/max(1, s, shared), reach/mostNodes), max(spacing/max(1, own), 2.0*normalReach/mostNodes)
	for a := da / 2; a < reach; a += da { // the integrand is even
		pz, slopeZ := sigmoid(s*a), sigmoidSlope(s*a)
		for b := -float64(normalReach); b < normalReach; b += db {
			pu, slopeU := sigmoid(shared*a+own*b), sigmoidSlope(shared*a+own*b)
			f := (pz-pu)*(pz-pu) + slopeU
			fzz := 2*slopeZ*slopeZ + 2*(pz-pu)*slopeZ*(1-2*pz)
			fuu := (1 - 2*pz) * slopeU * (1 - 2*pu)
			sum += 2 * da * db * normalDensity(a) * normalDensity(b) * (trace*f + zz*fzz - 4*zu*slopeZ*slopeU + uu*fuu)
		}
	}
	return sum
}
