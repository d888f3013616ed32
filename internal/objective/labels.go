package objective

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// MeanLabels returns the weighted mean label, or each class's share. All ranks call it together.
func (e *Engine) MeanLabels() []float64 {
	sums := make([]float64, 1+e.Loss.Outputs())
	labels := sums[1:]
	for _, shard := range e.Shards {
		for i := range shard.Info {
			row := &shard.Info[i]
			sums[0] += row.Weight
			if len(labels) > 1 {
				labels[int(row.Label)] += row.Weight
			} else {
				labels[0] += row.Weight * row.Label
			}
		}
	}
	e.Comm.Allreduce(sums, collective.Sum)
	floats.Scale(1/sums[0], labels)
	return labels
}
