package crossval

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

const (
	// A gain counts if it is this share of the loss, or this much AUC or accuracy.
	gain = 1e-4
	// A loss that is so many times the best shows that the path has left the best behind.
	overfitted = 1.05
)

// grid is the round values that a path takes. Being round, they are easy to type again,
// and the rounding of a sum over the ranks does not move them.
type grid struct {
	// steps are those of each decade.
	steps []float64
	// A path spans from least to most decades, unless it plainly overfits before.
	least, most int
}

var fineSteps = []float64{1, 1.5, 2, 3, 5, 7}

// Rounded is a round value within a fifth of x.
func Rounded(x float64) float64 { return grid{steps: fineSteps}.near(x) }

// The l1 penalty is in the units of a slope and l2 in those of its square, so l2
// needs twice the range, in steps twice as long. Near its best the loss is so flat that two values a
// decade miss it by a few tenths of a percent.
func (s *Search) grid() grid {
	if s.walk != nil && s.walk.automatic {
		return grid{steps: []float64{1, 3}}
	}
	if s.alongL1 {
		return grid{steps: fineSteps, least: 3, most: 7}
	}
	return grid{steps: []float64{1, 2, 5}, least: 6, most: 16}
}

// at is value number k, where value 0 is 1.
func (g grid) at(k int) float64 {
	decade := int(math.Floor(float64(k) / float64(len(g.steps))))
	value, _ := strconv.ParseFloat(fmt.Sprintf("%ge%d", g.steps[k-decade*len(g.steps)], decade), 64)
	return value
}

// above is the number of the first value that is at least x.
func (g grid) above(x float64) int {
	k := (int(math.Floor(math.Log10(x))) - 1) * len(g.steps)
	for g.at(k) < x {
		k++
	}
	return k
}

func (g grid) near(x float64) float64 {
	return g.at(g.above(x / math.Pow(10, 0.5/float64(len(g.steps)))))
}

// Begin puts the top of an open search where the model has next to no weights. It takes the
// largest entry of the gradient at no weights, at which the lasso has none, and the curvature
// along that gradient, ten times which holds a ridge to a tenth of its way.
func (s *Search) Begin(largestSlope, curvature float64) {
	top := 10 * curvature
	if s.alongL1 {
		top = largestSlope
	}
	if !(top > 1e-100 && top < 1e100) { // the features say nothing of the labels
		top = 1
	}
	for i := range s.paths {
		s.paths[i].add(s.grid().at(s.grid().above(top * (1 - 1e-6))))
	}
}

// extendDown lengthens a path that has not passed its best penalty on some finished folds: by a
// value while the first fold scouts, and then by a decade.
func (s *Search) extendDown(p *path, folds [][]*Fit) {
	if s.passedBest(folds) {
		return
	}
	g, more := s.grid(), 1
	if len(folds) > 1 {
		more = len(g.steps)
	}
	for range min(more, g.most*len(g.steps)+1-len(p.values)) {
		p.add(g.at(g.above(p.values[len(p.values)-1]) - 1))
	}
}

// passedBest reports whether smaller penalties have nothing to offer.
//
// The last few must have gained nothing. That alone could be a plateau between columns of
// unlike sizes, so the path must also be long, or its loss well above the best.
func (s *Search) passedBest(folds [][]*Fit) bool {
	const patience = 3
	g, n := s.grid(), len(folds[0])
	if n <= patience {
		return false
	}
	losses, costs := make([]float64, n), make([]float64, n)
	for k := range n {
		losses[k], _ = average(folds, k, func(f *Fit) float64 { return f.Loss })
		costs[k], _ = average(folds, k, func(f *Fit) float64 { return s.Metric.cost(f.Value) })
	}
	// Classes that separate reward ever smaller penalties with ever smaller gains.
	const separated = 1e-3
	if s.classes && losses[n-1] < separated*losses[0] {
		return true
	}
	gained := func(series []float64) float64 {
		return slices.Min(series[:n-patience]) - slices.Min(series[n-patience:])
	}
	if gained(losses) > gain*slices.Min(losses) || s.Metric != Loss && gained(costs) > gain {
		return false
	}
	return n > g.least*len(g.steps) || losses[n-1] > overfitted*slices.Min(losses)
}

// average is the mean of a figure over the folds, which count by their weight, and its standard error.
func average(folds [][]*Fit, k int, of func(*Fit) float64) (mean, stdError float64) {
	var weight, squares float64
	for _, fits := range folds {
		weight, mean = weight+fits[k].Weight, mean+fits[k].Weight*of(fits[k])
	}
	mean /= weight
	for _, fits := range folds {
		squares += fits[k].Weight / weight * (of(fits[k]) - mean) * (of(fits[k]) - mean)
	}
	return mean, math.Sqrt(squares / float64(max(1, len(folds)-1)))
}
