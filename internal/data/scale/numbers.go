package scale

import (
	"localsgd/collective"
	"localsgd/internal/sys/scatter"
)

// Numbers has one for each feature: on every rank, or for wide data at the feature's home alone.
type Numbers struct {
	whole   []float64
	atHomes scatter.Table
	// absent is the number of a feature that atHomes lacks.
	absent float64
}

// Of gives the numbers of the features that this rank names. All ranks call it together.
func (n *Numbers) Of(comm collective.Comm, features []uint32) []float64 {
	if n.whole == nil {
		return n.atHomes.Fetch(comm, features, n.absent)
	}
	values := make([]float64, len(features))
	for i, feature := range features {
		values[i] = n.whole[feature]
	}
	return values
}

// numbers keeps a figure of each column, after the statistics are released.
func (stats *Stats) numbers(absent float64, of func(column int) float64) *Numbers {
	if !stats.wide {
		n := &Numbers{whole: make([]float64, len(stats.sum))}
		for column := range n.whole {
			n.whole[column] = of(column)
		}
		return n
	}
	kept := 0
	each := func(visit func(feature uint32, value float64)) {
		for column, feature := range stats.features {
			if value := of(column); value != absent && stats.atHome(column) {
				visit(feature, value)
			}
		}
	}
	each(func(uint32, float64) { kept++ })
	t := scatter.Table{Width: 1, Features: make([]uint32, 0, kept), Values: make([]float64, 0, kept)}
	each(func(feature uint32, value float64) {
		t.Features, t.Values = append(t.Features, feature), append(t.Values, value)
	})
	return &Numbers{atHomes: t, absent: absent}
}
