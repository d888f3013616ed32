package objective

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/sys/pages"
)

// This file serves a loss with a [loss.Kink].

// MakeMultipliers starts them at 0. The derivatives are then those of an augmented Lagrangian, which also needs its Smoothing.
func (s *Scores) MakeMultipliers() { s.Multipliers = pages.Make[float64](len(s.values)) }

// KinkSums are sums over the rows, of their weighted losses, and of the smoothed slopes g at their residuals r.
type KinkSums struct {
	// Slack is the loss less g r, which is the rows' part of the duality gap.
	Loss, Slack float64
	// Outlying is what the losses would fall by if no residual were beyond a limit.
	Outlying float64
	// Curved counts the rows that lie on their parabolas.
	Curved float64
	// Farthest is the largest residual of a row that has a slope.
	Farthest float64
}

// SumKinks reads no row.
func (s *Scores) SumKinks(intercepts []float64, limit float64) KinkSums {
	var lock sync.Mutex
	farthest := 0.0
	sums := s.sum(4, func(t *scoreThread, b *scoreBlock, sums []float64) {
		s.load(t, b, intercepts)
		t.Exact = true
		s.loss.Derivatives(&t.Batch)
		var loss, slack, outlying, curved, far float64
		for i, weight := range t.Weight {
			below, above := s.loss.Kink.Slopes(t.Label[i])
			r := t.Scores[i] - t.Label[i]
			value := weight * -min(-below*r, -above*r)
			loss, slack = loss+value, slack+(value-t.Slope[i]*r)
			if t.Curvature[i] > 0 {
				curved++
			}
			if math.Abs(r) > limit {
				outlying += value * (1 - limit/math.Abs(r))
			}
			if math.Abs(r) > far && t.Slope[i] != 0 {
				far = math.Abs(r)
			}
		}
		floats.Add(sums, []float64{loss, slack, outlying, curved})
		lock.Lock()
		defer lock.Unlock()
		farthest = max(farthest, far)
	})
	return KinkSums{sums[0], sums[1], sums[2], sums[3], farthest}
}

// UpdateMultipliers sets each to its row's slope, which is a step of the method of multipliers. It reads no row.
func (s *Scores) UpdateMultipliers(intercepts []float64) {
	s.sum(0, func(t *scoreThread, b *scoreBlock, _ []float64) {
		s.load(t, b, intercepts)
		for i, y := range t.Label {
			below, above := s.loss.Kink.Slopes(y)
			t.Multiplier[i] = max(below, min(above, t.Multiplier[i]+(t.Scores[i]-y)/s.Smoothing.Width))
		}
	})
}

// lossOf is that of a thread's batch, and never the smoothed one. It also finds the derivatives.
func (s *Scores) lossOf(t *scoreThread) (sum float64) {
	if smooth := s.loss.Derivatives(&t.Batch); s.Multipliers == nil {
		return smooth
	}
	for i, weight := range t.Weight {
		sum += weight * s.loss.Value(t.Scores[i:i+1], t.Label[i])
	}
	return sum
}

// eachKink visits this rank's rows, with the intercept at which each has no residual under no weights.
func (s *Spec) eachKink(visit func(at, label, weight float64)) {
	for _, shard := range s.Shards {
		for i := range shard.Len() {
			at := shard.Label(i)
			if shard.Offsets != nil {
				at -= shard.Offsets[i]
			}
			visit(at, shard.Label(i), shard.Weight(i))
		}
	}
}

// BestKink is the best intercept under no weights: a weighted quantile, which it finds a few bits at a time.
func (s *Spec) BestKink() float64 {
	const bits, sign = 11, 1 << 63
	key := uint64(0) // which orders numbers as their values do
	for known := 0; known < 64; known += bits {
		// The slope of the losses is sums[0] below the candidates, and rises by each later sum.
		sums := make([]float64, 1+1<<bits)
		s.eachKink(func(at, label, weight float64) {
			own := math.Float64bits(at)
			own ^= uint64(int64(own)>>63) | sign
			below, above := s.Loss.Kink.Slopes(label)
			if own < key {
				below = above
			} else if (own^key)>>(64-known) == 0 {
				sums[1+own<<known>>(64-bits)] += weight * (above - below)
			}
			sums[0] += weight * below
		})
		s.Comm.Allreduce(sums, collective.Sum)
		digit, slope := 0, sums[0]
		for bin := range 1 << bits {
			if sums[1+bin] > 0 {
				if digit, slope = bin, slope+sums[1+bin]; slope >= 0 {
					break
				}
			}
		}
		key |= uint64(digit) << (64 - bits) >> known
	}
	return math.Float64frombits(key ^ (uint64(int64(^key)>>63) | sign))
}

// TypicalResidual is the geometric mean of those under an intercept alone, which outliers hardly move. It leaves out
// those of 0, and is 1 if there is no other. All ranks call it together.
func (s *Spec) TypicalResidual(intercept float64) float64 {
	sums := make([]float64, 2)
	s.eachKink(func(at, _, weight float64) {
		if at != intercept {
			floats.Add(sums, []float64{weight * math.Log2(math.Abs(at-intercept)), weight})
		}
	})
	if s.Comm.Allreduce(sums, collective.Sum); sums[1] == 0 {
		return 1
	}
	return float64(float32(math.Exp2(max(-100, min(100, sums[0]/sums[1]))))) // the rounding hides the order of the sums
}
