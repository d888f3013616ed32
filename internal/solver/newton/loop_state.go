package newton

import (
	"slices"

	"localsgd/internal/solver"
)

const newtonMethod = "newton"

// loopState is the JSON of a checkpoint of Newton rounds.
type loopState struct {
	Steps   int64          `json:"steps"`
	Lengths solver.List    `json:"schedule"`
	Last    lastRound      `json:"last_round"`
	Solver  *State         `json:"solver"`
	Trace   []solver.Point `json:"trace"`
	Seconds solver.Seconds `json:"nanoseconds"`
	Bytes   float64        `json:"worker_bytes"`
	// Selection is read apart; see [storedSelection].
	Selection *selection `json:"cross_validation,omitempty"`
}

func (r *loop) workerSteps() []int64 { return slices.Repeat([]int64{r.Steps}, len(r.data.Shards)) }

func (r *loop) snapshotOf(state *loopState, vectors Vectors) solver.Snapshot {
	workers := solver.WorkerStates{Count: r.data.Workers, First: r.data.FirstWorker, Steps: r.workerSteps()}
	for i := range r.data.Shards {
		workers.Each = append(workers.Each, r.fit.WorkerScores(i))
	}
	return solver.Snapshot{Method: newtonMethod, State: state, Vectors: vectors, VectorSize: r.fit.VectorSize, Workers: workers}
}

func (r *loop) snapshot() solver.Snapshot {
	return r.snapshotOf(&loopState{r.Steps, r.lengths, r.last, &r.fit.State, r.Trace, r.Seconds, r.Bytes, r.selection}, r.fit.Save())
}

func (r *loop) resume() (resumed bool, err error) {
	state, vectors := &loopState{Solver: &r.fit.State}, NoVectors()
	resumed, err = r.Checkpoints.Load(r.Comm, r.snapshotOf(state, vectors))
	if !resumed || err != nil {
		return false, err
	}
	if err := r.fit.Restore(vectors); err != nil {
		return false, solver.Corrupt(r.Checkpoints.Path, err)
	}
	r.Rounds, r.Steps, r.lengths, r.last, r.Trace, r.Seconds = r.fit.History.Rounds, state.Steps, state.Lengths, state.Last, state.Trace, state.Seconds
	r.Bytes = state.Bytes
	r.Clock.Charge(&r.Seconds.Checkpoint)
	r.Comm.(*solver.TimedComm).Take()
	return true, nil
}
