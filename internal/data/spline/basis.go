package spline

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Cubic has the coefficients of 1, t, t^2 and t^3.
type Cubic [4]float64

// cubicOf has a value and a slope at 0, and at 1.
func cubicOf(value0, slope0, value1, slope1 float64) Cubic {
	rise := value1 - value0
	return Cubic{value0, slope0, 3*rise - 2*slope0 - slope1, slope0 + slope1 - 2*rise}
}

// At is its value.
func (p *Cubic) At(t float64) float64 { return p[0] + t*(p[1]+t*(p[2]+t*p[3])) }

// Basis is a curve's features in the form that is quick to compute. It may be shared between goroutines.
type Basis struct {
	knots []float64
	// pieces has, for each interval between two knots, the features that are not 0 there.
	pieces [][]piece
}

// piece is a feature as a function of the share of an interval that lies below a value.
type piece struct {
	Cubic
	feature uint32
}

// Basis is nil for a nil curve.
func (c *Curve) Basis() *Basis {
	if c == nil {
		return nil
	}
	b := &Basis{knots: c.Knots, pieces: make([][]piece, len(c.Knots)-1)}
	for n, f := range c.features() {
		for k := range b.pieces {
			width := c.Knots[k+1] - c.Knots[k]
			p := cubicOf(f.values[k], f.slopes[k]*width, f.values[k+1], f.slopes[k+1]*width)
			if floats.Scale(c.Scale, p[:]); p != (Cubic{}) {
				b.pieces[k] = append(b.pieces[k], piece{p, uint32(n)})
			}
		}
	}
	return b
}

// Append adds the features of a value to a row's non-zeros, and numbers them from first.
func (b *Basis) Append(index []uint32, values []float64, first uint32, x float64) ([]uint32, []float64) {
	interval := 0
	for _, knot := range b.knots[1 : len(b.knots)-1] {
		interval += int(^math.Float64bits(x-knot) >> 63) // a search would mispredict its branches
	}
	pieces, t := b.pieces[interval], (x-b.knots[interval])/(b.knots[interval+1]-b.knots[interval])
	if t < 0 {
		t = 0
	} else if t > 1 {
		t = 1
	}
	n, room := len(index), len(index)+len(pieces)
	index, values = slices.Grow(index, len(pieces))[:room], slices.Grow(values, len(pieces))[:room]
	for i := range pieces {
		value := pieces[i].At(t)
		if index[n], values[n] = first+pieces[i].feature, value; value != 0 {
			n++
		}
	}
	return index[:n], values[:n]
}

// Sum is the curve that some weights make: a cubic for each interval.
func (b *Basis) Sum(weight func(feature int) float64) []Cubic {
	sums := make([]Cubic, len(b.pieces))
	for k, pieces := range b.pieces {
		for _, p := range pieces {
			floats.AddScaled(sums[k][:], weight(int(p.feature)), p.Cubic[:])
		}
	}
	return sums
}
