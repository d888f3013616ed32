package crossval

import (
	"math"
	"slices"
)

// walk is a range of l2 that starts at a guess and grows towards the best value. Fits far
// from the best cost most and say least, so few are made, and none needs a proof.
type walk struct {
	guess, floor, ceiling float64
	// rows counts the held-out ones of all folds.
	rows float64
	// automatic is as in the [Plan].
	automatic bool
	// reach is how many values below the best are tried. If it is above 1, a path that is
	// not automatic also goes up until the loss has plainly risen.
	reach int
	// leaps says that far smaller penalties are tried while the loss stays flat.
	leaps bool
	// accuracy is that of the next steps.
	accuracy float64
	// sample is the share of the rows that the fits train on, while they are of a sample, and otherwise 0.
	sample float64
}

// Shape is what a walk needs to know of a problem. None of it depends on the ranks or workers.
type Shape struct {
	Rows, Features, Outputs float64
	// Values is the number in a mean row, and SquaredNorm the square of a typical row's length.
	Values, SquaredNorm float64
	// Evidence is how many of the rows count: fewer, if their weights differ or an outcome is rare.
	Evidence float64
	// Dispersion is the labels' variance over what the loss supposes. It is 1 where the scores have the labels' units.
	Dispersion float64
	// Narrow says that the Hessian is small enough to be formed, and Quadratic that it is constant.
	Narrow, Quadratic bool
	// Kinked says that the loss has a kink, and so takes several times the rounds.
	Kinked bool
}

// Guess is the penalty of a normal prior under which the features explain a fair part of the labels:
// log-odds or logarithms of the variance 3, or three quarters of the variance of quantities.
func (s Shape) Guess() float64 {
	const signal = 3
	guess := s.Dispersion * s.SquaredNorm / (signal * s.Rows)
	if !(guess > 1e-100 && guess < 1e100) { // the rows are empty
		return 1
	}
	return guess
}

// LightPenalty is the guess, made so small where the rows far outnumber the features that it shrinks next to nothing.
func (s Shape) LightPenalty() float64 {
	const rowsEach = 10
	return s.Guess() * min(1, rowsEach*max(1, s.Features)/s.Rows)
}

// work is that of a round, in about nanoseconds of a core. Under a loss with a kink it is that of the rounds which gain as much.
func (s Shape) work() float64 {
	const kinkedRounds = 8
	return s.Outputs * (s.Rows*(50+2*s.Values) + 10*s.Features) * float64(1+(kinkedRounds-1)*one(s.Kinked))
}

// automaticFolds is how many folds an automatic search holds out in turn. Noise in the held-out loss moves
// the best penalty by little once some thousands of rows count, and hundreds do where more would be costly.
func (s Shape) automaticFolds(plan Plan) int {
	const ample, least, affordable, leastOfGroups = 2500, 500, 5e6, 3
	each := s.Evidence / float64(plan.Folds)
	folds := max(math.Ceil(least/each), min(math.Ceil(ample/each), math.Floor(affordable/s.work())))
	return int(min(float64(plan.Folds), max(folds, float64(1+(leastOfGroups-1)*one(plan.Grouped)))))
}

// A fit ends once a round gains less than one of these shares of the objective. The held-out loss is then
// off by up to about errorRatio times what it gained.
const (
	Closely, roughly = 1e-5, 1e-3
	errorRatio       = 3
)

// BeginWalk starts an open search for l2.
func (s *Search) BeginWalk(plan Plan, shape Shape, splits []Split) {
	// Where a long path takes a moment, or for cv some seconds, there is no reason to save.
	const momentary, brief = 1e6, 2e7
	guess, automatic := shape.Guess(), plan.Automatic
	// A feature's curvature is about guess rows / features. The floor is what rounding leaves of that, and
	// the ceiling holds every weight to a tenth of its way.
	w := &walk{
		guess: guess, floor: guess * min(1e-3, 1e-12*shape.Rows/max(1, shape.Features)), ceiling: 100 * guess * shape.Rows,
		automatic: automatic, reach: 1, leaps: shape.Narrow && shape.Quadratic, accuracy: roughly,
	}
	s.walk = w
	for _, split := range splits {
		w.rows += split.Weight
	}
	if work := shape.work(); work < momentary || !automatic && work < brief {
		w.reach, w.leaps, w.accuracy = 2*len(s.grid().steps), shape.Narrow, Closely
	}
	if plan.Proven {
		w.accuracy = 0
	}
	w.guess = s.grid().near(guess)
	for i := range s.paths {
		s.paths[i].add(w.guess)
	}
}

// adjust completes a step.
func (w *walk) adjust(step *Step, p *path, last *Step) {
	// Weights that have grown under a far smaller penalty are a worse start than none.
	const farAbove = 50
	step.Accuracy, step.Continues = w.accuracy, step.Continues && step.L2 < farAbove*last.L2
	step.Sample = w.sample
	if w.accuracy <= Closely {
		return
	}
	for _, fit := range p.fits[step.Fold] {
		if fit != nil && (step.rival == 0 || fit.Loss < step.rival) {
			step.rival = fit.Loss
		}
	}
}

