package newton

import (
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/memory"
)

// Footprint is what a rank with some threads holds beside the rows. A row has its kept
// scores, those of the moves, its curvature, label and weight, and a visit. A rank has the weights, the moves,
// the gradient and the result, and each thread a sum and a stepper.
func Footprint(threads int) memory.Footprint {
	return memory.Footprint{
		RankVectors: 2.5 + tuning.MostMoves/2 + 2*float64(threads), WorkerBytes: 1 << 10,
		RowBytes: 28, ScoreBytes: 12 + 4*tuning.MostMoves,
	}
}

// Workers is how many of some cores should have a shard of their own. The passes use all
// cores anyway. Smaller shards need more rounds, and cost more than they save once a
// shard says little about the Hessian: when it has few rows, or few values for each weight.
func Workers(cores int, rows, values int64, weights int) int {
	return int(max(1, min(int64(cores), rows/tuning.FewestRows, values/(tuning.FewestValues*int64(max(1, weights))))))
}
