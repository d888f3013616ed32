package objective

import (
	"math"
	"runtime"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/schema"
)

// SumLabels adds this rank's weighted labels to sums, or for several outputs each class's weight. It returns the whole weight.
func (s *Spec) SumLabels(sums []float64) (weight float64) {
	for _, shard := range s.Shards {
		for i := range shard.Info {
			row := &shard.Info[i]
			weight += row.Weight
			if len(sums) > 1 {
				sums[int(row.Label)] += row.Weight
			} else {
				sums[0] += row.Weight * row.Label
			}
		}
		runtime.KeepAlive(shard)
	}
	return weight
}

// MeanLabels returns the weighted mean label, or each class's share. All ranks call it together.
func (s *Spec) MeanLabels() []float64 {
	sums := make([]float64, 1+s.Loss.Outputs())
	sums[0] = s.SumLabels(sums[1:])
	s.Comm.Allreduce(sums, collective.Sum)
	return floats.ScaleTo(sums[1:], 1/sums[0], sums[1:])
}

// HasOffsets reports whether the rows add offsets to their scores.
func (s *Spec) HasOffsets() bool { return s.Shards[0].Offsets != nil }

// AllowForOffsets corrects the intercept that [loss.Loss.BestIntercept] gave. Under a log link the
// result is the best one, which matters because Newton's method comes down an exponential by
// only 1 a step. It is the best for a loss with a kink too, and otherwise a start. All ranks call it together.
func (s *Spec) AllowForOffsets(intercepts []float64) {
	if s.Loss.Kink != nil {
		intercepts[0] = s.BestKink()
		return
	} else if !s.HasOffsets() {
		return
	}
	sums := make([]float64, 2)
	for _, rows := range s.Shards {
		for i, offset := range rows.Offsets {
			above, below := offset, 1.0
			if s.Loss.Link == schema.LogLink {
				above, below = rows.Label(i)*math.Exp((1-s.Loss.Power)*offset), math.Exp((2-s.Loss.Power)*offset)
			}
			sums[0], sums[1] = sums[0]+rows.Weight(i)*above, sums[1]+rows.Weight(i)*below
		}
	}
	s.Comm.Allreduce(sums, collective.Sum)
	if s.Loss.Link != schema.LogLink {
		intercepts[0] -= sums[0] / sums[1]
	} else if sums[0] > 0 {
		intercepts[0] = math.Log(sums[0] / sums[1])
	}
}
