package sgd

import (
	"slices"

	"localsgd/internal/solver/newton"
)

const newtonMethod = "newton"

// newtonState is the JSON of a checkpoint of Newton rounds.
type newtonState struct {
	Steps   int64         `json:"steps"`
	Lengths List          `json:"schedule"`
	Last    lastRound     `json:"last_round"`
	Solver  *newton.State `json:"solver"`
	Trace   []Point       `json:"trace"`
	Seconds Seconds       `json:"nanoseconds"`
	Bytes   float64       `json:"worker_bytes"`
	// Selection is read apart; see [Checkpoints.storedSelection].
	Selection *selection `json:"cross_validation,omitempty"`
}

func (r *newtonRun) workerSteps() []int64 { return slices.Repeat([]int64{r.steps}, len(r.data.Shards)) }

func (r *newtonRun) snapshotOf(state *newtonState, vectors newton.Vectors) snapshot {
	workers := workerStates{count: r.data.Workers, first: r.data.FirstWorker, steps: r.workerSteps()}
	for i := range r.data.Shards {
		workers.each = append(workers.each, r.solver.WorkerScores(i))
	}
	return snapshot{method: newtonMethod, state: state, vectors: vectors, vectorSize: r.solver.VectorSize, workers: workers}
}

func (r *newtonRun) snapshot() snapshot {
	return r.snapshotOf(&newtonState{r.steps, r.lengths, r.last, &r.solver.State, r.trace, r.seconds, r.bytes, r.selection}, r.solver.Save())
}

func (r *newtonRun) resume() (resumed bool, err error) {
	state, vectors := &newtonState{Solver: &r.solver.State}, newton.NoVectors()
	resumed, err = r.checkpoints.load(r.comm, r.snapshotOf(state, vectors))
	if !resumed || err != nil {
		return false, err
	}
	if err := r.solver.Restore(vectors); err != nil {
		return false, corrupt(r.checkpoints.Path, err)
	}
	r.rounds, r.steps, r.lengths, r.last, r.trace, r.seconds = r.solver.History.Rounds, state.Steps, state.Lengths, state.Last, state.Trace, state.Seconds
	r.bytes = state.Bytes
	r.clock.charge(&r.seconds.Checkpoint)
	r.comm.(*timedComm).take()
	return true, nil
}
