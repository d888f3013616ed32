package newton

import "localsgd/internal/sys/memory"

// Footprint is what a rank with some threads holds beside the rows. A row has its kept
// scores, those of the moves, its curvature, label and weight, and a visit. A rank has the weights, the moves,
// the gradient and the result, and each thread a sum and a stepper.
func Footprint(threads int) memory.Footprint {
	return memory.Footprint{
		RankVectors: 2.5 + mostMoves/2 + 2*float64(threads), WorkerBytes: 1 << 10,
		RowBytes: 28, ScoreBytes: 12 + 4*mostMoves,
	}
}

// Workers is how many of some cores should have a shard of their own. The passes use all
// cores anyway. Smaller shards need more rounds, and cost more than they save once a
// shard says little about the Hessian: when it has few rows, or few values for each weight.
func Workers(cores int, rows, values int64, weights int) int {
	const fewestRows, fewestValuesEach = 4096, 4
	return int(max(1, min(int64(cores), rows/fewestRows, values/(fewestValuesEach*int64(max(1, weights))))))
}
