package newton

import (
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/memory"
)

// Footprint is what a rank with some threads holds beside the rows.
//
// A row has its kept scores, those of the moves, its curvatures and norm, label and weight, and a visit. For the features
// that it owns a rank has the weights, the moves and the result. For all that its rows use it has the gradient, their
// numbers, shares and messages, and on each thread a sum and a stepper.
func Footprint(threads int) memory.Footprint {
	return memory.Footprint{
		OwnedVectors: 2 + tuning.MostMoves/2, LocalVectors: 3.5 + 3*float64(threads), WorkerBytes: 1 << 10,
		RowBytes: 36, ScoreBytes: 12 + 4*tuning.MostMoves,
	}
}

// Workers is how many of some cores should have a shard of their own. The passes use all
// cores anyway. Smaller shards need more rounds, and cost more than they save once a
// shard says little about the Hessian: when it has few rows, or few values for each weight.
func Workers(cores int, rows, values int64, weights int) int {
	return int(max(1, min(int64(cores), rows/tuning.FewestRows, values/(tuning.FewestValues*int64(max(1, weights))))))
}
