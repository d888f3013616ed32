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
	least, greatest := penalty.Limits(c.Penalty)
	beyond := []float64{1} // the factor by which X'g exceeds the limits
	for i, w := range c.Weights {
		pull := c.Engine.L2*w - gradient[i]
		if pull > beyond[0]*greatest || pull < beyond[0]*least {
			beyond[0] = max(pull/greatest, pull/least)
		}
	}
	c.Engine.Comm.Allreduce(beyond, collective.Max)
	plain, scaled := dualPoint{scale: 1}, dualPoint{scaled: true, scale: 1 / beyond[0]}
	totals := c.Layout.Total(4, func(first, end int, sums, _ []float64) {
		weights := c.Weights[first:end]
		for i, w := range weights { // the shortest subgradient
			below, above := c.Penalty.Slopes(w)
			g := gradient[first+i] + max(below, min(above, -gradient[first+i]))
			sums[0] += g * g
		}
		sums[1] += penalty.Sum(c.Penalty, weights)
		sums[2], sums[3] = sums[2]+c.penaltyGap(weights, first, plain), sums[3]+c.penaltyGap(weights, first, scaled)
	})
	at := &c.current
	c.GradNorm, at.penalty, at.Objective = math.Sqrt(totals[0]), at.penalty+totals[1], at.Objective+totals[1]

	// The penalty of any weights that are as good is at most the objective, which bounds their distance.
	reach, gain := c.interceptResidue(sums.Intercepts)
	plain.rest = gain + reach*2*at.Objective/min(greatest, -least)
	scaled.rest = plain.rest + c.Engine.Loss.ScaledSlopeGap(scaled.scale, sums.Loss, sums.Odds)
	c.dual, at.Excess = scaled, scaled.rest+max(0, totals[3])
	if excess := plain.rest + max(0, totals[2]); excess < at.Excess || c.Anchor != nil {
		c.dual, at.Excess = plain, excess
	}
}

// penaltyGap is the penalties' part of the duality gap between a dual point of the last gradient
// and any weights, which stand for those of this rank from first on.
func (c *composite) penaltyGap(weights []float64, first int, dual dualPoint) (sum float64) {
	p, l2 := c.Penalty, c.Engine.L2
	if !dual.scaled && l2 == 0 {
		return math.Inf(1)
	}
	least, greatest := penalty.Limits(p)
	for i, w := range weights {
		// The pull of the losses is split into a slope of the penalty, and that of the ridge at best.
		pull, best := dual.scale*(l2*c.Weights[first+i]-c.ExactGradient[first+i]), 0.0
		if !dual.scaled {
			best = p.Prox(pull, l2)
		}
		slope := max(least, min(greatest, pull-l2*best))
		sum += p.Value(w) + p.Conjugate(slope) - slope*w + l2/2*(w-best)*(w-best)
	}
	return sum
}

// verify first puts weights exactly on their kinks. Averaging and the search leave them a little off
// where a proximal step on that weight alone would not. The dual point serves any weights.
func (c *composite) verify() {
	at, curvature, kinks := &c.current, c.Diagonal(), c.Penalty.Kinks()
	keptLoss, cleaned := at.Objective-at.penalty, c.Scores.Scratch()[:len(c.Weights)]
	for i, w := range c.Weights {
		cleaned[i] = w
		if kink := penalty.NearestKink(kinks, w); w != kink && c.Penalty.Prox(curvature(i)*w-c.ExactGradient[i], curvature(i)) == kink {
			cleaned[i] = kink
		}
	}
	c.Layout.Agree(cleaned)
	totals := c.Layout.Total(3, func(first, end int, sums, work []float64) {
		sums[0] += c.penaltyGap(cleaned[first:end], first, c.dual)
		copy(c.Weights[first:end], cleaned[first:end])
		away := c.fromCentre(first, end, work)
		sums[1], sums[2] = sums[1]+penalty.Sum(c.Penalty, cleaned[first:end]), sums[2]+floats.Dot(away, away)
	})
	loss, beyondTangent := c.refresh()
	at.penalty = totals[1] + c.ridgeAt(totals[2])
	at.Objective = loss + at.penalty
	at.Excess = max(0, c.dual.rest+max(0, totals[0])+max(0, beyondTangent)+(1-c.dual.scale)*(loss-keptLoss-beyondTangent))
}
