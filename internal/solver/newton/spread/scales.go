package spread

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// scaling gives the factor on a feature's steps, from its diagonal. The zero value gives 1.
//
// Beyond a knee the factor falls with the diagonal's root. Dividing by the diagonal itself would leave the common
// features, which are correlated, as slow as the rare ones were. But a diagonal beyond what the median
// feature would have in every row comes from the column's units, and those are divided out.
type scaling struct{ inverseKnee, inverseTop float64 }

func (s scaling) of(single float32) float32 {
	if s == (scaling{}) {
		return 1
	}
	diagonal := float64(single)
	square := 1 + diagonal*s.inverseKnee
	if beyond := diagonal * s.inverseTop; beyond > 1 {
		square *= beyond
	}
	return float32(1 / math.Sqrt(square))
}

// scalingFor has the highest knee that gives the wanted trace. It is no lower than the ridge, or the median diagonal.
func (l *Layout) scalingFor(diagonals []float64, d Diagonal) scaling {
	const bins, bias = 256, 127 // by a float32's exponent
	n, histogram := l.Numbering, make([]float64, 2*bins)
	sums, counts := histogram[:bins], histogram[bins:]
	for _, diagonal := range diagonals[l.first/l.matrix.FeatureStep : n.ownEnd] {
		bin := math.Float32bits(float32(diagonal)) >> 23 % bins
		if sums[bin] += diagonal; diagonal > 2*leastSquare*n.rows { // some row gives it curvature
			counts[bin]++
		}
	}
	n.comm.Allreduce(histogram, collective.Sum)
	middleOf := func(bin int) float64 { return math.Ldexp(math.Sqrt2, bin-bias) }
	median := 0
	for below, half := counts[0], floats.Sum(counts)/2; below < half; below += counts[median] {
		median++
	}
	lowest := max(d.Ridge, middleOf(median))
	s := scaling{inverseTop: 1 / (n.rows * middleOf(median))}
	for bin := bins - 1; middleOf(bin) > lowest; bin-- {
		s.inverseKnee = 1 / middleOf(bin)
		trace := 0.0
		for other, sum := range sums {
			trace += sum * float64(s.of(float32(middleOf(other))))
		}
		if trace <= d.WantedTrace {
			return s
		}
	}
	s.inverseKnee = 1 / lowest
	return s
}
