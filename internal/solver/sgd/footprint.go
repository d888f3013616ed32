package sgd

import (
	"localsgd/internal/objective"
	"localsgd/internal/solver/sgd/federated/compress"
	"localsgd/internal/sys/memory"
)

// Footprint is what Local SGD holds beside the rows. A worker holds its model, the sum of
// its iterates and a visit for each row. A rank also holds the message, the consensus, its
// velocity, two averages and a fallback.
var Footprint = memory.Footprint{WorkerVectors: 2, RankVectors: 7, WorkerBytes: 40 << 10, RowBytes: 8}

// FootprintOf adds what a steered run needs to search for a better model: some vectors,
// and a second derivative for each row.
func FootprintOf(steered bool) memory.Footprint {
	f := Footprint
	if steered {
		f.RankVectors += objective.DescentVectors
		f.RowBytes += 8
	}
	return f
}

// Widen adds what the experiment holds. corrected is as in [TableOptions].
func (e *Experiment) Widen(f memory.Footprint, corrected bool, workers int) memory.Footprint {
	f.WorkerVectors += one(corrected) + one(e.Scaffold) + one(e.Overlap) + 2*one(e.Codec != nil)
	f.RankVectors += one(e.Participation > 0 && e.Participation < 1) + 4*one(e.Scaffold) + 2*one(e.Overlap) + 3*one(e.Codec != nil) + 2*one(e.NodeRounds > 1)
	if topK, ok := e.Codec.(*compress.TopK); ok { // every rank gets every message, of 12 bytes a value
		f.RankVectors += 1.5 * topK.Share * float64(e.Participants(workers))
	}
	return f
}
