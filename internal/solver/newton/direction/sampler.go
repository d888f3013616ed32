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
	visits = slices.Grow(visits[:0], n+1)[:n+1]
	clear(visits)
	// How many visits a row gets cannot be predicted. So it only marks where they start, and a row with none is overwritten.
	density, reached := float64(n)*dense.InverseOrZero(shares.Total), uniform(draws)
	for row, share := range shares.Each {
		if share > 0 {
			visits[min(uint(reached), uint(n))] = uint32(row)
			reached += density * float64(share)
		}
	}
	visits = visits[:n]
	row := uint32(0)
	for i, mark := range visits {
		row = max(row, mark)
		visits[i] = row
	}
	if spilled != nil {
		spill.Shuffle(visits, func(row uint32) uint32 { return row }, spilled.BlockRows, draws)
	} else {
		shuffle(visits, draws)
	}
	return visits
}

// shuffle is Fisher and Yates's. It draws the places first, so that the swaps' cache misses overlap.
func shuffle(visits []uint32, draws *random.Stream) {
	var places [256]uint32
	stream := *draws
	for first := 0; first < len(visits); first += len(places) {
		chunk := visits[first:min(first+len(places), len(visits))]
		for k := range chunk {
			places[k] = uint32(stream.Below(uint64(first + k + 1)))
		}
		for k, j := range places[:len(chunk)] {
			chunk[k], visits[j] = visits[j], chunk[k]
		}
	}
	*draws = stream
}

// uniform draws from [0, 1).
func uniform(draws *random.Stream) float64 { return float64(int64(draws.Uint64()>>11)) / (1 << 53) }
