package newton

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

func (*composite) mostMoves() int { return 2 }

// search goes along the new direction, and then along this move and the last one together,
// which is the method of parallel tangents. In a larger subspace the penalty's kinks would
// leave no room to move.
func (c *composite) search() {
	decrease := 0.0
	if len(c.moves) > 0 {
		decrease = c.searchAlong(c.moves[0], math.Inf(1))
	}
	if len(c.moves) > 1 && !c.HasHessian() {
		c.moves[1].add(c.moves[0])
		decrease += c.searchAlong(c.moves[1], tuning.LongestTangent)
		c.moves[0].add(c.moves[1])
	}
	c.lastDecrease, c.drifted = decrease, c.drifted || len(c.moves) > 0
	c.searchOver(nil).finish()
}

// searchAlong minimises over a factor of at most longest on one move, and the intercepts, by
// proximal Newton steps. It leaves what it took in the move, and returns the decrease.
func (c *composite) searchAlong(along *move, longest float64) float64 {
	line := newLine(c.Layout, c.Penalty, c.Weights, along.Weights)
	r := ray{c.newSubspace([]*move{along}), line, min(longest, line.longest)}
	at := r.expand(slices.Concat([]float64{0}, c.Intercepts))
	if math.IsNaN(at.value) {
		along.discard()
		return 0
	}
	r.correct(at)
	start := at.value
	at = descend(r, at, tuning.SearchSteps, func(value float64) float64 { return tuning.SearchGain * (start - value) })
	copy(c.Intercepts, at.point[1:])
	r.take(at.point[:1])
	for i, moved := range along.Weights {
		if moved == 0 {
			continue
		}
		// A weight may be on its kink but for the move's rounding.
		kink := penalty.NearestKink(c.Penalty.At(i).Kinks(), c.Weights[i])
		if math.Abs(c.Weights[i]-kink) < 4*singleError*math.Abs(float64(moved)) {
			c.Weights[i] = kink
		}
	}
	c.Penalty.Confine(c.Weights)
	return dense.Finite(start - at.value)
}

// ray is the whole objective in the subspace of one move, whose factor lies between 0 and longest.
// Its expansions have the value of the whole, and the derivatives of the smooth terms.
type ray struct {
	*subspace
	line    *line
	longest float64
}

func (r ray) expand(point []float64) iterate {
	at := r.subspace.expand(point)
	change, _ := r.line.at(point[0])
	at.value += r.line.value + change
	return at
}

func (r ray) try(point []float64, _ iterate, _ bool) iterate { return r.expand(point) }

func (r ray) slope(at iterate, step []float64) float64 {
	_, slope := r.line.at(at.point[0] - step[0]*singleError) // on the side that the step came from
	return floats.Dot(at.gradient, step) + slope*step[0]
}

// newtonStep minimises the expansion plus the penalty.
func (r ray) newtonStep(at iterate) (step []float64, decrease float64) {
	// For any change of the factor, the best intercepts are own + change*following.
	size := len(at.point)
	r.interceptsOnly = true
	own, decrease := r.subspace.newtonStep(at)
	following, _ := r.subspace.newtonStep(iterate{at.point, math.Inf(1), at.hessian[:size], at.hessian})
	r.interceptsOnly = false
	slope := at.gradient[0] + floats.Dot(at.hessian[1:size], own[1:])
	flat := slope * slope * dense.InverseOrZero(tuning.FlatGain*tuning.FlatGain*at.value)
	curvature := max(at.hessian[0]+floats.Dot(at.hessian[1:size], following[1:]), 1e-12*at.hessian[0], flat)
	from := at.point[0]
	to := min(r.longest, r.line.minimise(slope-curvature*from, curvature))
	step = floats.AddScaledTo(make([]float64, size), own, to-from, following)
	step[0] = to - from
	before, _ := r.line.at(from)
	after, _ := r.line.at(to)
	return step, decrease - step[0]*(slope+curvature*step[0]/2) - (after - before)
}
