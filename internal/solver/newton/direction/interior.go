package direction

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// interior minimises a [penalisedQuadratic] by Mehrotra's interior-point method.
//
// With more weights than rows and a slight penalty, many models fit alike and only the penalty
// tells them apart. Coordinate descent then creeps, and Newton's step on the free weights ends at
// the first kink. This method takes a few dozen factorisations, whatever the conditioning.
type interior struct {
	*penalisedQuadratic
	pairs []pair
}

// pair is a weight as its kink plus up less down, both positive. Its penalty's slope lies strictly
// between those below and above the kink, and is short of them by the two slacks.
type pair struct {
	unknown            int
	kink, below, above float64
	pairMove
}

// pairMove is what changes of a pair, or its change.
type pairMove struct{ up, down, slope float64 }

func (p *pair) slacks() (ofUp, ofDown float64) { return p.above - p.slope, p.slope - p.below }

// stiffness is the curvature that the barrier adds to a weight.
func (p *pair) stiffness() float64 {
	ofUp, ofDown := p.slacks()
	return 1 / (p.up/ofUp + p.down/ofDown)
}

// solveByInteriorPoints leaves the weights near the optimum, with those that belong on a kink put there.
// It does nothing if a weight has a bound.
func (q *penalisedQuadratic) solveByInteriorPoints() {
	m, margin := interior{penalisedQuadratic: q}, 0.0
	for j, p := range q.penalties {
		if p == nil {
			continue
		} else if len(p.Kinks()) != 1 {
			return
		}
		kink := p.Kinks()[0]
		below, above := p.Slopes(kink)
		if math.IsInf(above-below, 0) {
			return
		}
		m.pairs = append(m.pairs, pair{j, kink, below, above, pairMove{slope: (below + above) / 2}})
		margin += math.Abs(q.point[j]-kink) / float64(len(q.point))
	}
	if !(margin > 0) {
		return
	}
	for i := range m.pairs {
		p := &m.pairs[i]
		p.up, p.down = margin+max(0, q.point[p.unknown]-p.kink), margin+max(0, p.kink-q.point[p.unknown])
	}
	still := make([]pairMove, len(m.pairs))
	for steps, first := 0, m.gap(still, 0); steps < tuning.InteriorSteps && m.gap(still, 0) > tuning.InteriorGap*first; steps++ {
		m.step(still)
	}
	for _, p := range m.pairs { // of a distance and its slack, one has fallen to nothing
		if ofUp, ofDown := p.slacks(); max(p.up, p.down)/margin < min(ofUp, ofDown)/(p.above-p.below) {
			q.move(p.unknown, p.kink)
		}
	}
}

// gap is the mean product of a distance and its slack, some way along a change.
func (m *interior) gap(change []pairMove, length float64) (sum float64) {
	for i, p := range m.pairs {
		ofUp, ofDown := p.slacks()
		c := change[i]
		sum += (p.up+length*c.up)*(ofUp-length*c.slope) + (p.down+length*c.down)*(ofDown+length*c.slope)
	}
	return sum / float64(2*len(m.pairs))
}

// step predicts a move to no gap at all, and corrects it to as small a gap as that shows to be within reach.
func (m *interior) step(still []pairMove) {
	n, square := len(m.point), slices.Concat(m.hessian...)
	for _, p := range m.pairs {
		square[p.unknown*(n+1)] += p.stiffness()
	}
	factor, gap := dense.FactorDamped(square, n), m.gap(still, 0)
	_, predicted := m.towards(factor, 0, still)
	weights, change := m.towards(factor, gap*math.Pow(m.gap(predicted, min(1, m.room(predicted)))/gap, 3), predicted)
	length := min(1, tuning.InteriorReach*m.room(change))
	for j, by := range weights {
		m.move(j, m.point[j]+length*by)
	}
	for i, c := range change {
		p := &m.pairs[i]
		p.pairMove = pairMove{p.up + length*c.up, p.down + length*c.down, p.slope + length*c.slope}
	}
}

// towards is Newton's step to where each distance times its slack is target. It allows for the second-order terms of an earlier one.
func (m *interior) towards(factor *dense.Cholesky, target float64, earlier []pairMove) (weights []float64, change []pairMove) {
	weights, change = floats.ScaleTo(make([]float64, len(m.point)), -1, m.gradient), make([]pairMove, len(m.pairs))
	for i, p := range m.pairs { // first as if the slope stayed
		ofUp, ofDown := p.slacks()
		c, e := &change[i], earlier[i]
		c.up, c.down = (target+e.up*e.slope)/ofUp-p.up, (target-e.down*e.slope)/ofDown-p.down
		weights[p.unknown] += p.stiffness()*(c.up-c.down) - p.slope
	}
	factor.Solve(weights)
	for i, p := range m.pairs {
		ofUp, ofDown := p.slacks()
		c := &change[i]
		c.slope = p.stiffness() * (weights[p.unknown] - c.up + c.down)
		c.up, c.down = c.up+c.slope*p.up/ofUp, c.down-c.slope*p.down/ofDown
	}
	return weights, change
}

// room is the length of a change at which the first distance or slack is used up.
func (m *interior) room(change []pairMove) float64 {
	fastest := 0.0
	for i, p := range m.pairs {
		ofUp, ofDown := p.slacks()
		c := change[i]
		fastest = max(fastest, -c.up/p.up, -c.down/p.down, c.slope/ofUp, -c.slope/ofDown)
	}
	return 1 / fastest
}
