package crossval

import "slices"

// An automatic walk on much data begins on a sample of the rows. The penalty times the number of rows is the precision
// of a prior on the weights, which does not depend on how many rows there are. So each value is tried on the sample at
// the same precision. Labels that no such prior describes move the best precision by a factor of about two between the
// sample and all rows. That costs little only where the loss is flat about its best, so elsewhere all rows decide.

// SampleFolds are the first few, which make the sample. One of them is held out.
const SampleFolds = 3

// SampledWork is the least work of a round at which a sample saves more than it costs to set up. Tests lower it.
var SampledWork = 5e7

// Samples reports whether a search may begin on a sample. A narrow model's rounds are too few to gain by one.
func (p Plan) Samples(shape Shape) bool {
	onlyL2 := len(p.L1) == 1 && p.L1[0] == 0
	const ample = 5000 // rows that count, in a fold
	enough := shape.work() >= SampledWork && shape.Evidence >= ample*float64(p.Folds)
	return p.Automatic && p.Walks() && onlyL2 && !p.InTime && !p.Grouped && !shape.Narrow && enough
}

// BeginOnSample follows [Search.BeginWalk]. The fits on the sample train on so large a share of the rows.
func (s *Search) BeginOnSample(share float64) { s.walk.sample = share }

// flatRise is the most by which the loss may rise from the best value to the next. On a parabola, a choice
// that is off by that factor and by half a step of the grid then loses less than 2%.
const flatRise = 0.025

// leaveSample begins a walk again on all rows, at the best value so far, once the loss is seen not to be flat there.
func (s *Search) leaveSample(p *path, c curve) (left bool) {
	around := c.losses[max(0, c.best-1):min(c.best+2, len(c.losses))]
	// While the largest value is the best, the walk may only be far below the flat part.
	if s.walk.sample == 0 || c.best == 0 || slices.Max(around) <= (1+flatRise)*c.losses[c.best] {
		return false
	}
	best := p.values[c.best]
	p.values, p.fits, s.walk.sample, s.last = nil, make([][]*Fit, len(p.fits)), 0, nil
	p.add(best)
	return true
}
