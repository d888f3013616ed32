package sgd

import (
	"localsgd/internal/objective"
	"localsgd/internal/sys/memory"
)

// Footprint is what Local SGD holds beside the rows. A worker holds its model, the sum of
// its iterates and a visit for each row. A rank also holds the message, the consensus, its
// velocity, two averages and a fallback.
var Footprint = memory.Footprint{WorkerVectors: 2, RankVectors: 7, WorkerBytes: 40 << 10, RowBytes: 8}

// FootprintOf adds what a steered run needs to search for a better model: some vectors,
// and some numbers for each row.
func FootprintOf(steered bool) memory.Footprint {
	f := Footprint
	if steered {
		f.RankVectors += objective.DescentVectors
		f.RowBytes += objective.DescentRowBytes
	}
	return f
}

// FullBatchScoreBytes is what a step on all of a worker's rows holds for each output of each.
const FullBatchScoreBytes = 32
