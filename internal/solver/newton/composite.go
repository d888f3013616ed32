package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/objective/penalty"
)

// composite is the [form] of an objective with a [penalty.Penalty] beside its smooth terms.
type composite struct {
	*Solver
	// dual is the better of the last gradient's dual points.
	dual dualPoint
}

// dualPoint is the rows' slopes times a scale.
//
// With a ridge they are a dual point as they are. Scaled down until no entry of X'g is beyond
// the penalty's slopes, they are one in any case, but for an anchor, whose pull counts here
// as part of X'g and cannot be scaled with it.
type dualPoint struct {
	scaled bool
	scale  float64
	// rest is the part of its gap that does not depend on the weights.
	rest float64
}

func (c *composite) prove(gradient []float64, sums objective.GradientSums) {
	c.ExactGradient = append(c.ExactGradient[:0], gradient...)
	plain, scaled := dualPoint{scale: 1}, dualPoint{scaled: true, scale: c.feasibleScale()}
	totals := c.Layout.Total(4, func(first, end int, sums, _ []float64) {
		weights := c.Weights[first:end]
		for i, w := range weights { // the shortest subgradient
			below, above := c.Penalty.At(first + i).Slopes(w)
			g := gradient[first+i] + max(below, min(above, -gradient[first+i]))
			sums[0] += g * g
		}
		sums[1] += c.Penalty.Sum(weights)
		sums[2], sums[3] = sums[2]+c.penaltyGap(weights, first, plain), sums[3]+c.penaltyGap(weights, first, scaled)
	})
	at := &c.current
	c.GradNorm, at.penalty, at.Objective = math.Sqrt(totals[0]), at.penalty+totals[1], at.Objective+totals[1]

	if c.lacksPenalty() { // bounds alone prove nothing
		c.dual, at.Excess = dualPoint{scale: 1, rest: math.Inf(1)}, math.Inf(1)
		at.separated = c.Engine.Loss.LogOdds && sums.Doubtful == 0 && !c.Engine.HasOffsets() && c.mayGrowForEver()
		return
	}
	reach, gain := c.interceptResidue(sums.Intercepts)
	plain.rest = gain + reach*c.farthest(at.Objective)
	scaled.rest = plain.rest + c.Engine.Loss.ScaledSlopeGap(scaled.scale, sums.Loss, sums.Odds)
	c.dual, at.Excess = scaled, scaled.rest+max(0, totals[3])
	if excess := plain.rest + max(0, totals[2]); excess < at.Excess || c.Anchor != nil {
		c.dual, at.Excess = plain, excess
	}
}

// farthest bounds the distance between two models whose objectives, and so whose penalties, are at most some value.
func (s *Solver) farthest(objective float64) float64 {
	if objective == 0 {
		return 0
	}
	return 2 * min(objective/s.Engine.L1, math.Sqrt(2*objective/s.Engine.L2))
}

// feasibleScale is the largest, up to 1, that leaves every entry of X'g within its penalty's slopes.
func (c *composite) feasibleScale() float64 {
	if c.Engine.L1 == 0 {
		return 0
	}
	beyond := []float64{1}
	for i, w := range c.Weights {
		if pull := c.Engine.L2*w - c.ExactGradient[i]; math.Abs(pull) > beyond[0]*c.Engine.L1 {
			least, greatest := penalty.Limits(c.Penalty.At(i))
			beyond[0] = max(beyond[0], pull/greatest, pull/least)
		}
	}
	c.Engine.Comm.Allreduce(beyond, collective.Max)
	return 1 / beyond[0]
}

// penaltyGap is the penalties' part of the duality gap between a dual point of the last gradient
// and any weights, which stand for those of this rank from first on.
func (c *composite) penaltyGap(weights []float64, first int, dual dualPoint) (sum float64) {
	l2 := c.Engine.L2
	if !dual.scaled && l2 == 0 || dual.scale == 0 {
		return math.Inf(1)
	}
	for i, w := range weights {
		sum += penalty.Gap(c.Penalty.At(first+i), l2, w, dual.scale*(l2*c.Weights[first+i]-c.ExactGradient[first+i]), dual.scaled)
	}
	return sum
}

// verify first puts weights exactly on their kinks. Averaging and the search leave them a little off
// where a proximal step on that weight alone would not. The dual point serves any weights.
func (c *composite) verify() {
	at, curvature := &c.current, c.Diagonal()
	keptLoss, cleaned := at.Objective-at.penalty, c.Scores.Scratch()[:len(c.Weights)]
	for i, w := range c.Weights {
		cleaned[i] = w
		p := c.Penalty.At(i)
		if kink := penalty.NearestKink(p.Kinks(), w); w != kink && p.Prox(curvature(i)*w-c.ExactGradient[i], curvature(i)) == kink {
			cleaned[i] = kink
		}
	}
	c.Layout.Agree(cleaned)
	totals := c.Layout.Total(3, func(first, end int, sums, work []float64) {
		sums[0] += c.penaltyGap(cleaned[first:end], first, c.dual)
		copy(c.Weights[first:end], cleaned[first:end])
		away := c.FromCentre(first, end, work)
		sums[1], sums[2] = sums[1]+c.Penalty.Sum(cleaned[first:end]), sums[2]+floats.Dot(away, away)
	})
	loss, beyondTangent := c.refresh()
	at.penalty = totals[1] + c.ridgeAt(totals[2])
	at.Objective = loss + at.penalty
	at.Excess = max(0, c.dual.rest+max(0, totals[0])+max(0, beyondTangent)+(1-c.dual.scale)*(loss-keptLoss-beyondTangent))
}
