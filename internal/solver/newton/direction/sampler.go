package direction

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/random"
	"localsgd/kernels/dense"
	"localsgd/kernels/rows"
	"localsgd/kernels/rows/spill"
)

// meanShare caps the rows' shares of the Hessian's trace, and returns their mean over all ranks.
func (e *Equation) meanShare() float64 {
	curvatures := e.Scores.Curvatures
	cluster.ForEach(len(curvatures), e.Scores.Threads(), func(i int) { capShares(&curvatures[i].Shares, e.Scores.Shards[i]) })
	total := []float64{0}
	for i := range curvatures {
		total[0] += curvatures[i].Shares.Total
	}
	e.Engine.Comm.Allreduce(total, collective.Sum)
	return total[0] / e.Rows
}

// capShares keeps one outlier from setting the step for all rows, and one very long row from
// taking all the time. A capped row is still visited so often that its score stays in place.
func capShares(shares *objective.Shares, shard *rows.Shard) {
	rows := float64(shard.Len())
	for range tuning.CapTurns {
		ceiling := shares.Total * max(tuning.MostVisits, tuning.TimesMeanVisits/rows)
		workCeiling := shares.Total / rows * shares.Items * tuning.RowPasses
		if !(shares.Top > 2*ceiling || shares.TopWork > 2*workCeiling) {
			return
		}
		*shares = objective.Shares{Each: shares.Each}
		for i, share := range shares.Each {
			items := float64(shard.Info[i].Items)
			shares.Each[i] = float32(min(float64(share), ceiling, workCeiling/max(1, items)))
			shares.Count(float64(shares.Each[i]), items)
		}
	}
}

// draw returns n visits, in the memory of visits: a systematic sample of the rows in proportion
// to their shares, shuffled. Every visit then allows the same step, and rows that are well
// fitted cost nothing.
func draw(visits []uint32, shares *objective.Shares, n int, spilled *spill.Rows, draws *random.Stream) []uint32 {
	const slack = 4
	visits = slices.Grow(visits[:0], n+slack)[:n+slack]
	density, filled := float64(n)*dense.InverseOrZero(shares.Total), 0
	reached := uniform(draws)
	for row, share := range shares.Each {
		// Most rows get a few visits, and how many cannot be predicted, so those are
		// written without a branch and overwritten as needed.
		few, visit := (*[slack]uint32)(visits[filled:]), uint32(row)
		few[0], few[1], few[2], few[3] = visit, visit, visit, visit
		reached += density * float64(share)
		end := max(filled, min(n, int(reached)))
		for i := filled + slack; i < end; i++ {
			visits[i] = visit
		}
		filled = end
	}
	visits = visits[:n]
	for i := max(1, filled); i < n; i++ { // rounding, or a shard without curvature
		visits[i] = visits[i-1]
	}
	if spilled != nil {
		spill.Shuffle(visits, func(row uint32) uint32 { return row }, spilled.BlockRows, draws)
		return visits
	}
	stream := *draws
	for i := range visits {
		j := stream.Below(uint64(i + 1))
		visits[i], visits[j] = visits[j], visits[i]
	}
	*draws = stream
	return visits
}

// uniform draws from [0, 1).
func uniform(draws *random.Stream) float64 { return float64(int64(draws.Uint64()>>11)) / (1 << 53) }
