package spread

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// Diagonal describes that of a Hessian, as a sum over the rows.
type Diagonal struct {
	// Workers counts those of all ranks.
	Workers int
	// Curvatures has one for each row of each shard, to which Floor times the shard's mean is added. If it is nil, rows count by
	// their weights.
	Curvatures [][]float32
	Floor      float64
	// WantedTrace, if positive, asks for scales that bring the trace down to it, as far as they can without slowing features
	// whose diagonal is below Ridge.
	WantedTrace, Ridge float64
}

// rowWeights writes those of a shard to dst.
func (d *Diagonal) rowWeights(dst []float32, shard int, info []rows.Info) []float32 {
	if d.Curvatures == nil {
		for i := range dst {
			dst[i] = float32(info[i].Weight)
		}
		return dst
	}
	total := 0.0
	for _, curvature := range d.Curvatures[shard] {
		total += float64(curvature)
	}
	floor := float32(d.Floor * total / float64(len(dst)))
	for i, curvature := range d.Curvatures[shard] {
		dst[i] = curvature + floor
	}
	return dst
}

const (
	// leastShare, of an even one, keeps the inverse of a share far from overflow.
	leastShare = 1e-12
	// A worker's sum of a feature's squares is kept between these, so that the shares are defined.
	leastSquare, mostSquare = 1e-30, 1e30
)

// Shares finds the part of each of this rank's workers in the diagonal. All ranks call it together.
func (l *Layout) Shares(d Diagonal, shares []step.Shares) []step.Shares {
	n := l.Numbering
	if shares == nil {
		shares = n.newShares(d.Workers)
	}
	work := make([][]float64, min(n.threads, len(shares)))
	eachShard := func(visit func(own *step.Shares, shard int, work []float64)) {
		cluster.OnThreads(len(work), func(thread int) {
			if work[thread] == nil {
				work[thread] = pages.Make[float64](len(n.Features))
			}
			for shard, end := cluster.Share(len(shares), thread, len(work)); shard < end; shard++ {
				visit(&shares[shard], shard, work[thread])
			}
		})
	}
	eachShard(func(own *step.Shares, shard int, squares []float64) {
		l.matrix.SumSquares(squares, n.shards[shard], d.rowWeights(own.Norms, shard, n.shards[shard].Info))
		for i, feature := range own.Features {
			own.Parts[i], squares[feature] = heldSquare(squares[feature]), 0
		}
	})
	totals, scales := l.addUp(shares), scaling{}
	if d.WantedTrace > 0 {
		scales = l.scalingFor(totals, d)
	}
	eachShard(func(own *step.Shares, shard int, factors []float64) {
		for i, feature := range own.Features { // a loop of its own, in which many cache misses overlap
			own.Scales[i] = float32(totals[feature])
		}
		for i, total := range own.Scales {
			part := float32(d.Workers) * (own.Parts[i] / total)
			if !(part > leastShare) {
				part = leastShare
			}
			own.Parts[i], own.Scales[i] = part, scales.of(total)
		}
		for i, feature := range own.Features {
			factors[feature] = float64(own.Scales[i] / own.Parts[i])
		}
		l.matrix.SquaredNorms(own.Norms, n.shards[shard], factors)
	})
	return shares
}

func heldSquare(sum float64) float32 {
	if !(sum < mostSquare) {
		return mostSquare
	}
	return float32(sum + leastSquare)
}

// addUp sums the parts of all workers, for each of this rank's features.
func (l *Layout) addUp(shares []step.Shares) (totals []float64) {
	n := l.Numbering
	totals = pages.Make[float64](len(n.Features))
	for _, own := range shares {
		for i, feature := range own.Features {
			totals[feature] += float64(own.Parts[i])
		}
	}
	n.comm.Allreduce(totals[:n.Common], collective.Sum)
	collective.Add(n.exchange, totals, totals[n.firstGhost:], 1)
	collective.Read(n.exchange, totals[n.firstGhost:], totals, 1)
	l.exchanged = append(l.exchanged, 8, 8)
	return totals
}

func (n *Numbering) newShares(workers int) []step.Shares {
	if n.held == nil {
		n.findHeld(workers)
	}
	shares := make([]step.Shares, len(n.held))
	for shard, features := range n.held {
		shares[shard] = step.Shares{
			Features: features, Parts: make([]float32, len(features)), Scales: make([]float32, len(features)),
			Norms: pages.Make[float32](n.shards[shard].Len()),
		}
	}
	return shares
}

func (n *Numbering) findHeld(workers int) {
	n.held = make([][]uint32, len(n.shards))
	cluster.ForEach(len(n.shards), n.threads, func(shard int) { n.held[shard] = n.heldBy(shard) })
	held := []float64{0}
	for _, features := range n.held {
		common, _ := slices.BinarySearch(features, uint32(n.Common))
		held[0] += float64(len(features) - common)
	}
	n.comm.Allreduce(held, collective.Sum)
	n.meanGhosts = max(0, held[0]-float64(n.Used-n.Common)) / float64(workers)
}

func (n *Numbering) heldBy(shard int) []uint32 {
	if len(n.shards) == 1 { // which needs no pass over the rows
		held, lacking := make([]uint32, 0, len(n.Features)), n.lacking
		for feature := range uint32(len(n.Features)) {
			if len(lacking) > 0 && lacking[0] == feature {
				lacking = lacking[1:]
			} else {
				held = append(held, feature)
			}
		}
		return held
	}
	held := subset.New(len(n.Features))
	eachBlock(n.shards[shard:shard+1], 1, func(_ matrix.Block, features []uint32) { held.Add(features...) })
	held.Number()
	return held.Members()
}