// Suffices reports whether a fit may end, given the share of the objective that its last round
// gained, and a function that measures its held-out loss. Every rank calls that, or none does.
func (s Step) Suffices(decrease float64, loss func() float64) bool {
	const plainly, settling = 20, 1e-2
	if s.Accuracy == 0 {
		return false
	}
	return decrease < s.Accuracy || s.rival > 0 && decrease < settling && loss() > s.rival*(1+plainly*decrease)
}

// curve is the mean of some folds along a path.
type curve struct {
	losses []float64
	// costs add what leaving the guess must be worth, and errors say how far they may be off.
	costs, errors []float64
	baseline      float64
	best          int
}

// curveOf weighs the held-out loss against a prior on the penalty's logarithm: normal, about the guess.
// That decides where the rows are too few to, or the classes separate and no penalty would be small enough.
func (s *Search) curveOf(p *path, folds [][]*Fit) (c curve) {
	// Each decade from the guess must also gain a share of the loss, which is more than rounding or other ranks can
	// change. Below a share of the baseline a fit is exact.
	const priorDecades, worthADecade, exact = 2, 5e-4, 1e-10
	c.baseline, _ = average(folds, 0, func(f *Fit) float64 { return f.Baseline })
	for k, value := range p.values {
		loss, _ := average(folds, k, func(f *Fit) float64 { return f.Loss })
		decrease, _ := average(folds, k, func(f *Fit) float64 { return f.Decrease })
		loss += exact * c.baseline
		decades, dispersion := math.Abs(math.Log10(value/s.walk.guess)), 2*loss
		if s.classes {
			dispersion = min(1, 2*c.baseline)
		}
		cost := loss*(1+worthADecade*decades) + dispersion*decades*decades/(2*priorDecades*priorDecades*s.walk.rows)
		c.losses, c.costs, c.errors = append(c.losses, loss), append(c.costs, cost), append(c.errors, errorRatio*decrease*loss)
		if cost < c.costs[c.best] || cost == c.costs[c.best] && value == s.walk.guess {
			c.best = k
		}
	}
	return c
}

// extendWalk adds a value to a path whose best is not yet known on some finished folds, or has a close call fitted again.
func (s *Search) extendWalk(p *path, folds [][]*Fit) {
	c := s.curveOf(p, folds)
	if s.leaveSample(p, c) {
		return
	}
	if value, more := s.nextValue(p, c, folds); more {
		p.add(value)
		return
	}
	if len(folds) < s.Folds || !s.walk.automatic {
		return
	}
	// How far a rough fit has come depends on the workers, and the choice must not.
	for k := range c.costs {
		if k == c.best || c.costs[k]-c.costs[c.best] >= c.errors[k]+c.errors[c.best] {
			continue
		}
		s.walk.accuracy = Closely
		for _, fits := range folds {
			for _, place := range []int{k, c.best} {
				if fits[place] != nil && fits[place].Decrease >= Closely {
					fits[place] = nil
				}
			}
		}
	}
}

func (s *Search) nextValue(p *path, c curve, folds [][]*Fit) (value float64, more bool) {
	w, g, last := s.walk, s.grid(), len(p.values)-1
	beside := func(k, steps int) float64 { return g.at(g.above(p.values[k]) + steps) }
	untried := func(value float64) bool {
		return value >= w.floor && value <= w.ceiling && !slices.Contains(p.values, value)
	}
	risen := func(k int) bool { return c.losses[k] > overfitted*c.losses[c.best] && c.costs[k] > c.costs[c.best] }
	if w.reach > 1 && !w.automatic && !risen(0) && untried(beside(0, 1)) {
		return beside(0, 1), true
	}
	for k := c.best; k < c.best+w.reach && k <= last && !risen(k) && p.values[k] == beside(c.best, c.best-k); k++ {
		if untried(beside(k, -1)) {
			return beside(k, -1), true
		}
	}
	// Where the penalty does not matter, a larger one has nothing to offer either.
	flat := c.best < last && p.values[c.best] == w.guess && math.Abs(c.losses[c.best+1]-c.losses[c.best]) < gain*c.losses[c.best]
	if untried(beside(c.best, 1)) && (!flat || !w.automatic) {
		return beside(c.best, 1), true
	}
	if s.Metric != Loss && last > 0 { // its best may lie beyond that of the loss
		costs := make([]float64, last+1)
		for k := range costs {
			costs[k], _ = average(folds, k, func(f *Fit) float64 { return s.Metric.cost(f.Value) })
		}
		if costs[0] < slices.Min(costs[1:])-gain && untried(beside(0, 1)) {
			return beside(0, 1), true
		} else if costs[last] < slices.Min(costs[:last])-gain && untried(beside(last, -1)) {
			return beside(last, -1), true
		}
	}
	// A label may follow the small difference of two columns, as a duration does two timestamps. Until the
	// penalty is within four decades of that direction's curvature, the loss does not show it.
	const leapDecades, explained = 4, 1e-2
	leap := max(beside(last, -leapDecades*len(g.steps)), g.at(g.above(w.floor)))
	separated := s.classes && c.losses[c.best] < explained*c.baseline
	return leap, w.leaps && !risen(last) && !separated && leap < p.values[last]/100
}
