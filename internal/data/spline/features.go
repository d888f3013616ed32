package spline

import (
	"math"
	"slices"
)

// feature is a function by its values and slopes at the knots. Between two it is the cubic that those decide.
type feature struct {
	values, slopes []float64
	// share is that of the intervals over which it bends.
	share float64
}

// newFeature is to bend from knot a to knot b.
func (c *Curve) newFeature(a, b int) feature {
	return feature{make([]float64, len(c.Knots)), make([]float64, len(c.Knots)), float64(b-a) / float64(len(c.Knots)-1)}
}

// features lists them level by level, before Scale.
func (c *Curve) features() (all []feature) {
	ends := []int{0, len(c.Knots) - 1}
	if c.Shape == Free {
		all = c.arches()
	}
	for level := range c.Levels {
		for k := 1; level > 0 && k < len(ends); k++ {
			if a, b := ends[k-1], ends[k]; b-a > 1 {
				ends, k = slices.Insert(ends, k, (a+b)/2), k+1
				if c.Shape == Free {
					all = append(all, c.bumps(a, (a+b)/2, b)...)
				}
			}
		}
		for k := 0; k < len(ends) && (c.Shape == Ramps || c.Shape == Slopes && level == c.Levels-1); k++ {
			all = append(all, c.ramp(ends[max(0, k-1)], ends[k], ends[min(k+1, len(ends)-1)]))
		}
	}
	return all
}

// height is how large a feature is made. The integral of the square of a function's derivative of order k stays
// the same if it is made narrower by some factor, and lower by that to the power k - 1/2.
//
// The width is a share of the knots, and so of the data. As a share of the range, which for even
// knots is the same, a long tail would leave the bulk of a skewed column no room to bend.
func (c *Curve) height(f feature) float64 { return math.Pow(f.share, float64(c.Order)-0.5) }

// The features of a free curve are the hierarchical basis of cubic Hermite splines. A bump is 0, with the slope 0, at
// the ends of an interval on which all coarser features are cubics. Integrating by parts twice then shows that their second
// derivatives are orthogonal. So at order 2 a ridge is the integral of the squared second derivative, and a row has two non-zeros a level.

// arches are the two cubics that are 0 at both ends, and whose second derivatives are orthonormal on [0, 1].
func (c *Curve) arches() []feature {
	last := len(c.Knots) - 1
	even, odd := c.newFeature(0, last), c.newFeature(0, last)
	c.setCubic(even, 0, last, cubicOf(0, 0.5, 0, -0.5))
	c.setCubic(odd, 0, last, cubicOf(0, 1/math.Sqrt(12), 0, 1/math.Sqrt(12)))
	return []feature{even, odd}
}

// bumps are two functions on the interval from knot a to knot b, which give the curve any value and slope at knot m.
func (c *Curve) bumps(a, m, b int) []feature {
	width := c.Knots[b] - c.Knots[a]
	l, r := (c.Knots[m]-c.Knots[a])/width, (c.Knots[b]-c.Knots[m])/width
	// On [0, 1], these two pairs of a value and a slope have orthonormal second derivatives.
	var pair []feature
	for _, at := range [][2]float64{{l * r / math.Sqrt(3), (r - l) * math.Sqrt(3) / 2}, {0, 0.5}} {
		f := c.newFeature(a, b)
		size := c.height(f) * math.Sqrt(l*r)
		value, slope := size*at[0], size*at[1]
		c.setCubic(f, a, m, cubicOf(0, 0, value, slope*l))
		c.setCubic(f, m, b, cubicOf(value, slope*r, 0, 0))
		f.values[b], f.slopes[b] = 0, 0 // exactly, so that the row stays sparse
		pair = append(pair, f)
	}
	return pair
}

// setCubic makes a feature follow a cubic on [0, 1] from knot a to knot b.
func (c *Curve) setCubic(f feature, a, b int, p Cubic) {
	width := c.Knots[b] - c.Knots[a]
	for k := a; k <= b; k++ {
		t := (c.Knots[k] - c.Knots[a]) / width
		f.values[k], f.slopes[k] = p.At(t), (p[1]+t*(2*p[2]+t*3*p[3]))/width
	}
}

// ramp has a slope that rises evenly from 0 at knot a to its peak at knot m, and falls to 0 at knot b.
//
// The last level's ramps make every rising quadratic spline, with weights that are not negative. Those of the coarser
// levels add nothing new, but let a ridge charge less for a gentle bend than for a sharp one, as a multilevel norm does.
func (c *Curve) ramp(a, m, b int) feature {
	f, x := c.newFeature(a, b), c.Knots
	peak := c.height(f) / (x[b] - x[a])
	f.slopes[m] = peak
	for k := a + 1; k < b; k++ {
		if k < m {
			f.slopes[k] = peak * (x[k] - x[a]) / (x[m] - x[a])
		} else if k > m {
			f.slopes[k] = peak * (x[b] - x[k]) / (x[b] - x[m])
		}
	}
	for k := 1; k < len(x); k++ {
		f.values[k] = f.values[k-1] + (f.slopes[k-1]+f.slopes[k])/2*(x[k]-x[k-1])
	}
	return f
}
