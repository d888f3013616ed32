package newton

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// searchLasso searches along the new direction, and then along this move and the last one
// together, which is the method of parallel tangents. In a larger subspace the penalty's
// kinks would leave no room to move.
func (s *Solver) searchLasso() {
	fall := 0.0
	if len(s.moves) > 0 {
		fall = s.searchLine(s.moves[0], math.Inf(1))
	}
	if len(s.moves) > 1 && s.lasso.hessian == nil {
		s.moves[1].add(s.moves[0])
		fall += s.searchLine(s.moves[1], 2) // going further would compound the scores' rounding
		s.moves[0].add(s.moves[1])
	}
	s.searchOver(nil)
	s.Fall, s.Drifted = s.Fall+fall, s.Drifted || len(s.moves) > 0
}

func (m move) add(other move) {
	for i, weight := range other.weights {
		m.weights[i] += weight
	}
	for i, score := range other.scores {
		m.scores[i] += score
	}
}

// searchLine minimises over a factor of at most longest on one move, and the intercepts, by
// proximal Newton steps. It leaves what it took in the move, and returns the fall.
func (s *Solver) searchLine(along move, longest float64) float64 {
	const enough, mostSteps, mostHalvings = 2e-3, 12, 30
	space, line := s.newSubspace([]move{along}), newLine(s.weights, along.weights, s.engine.L1)
	at := space.expand(slices.Concat([]float64{0}, s.Intercepts))
	if math.IsNaN(at.value) {
		along.discard()
		return 0
	}
	space.correct(at)
	// The first rank speaks for all, since each has summed the penalty itself.
	total := func(at iterate) float64 {
		value := []float64{at.value + line.change(at.point[0])}
		s.part.share(value)
		return value[0]
	}
	start := total(at)
	value := start
	for range mostSteps {
		step, promise := space.proximalStep(at, line, longest)
		if !(promise > enough*(start-value)) {
			break
		}
		hidden, before := promise < 100*rounding*value, value
		for halvings, length := 0, 1.0; halvings < mostHalvings && value == before; halvings, length = halvings+1, length/2 {
			trial := space.expand(floats.AddScaledTo(make([]float64, len(step)), at.point, length, step))
			if found := total(trial); found <= value-length*promise/10 || hidden && found < 2*value {
				at, value = trial, min(found, math.Nextafter(value, 0))
			}
		}
		if hidden || value == before {
			break
		}
	}
	copy(s.Intercepts, at.point[1:])
	s.take(space, at.point[:1])
	for i, moved := range along.weights {
		if math.Abs(s.weights[i]) < 4*singleError*math.Abs(float64(moved)) { // zero, but for the move's rounding
			s.weights[i] = 0
		}
	}
	return finite(start - value)
}

// proximalStep minimises the expansion plus the L1 penalty, over one factor and the intercepts.
func (s *subspace) proximalStep(at iterate, line line, longest float64) (step []float64, promise float64) {
	// For any change of the factor, the best intercepts are own + change*following.
	size := len(at.point)
	s.interceptsOnly = true
	own, promise := s.newtonStep(at)
	following, _ := s.newtonStep(iterate{at.point, math.Inf(1), at.hessian[:size], at.hessian})
	s.interceptsOnly = false
	slope := at.gradient[0] + floats.Dot(at.hessian[1:size], own[1:])
	curvature := max(at.hessian[0]+floats.Dot(at.hessian[1:size], following[1:]), 1e-12*at.hessian[0], slope*slope*inverseOrZero(1e4*at.value))
	from := at.point[0]
	to := min(longest, line.minimise(slope-curvature*from, curvature))
	step = floats.AddScaledTo(make([]float64, size), own, to-from, following)
	step[0] = to - from
	promise -= step[0]*(slope+curvature*step[0]/2) + line.change(to) - line.change(from)
	step = append(step, promise)
	s.part.share(step)
	return step[:size], step[size]
}

// line is the L1 penalty along a direction, for factors from 0 on.
type line struct {
	// slope is the first. It rises at each kink, where a weight passes zero.
	slope float64
	kinks []kink
}

type kink struct{ at, rise float64 }

func newLine(weights []float64, direction []float32, l1 float64) (l line) {
	for i, single := range direction {
		d, w := float64(single), weights[i]
		if d*w < 0 {
			l.slope -= l1 * math.Abs(d)
			l.kinks = append(l.kinks, kink{-w / d, 2 * l1 * math.Abs(d)})
		} else {
			l.slope += l1 * math.Abs(d)
		}
	}
	slices.SortFunc(l.kinks, func(a, b kink) int { return cmp.Compare(a.at, b.at) })
	return l
}

// change is the penalty at a factor, less that at 0.
func (l line) change(factor float64) float64 {
	change := l.slope * factor
	for _, k := range l.kinks {
		if k.at >= factor {
			break
		}
		change += k.rise * (factor - k.at)
	}
	return change
}

// minimise finds the factor t at which slope*t + curvature*t^2/2 plus the penalty is least.
func (l line) minimise(slope, curvature float64) float64 {
	slope, low := slope+l.slope, 0.0
	for _, k := range l.kinks {
		if slope+curvature*k.at >= 0 {
			break
		}
		slope, low = slope+k.rise, k.at
	}
	return max(low, -slope*inverseOrZero(curvature))
}
