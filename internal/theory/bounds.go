package theory

import (
	"math"

	"localsgd/internal/solver/sgd"
)

// Bounds are the inequalities B1 to B7, at the end of a plan with a constant
// step. A bound whose conditions fail is infinite. They use
// [Constants.Convexity] for mu, and stay true when that is 0.
type Bounds struct {
	*Constants
	Plan
}

// rounding lets a step that was computed as a limit count as within it.
const rounding = 1 + 1e-9

func onlyIf(holds bool, bound float64) float64 {
	if holds && !math.IsNaN(bound) {
		return bound
	}
	return math.Inf(1)
}

func (b Bounds) constant() bool { return b.Decay == sgd.Decay{} }

// Safe reports whether the step meets the condition of B1, B2, B6 and B7.
func (b Bounds) Safe() bool { return b.constant() && b.Step <= b.SafeStep()*rounding }

// additive reports whether the conditions of B3 to B5 are met.
func (b Bounds) additive() bool {
	return b.constant() && b.Quadratic() && !math.IsInf(b.NoiseAnywhere, 0) && b.Step*b.Largest <= rounding
}

func (b Bounds) miniBatch() bool {
	_, longest, _ := b.Rounds()
	return longest == 1
}

// pooled is Q, the number of workers by which a bound may divide the noise.
func (b Bounds) pooled() float64 {
	if b.miniBatch() {
		return float64(b.Workers)
	}
	return 1
}

// kept is rho^j, the share of the squared starting distance left after j steps.
func (b Bounds) kept(j int64) float64 { return math.Pow(max(0, 1-b.Step*b.Convexity), float64(j)) }

// gathered is (1 - rho^j)/mu, which says how much noise j steps have let in.
func (b Bounds) gathered(j int64) float64 {
	if b.Convexity == 0 || j == 0 {
		return b.Step * float64(j)
	}
	return -math.Expm1(float64(j)*math.Log1p(-min(1, b.Step*b.Convexity))) / b.Convexity
}

// noiseStep is 2 eta sigma^2/Q, with sigma^2 that of a whole batch.
func (b Bounds) noiseStep(pooled float64) float64 { return 2 * b.Step * b.Noise / b.batch() / pooled }

// squaredDistance is b_j(Q).
func (b Bounds) squaredDistance(j int64, pooled float64) float64 {
	return b.kept(j)*b.Distance*b.Distance + b.noiseStep(pooled)*b.gathered(j)
}

// B1 bounds [Moments.Consensus] under mini-batch averaging.
func (b Bounds) B1() float64 {
	return onlyIf(b.Safe() && b.miniBatch(), b.squaredDistance(b.Steps, float64(b.Workers)))
}

// B2 bounds [Moments.Local] under any schedule, one-shot averaging included.
func (b Bounds) B2() float64 { return onlyIf(b.Safe(), b.squaredDistance(b.Steps, 1)) }

// withAdditive adds the start's part to a multiple of eta times the noise's bound.
func (b Bounds) withAdditive(gathered float64) float64 {
	return onlyIf(b.additive(), b.kept(b.Steps)*b.Distance*b.Distance+b.NoiseAnywhere/b.batch()*b.Step*gathered)
}

// B3 bounds [Moments.Consensus] on a quadratic with bounded noise, under any schedule.
func (b Bounds) B3() float64 { return b.withAdditive(b.gathered(b.Steps) / float64(b.Workers)) }

// B4 bounds [Moments.Local] on such a quadratic.
func (b Bounds) B4() float64 {
	_, _, last := b.Rounds()
	return b.withAdditive(b.gathered(b.Steps-last)/float64(b.Workers) + b.gathered(last))
}

// B5 bounds [Moments.Local] on such a quadratic by twice the long-run value of B3,
// if no round is longer than the threshold.
func (b Bounds) B5() float64 {
	_, longest, _ := b.Rounds()
	return onlyIf(float64(longest) <= b.Threshold(b.Step, b.Workers)*rounding, b.withAdditive(2/(b.Convexity*float64(b.Workers))))
}

// B6 bounds the mean length of H(pre - optimum), where pre averages the iterates
// before each step. On a quadratic it also bounds the root mean square.
func (b Bounds) B6() float64 {
	k, pooled := float64(b.Steps), b.pooled()
	meanKept, meanGathered := b.gathered(b.Steps)/(b.Step*k), b.Step*(k-1)/2
	if b.Step*b.Convexity*k > 1e-6 { // below, this form would cancel
		meanGathered = (1 - meanKept) / b.Convexity
	}
	meanSquare := meanKept*b.Distance*b.Distance + b.noiseStep(pooled)*meanGathered
	initial := (b.Distance + math.Sqrt(b.squaredDistance(b.Steps, pooled))) / (b.Step * k)
	noise := (math.Sqrt(b.Noise/b.batch()) + b.L*math.Sqrt(meanSquare)) / math.Sqrt(k*float64(b.Workers))
	return onlyIf(b.Safe(), initial+noise+b.M*meanSquare/2)
}

// B7 bounds the excess risk of pre.
func (b Bounds) B7() float64 { return b.riskFrom(0, b.Steps) }

// Risk bounds [Moments.Risk]. It is B7, started from the first iterate of the plan's average.
func (b Bounds) Risk() float64 { return b.riskFrom(b.firstAveraged(), b.Steps-b.firstAveraged()+1) }

func (b Bounds) riskFrom(first, iterates int64) float64 {
	return onlyIf(b.Safe(), b.squaredDistance(first, b.pooled())/(b.Step*float64(iterates))+b.noiseStep(b.pooled()))
}

// Rate is the size of [Moments.Gradient] for the average of all iterates, up to
// constants that are not known. It must never be asserted.
type Rate struct {
	Bias     Figure `json:"bias"`
	Variance Figure `json:"variance"`
}

// Rates gives the terms for the two extreme schedules, with the curvature at the optimum for mu.
func (b Bounds) Rates() (miniBatch, oneShot Rate) {
	eta, mu, k, p, noise := b.Step, b.Mu, float64(b.Steps), float64(b.Workers), b.Noise/b.batch()
	q1 := b.L*b.L*eta/mu + p/(k*eta*mu)
	q2 := b.M * b.M * k * p * eta * eta * noise / (mu * mu)
	squared := b.Distance * b.Distance
	qBias := 1 + b.M*b.M*squared/(mu*mu) + b.L*b.L*eta/(mu*p)
	rate := func(growth float64) Rate {
		return Rate{Figure(onlyIf(b.constant(), squared/(eta*k*eta*k)*qBias)), Figure(onlyIf(b.constant(), noise/(k*p)*growth))}
	}
	return rate(1 + q1/p + q2/(p*p)), rate(1 + q1 + q2)
}
