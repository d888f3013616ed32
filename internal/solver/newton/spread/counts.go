package spread

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/dense"
)

// sampleCounts counts the used features in evenly spaced rows of each shard. A large value counts as several, since it adds
// as much to the Hessian. The rows and the whole numbers are the same on any number of ranks, and so are the common features.
func (n *Numbering) sampleCounts(used *subset.Set) []uint32 {
	const meanCount = 4 // what a value of the mean size counts more than a tiny one
	sums := make([]float64, 3)
	for _, shard := range n.shards {
		sums[2] += float64(shard.Len())
		for i := range shard.Info {
			sums[0], sums[1] = sums[0]+float64(shard.Info[i].Items), sums[1]+dense.Finite(float64(shard.Info[i].SquaredNorm))
		}
	}
	n.comm.Allreduce(sums, collective.Sum)
	items := max(1, sums[0])
	n.rows = sums[2]
	perSquare := meanCount * dense.InverseOrZero(float64(float32(sums[1]/items))) // the rounding hides the order of the sums
	every, counts := int(math.Ceil(items/tuning.CountedValues)), make([]uint32, used.Len())
	var features []uint32
	var values []float64
	for _, shard := range n.shards {
		for i := 0; i < shard.Len(); i += every {
			shard.Prefetch(&shard.Info[min(i+4*every, shard.Len()-1)])
			features, values = shard.Row(i, features[:0], values[:0])
			for k, feature := range features {
				counts[used.Place(feature)] += 1 + countOf(values[k]*values[k]*perSquare)
			}
		}
	}
	return counts
}

// countOf is at most such that the sample's sum fits 32 bits.
func countOf(square float64) uint32 {
	const most = 1 << 11
	if square < most {
		return uint32(square)
	}
	return most
}
