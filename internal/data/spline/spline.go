// Package spline makes the features of a smooth column. It is pure Go, and what it computes is part of the model format.
//
// The features are chosen so that a plain ridge on their weights is a penalty on the curve's bending. So a solver needs
// to know nothing of curves. The column's line is a feature of its own, and is none of these.
package spline

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// The range of a curve's Order.
const (
	LeastOrder = 2
	MostOrder  = 4
)

// A Shape says what the weights of a curve's features mean.
type Shape string

// The shapes.
const (
	// Free is a cubic spline with a continuous slope, which is 0 at both ends.
	Free Shape = "free"
	// Ramps are quadratic splines that never fall. So the curve rises if no weight is negative.
	Ramps Shape = "ramps"
	// Slopes are the ramps of the last level alone. Each weight is in proportion to the slope at one knot.
	Slopes Shape = "slopes"
)

// mostIntervals is the number between all the knots. A free curve has two features for each knot, and so needs half as many.
func (s Shape) mostIntervals() int {
	if s == Free {
		return 8
	}
	return 16
}

// Curve is what a model keeps of a smooth column.
type Curve struct {
	Shape Shape `json:"shape"`
	// Knots rise, from the least value of the training data to the largest. Beyond those, the features keep their last value.
	Knots []float64 `json:"knots"`
	// The first of the Levels has no knots but the ends, and each later one halves every interval.
	Levels int `json:"levels"`
	// Order is that of the derivative whose square the ridge stands for. A higher one makes the finer levels smaller.
	Order int `json:"order"`
	// Scale multiplies the features. A smaller one makes the same ridge a heavier penalty.
	Scale float64 `json:"scale"`
}

// New puts knots at quantiles of a sample, which it sorts. All values lie from lowest to highest.
// It returns nil if there are too few different ones for a curve.
func New(shape Shape, sample []float64, lowest, highest float64) *Curve {
	slices.Sort(sample)
	var values, counts []float64
	for i, x := range sample {
		if i == 0 || x != sample[i-1] {
			values, counts = append(values, x), append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	if len(values) < 3 {
		return nil
	}
	intervals := min(shape.mostIntervals(), len(values)-1)
	c, below := &Curve{Shape: shape, Knots: []float64{lowest}, Order: LeastOrder, Scale: 1}, cappedSums(counts, intervals)
	for k, place := 1, 0; k < intervals; k++ {
		quantile := sort.SearchFloat64s(below, below[len(below)-1]*float64(k)/float64(intervals))
		place = min(max(quantile, place+1), len(values)-1-(intervals-k))
		c.Knots = append(c.Knots, values[place])
	}
	c.Knots = append(c.Knots, highest)
	c.Levels = c.mostLevels()
	return c
}

// cappedSums adds up counts, of which none may be more than one interval's share of the total.
// Otherwise a value that most rows have, as 0 often is, would be most of the quantiles.
func cappedSums(counts []float64, intervals int) []float64 {
	rest, left := floats.Sum(counts), float64(intervals)
	for _, count := range slices.Backward(slices.Sorted(slices.Values(counts))) {
		if count <= rest/left {
			break
		}
		rest, left = rest-count, left-1
	}
	for i := range counts {
		counts[i] = min(counts[i], rest/left)
	}
	return floats.CumSum(counts, counts)
}

// mostLevels is the number that uses all the knots.
func (c *Curve) mostLevels() int { return 1 + bits.Len(uint(len(c.Knots)-2)) }

// Valid reports whether a curve that was read from a file can be used.
func (c *Curve) Valid() bool {
	for k := 1; k < len(c.Knots); k++ {
		if width := c.Knots[k] - c.Knots[k-1]; !(width > 0 && width <= math.MaxFloat64) {
			return false
		}
	}
	return slices.Contains([]Shape{Free, Ramps, Slopes}, c.Shape) && len(c.Knots) >= 2 && len(c.Knots) <= c.Shape.mostIntervals()+1 &&
		c.Levels >= 1 && c.Levels <= c.mostLevels() && c.Order >= LeastOrder && c.Order <= MostOrder && c.Scale > 0
}

// Size is the number of features. The curve may be nil.
func (c *Curve) Size() int {
	if c == nil {
		return 0
	}
	return c.SizeAt(c.Levels)
}

// SizeAt is what Size would be with so many levels. Unless the shape is Slopes, the features are then the first of those with more.
func (c *Curve) SizeAt(levels int) (size int) {
	intervals := func(level int) int { return min(1<<level, len(c.Knots)-1) }
	switch {
	case levels == 0:
		return 0
	case c.Shape == Free:
		return 2 * intervals(levels-1)
	case c.Shape == Slopes:
		return intervals(levels-1) + 1
	}
	for level := range levels {
		size += intervals(level) + 1
	}
	return size
}

// Hold moves a value into the range of the training data.
func (c *Curve) Hold(x float64) float64 {
	if last := c.Knots[len(c.Knots)-1]; x > last { // min and max are slower, for the sake of NaN
		return last
	} else if x < c.Knots[0] {
		return c.Knots[0]
	}
	return x
}

// Shares gives each feature's width, as a share of the intervals. One more of Order multiplies the feature by it.
func (c *Curve) Shares() (shares []float64) {
	for _, f := range c.features() {
		shares = append(shares, f.share)
	}
	return shares
}

// Peaks gives each feature's steepest slope, unless the shape is Free.
func (c *Curve) Peaks() (peaks []float64) {
	for _, f := range c.features() {
		peaks = append(peaks, c.Scale*slices.Max(f.slopes))
	}
	return peaks
}
