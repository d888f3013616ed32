package newton

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver/newton/spread"
	"localsgd/kernels/dense"
)

// line is a penalty along a direction, for factors from 0 on. All ranks call its methods
// together, and get the same answers.
type line struct {
	layout *spread.Layout
	// value and slope are those at 0.
	value, slope float64
	// longest is the factor at which the first weight reaches its bound.
	longest float64
	// kinks are where this rank's weights meet one of the penalty's, and the slope rises.
	kinks []kink
}

type kink struct{ at, rise float64 }

func newLine(layout *spread.Layout, penalties *penalty.Set, weights []float64, direction []float32) *line {
	l, sums, free := &line{layout: layout, longest: math.Inf(1)}, make([]float64, 2), penalties.Unbounded()
	for i, single := range direction {
		d, w := float64(single), weights[i]
		if d == 0 {
			continue
		}
		// Up to its bound, a weight's penalty is that of any other.
		below, above := free.Slopes(w)
		sums[0], sums[1] = sums[0]+free.Value(w), sums[1]+max(d*below, d*above)
		for _, place := range free.Kinks() {
			if at := (place - w) / d; at > 0 {
				below, above := free.Slopes(place)
				l.kinks = append(l.kinks, kink{at, (above - below) * math.Abs(d)})
			}
		}
		if penalties.HasBounds() {
			l.longest = min(l.longest, (penalties.At(i).Nearest(math.Copysign(math.Inf(1), d))-w)/d)
		}
	}
	if penalties.HasBounds() {
		negated := []float64{-l.longest}
		layout.Combine(negated, collective.Max)
		l.longest = max(0, -negated[0])
	}
	layout.Combine(sums, collective.Sum)
	l.value, l.slope = sums[0], sums[1]
	return l
}

// at returns the penalty at a factor less that at 0, and its slope there.
func (l *line) at(factor float64) (change, slope float64) {
	sums := make([]float64, 2)
	for _, k := range l.kinks {
		if k.at < factor {
			sums[0], sums[1] = sums[0]+k.rise*(factor-k.at), sums[1]+k.rise
		}
	}
	l.layout.Combine(sums, collective.Sum)
	return l.slope*factor + sums[0], l.slope + sums[1]
}

// minimise finds the factor t at which slope*t + curvature*t^2/2 plus the penalty is least. The kinks
// lie on many ranks, so it narrows an interval around t by a histogram of their rises.
func (l *line) minimise(slope, curvature float64) float64 {
	const bins, mostTurns, precision = 256, 12, 1e-12
	slope += l.slope // from here on, it includes the rises below low
	low, high := 0.0, dense.Finite(-slope*dense.InverseOrZero(curvature))
	if curvature == 0 { // the last kink is as far as it can pay to go
		last := []float64{0}
		for _, k := range l.kinks {
			last[0] = max(last[0], k.at)
		}
		l.layout.Combine(last, collective.Max)
		high = dense.Finite(2 * last[0])
	}
	inside := l.kinks
	for turn := 0; turn < mostTurns && high-low > precision*high; turn++ {
		rises, width := make([]float64, bins), (high-low)/bins
		binOf := func(k kink) int { return int(min(bins, (k.at-low)/width)) }
		for _, k := range inside {
			if bin := binOf(k); bin < bins {
				rises[bin] += k.rise
			}
		}
		l.layout.Combine(rises, collective.Sum)
		bin := 0
		for ; bin < bins-1 && slope+rises[bin]+curvature*(low+float64(bin+1)*width) < 0; bin++ {
			slope += rises[bin]
		}
		var next []kink
		for _, k := range inside {
			if binOf(k) == bin {
				next = append(next, k)
			}
		}
		inside, low, high = next, low+float64(bin)*width, low+float64(bin+1)*width
		if rises[bin] == 0 {
			return max(low, -slope*dense.InverseOrZero(curvature))
		}
	}
	return low
}
