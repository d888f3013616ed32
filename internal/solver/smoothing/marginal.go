package smoothing

import (
	"math"
	"slices"

	"localsgd/internal/data/spline"
	"localsgd/kernels/dense"
)

// choice is how many of a curve's levels are used, its order, and the penalty on its weights. With no levels the column is a line.
type choice struct {
	levels, order int
	penalty       float64
}

// penalties are those on the weights of features of the least order, which have some shares, for each output.
func (c choice) penalties(shares []float64, outputs int) (penalties []float64) {
	for _, share := range shares {
		penalty := c.penalty
		for order := spline.LeastOrder; order < c.order; order++ {
			penalty /= share * share
		}
		for range outputs {
			penalties = append(penalties, penalty)
		}
	}
	return penalties
}

// marginal is what the rows say of one curve's weights w, given the penalties of all others: their
// log-likelihood is (slopes'w - w' hessian w / 2) / dispersion.
type marginal struct {
	*curve
	outputs         int
	hessian, slopes []float64
	dispersion      float64
	// curvature is at least the Hessian's trace.
	curvature float64
	// whole says that a curve has all its levels or none. The finer ones are needed to meet a bound, which the
	// likelihood here knows nothing of, and for a band that allows for them.
	whole bool
}

// Prices are in the logarithm of the likelihood.
const (
	// curvePrice is Akaike's, for the one parameter that a curve has more than a line: its penalty.
	curvePrice = 1
	// levelPrice keeps out the features that would change next to nothing, and only make the rows longer.
	levelPrice = 0.25
	// changePrice keeps two choices that are about as good from taking turns for ever.
	changePrice = 0.05
)

// stepsInADecade is for the penalties that are tried. A curve's effective number of weights goes by their fourth root.
const stepsInADecade = 4

func penaltyAt(step int) float64 { return math.Pow(10, float64(step)/stepsInADecade) }

// best maximises the marginal likelihood less the prices. That may have several peaks, so it looks
// at every decade, from a penalty that leaves nothing of the curve down to one that rounding would hide.
func (m *marginal) best(now choice) choice {
	const decades = 10
	best, bestStep, most := choice{}, 0, math.Inf(-1)
	try := func(order, step int) {
		if m.stiffest.levels > 0 && penaltyAt(step) > m.stiffest.penalty {
			return
		}
		for k, worth := range m.worths(choice{0, order, penaltyAt(step)}) {
			if worth > most {
				best, bestStep, most = choice{k + 1, order, penaltyAt(step)}, step, worth
			}
		}
	}
	top := stepsInADecade * int(math.Ceil(math.Log10(m.curvature)))
	for decade := range decades + 1 {
		try(spline.LeastOrder, top-decade*stepsInADecade)
	}
	// The higher orders would leave a bounded curve too little room to meet its bound.
	for order := spline.LeastOrder; order == spline.LeastOrder || order <= spline.MostOrder && m.Shape == spline.Free && most > 0; order++ {
		try(order, bestStep)
		for stride := stepsInADecade / 2; stride > 0; stride /= 2 {
			centre := bestStep
			try(order, centre+stride)
			try(order, centre-stride)
		}
	}
	if !(most > 0) && m.stiffest.levels == 0 {
		best, most = choice{}, 0
	}
	worth := 0.0
	if now.levels > 0 {
		worth = m.worths(now)[now.levels-1]
	}
	if most < worth+changePrice {
		return now
	}
	return best
}

// worths gives, for one level and for each more, the logarithm of the marginal likelihood over that of a line, less the prices.
// The coarser levels come first, so one factorisation serves them all.
func (m *marginal) worths(c choice) []float64 {
	n, worths := len(m.slopes), slices.Repeat([]float64{math.Inf(-1)}, m.Levels)
	penalties := c.penalties(m.shares, m.outputs)
	factor := dense.Factor(withDiagonal(m.hessian, 1, penalties), n, dense.Below(0))
	whitened, evidence := slices.Clone(m.slopes), make([]float64, n+1)
	factor.Whiten(whitened)
	for j, x := range whitened {
		if factor.Dropped[j] {
			return worths
		}
		pivot := factor.U[j*(n+1)] / factor.Scale[j]
		evidence[j+1] = evidence[j] + (x*x/m.dispersion-math.Log(pivot*pivot/penalties[j]))/2
	}
	for k := range worths {
		if !m.whole && k+1 >= m.stiffest.levels {
			worths[k] = evidence[m.SizeAt(k+1)*m.outputs] - curvePrice - levelPrice*float64(k)
		} else if k+1 == m.Levels {
			worths[k] = evidence[n] - curvePrice
		}
	}
	return worths
}
