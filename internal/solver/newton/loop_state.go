package newton

import (
	"slices"
	"sync"

	"localsgd/internal/solver"
)

const newtonMethod = "newton"

// loopState is the JSON of a checkpoint of Newton rounds, and a stored format.
type loopState struct {
	Steps   int64          `json:"steps"`
	Lengths solver.List    `json:"schedule"`
	Last    lastRound      `json:"last_round"`
	Solver  *savedSolver   `json:"solver"`
	Trace   []solver.Point `json:"trace"`
	Seconds solver.Seconds `json:"nanoseconds"`
	Bytes   float64        `json:"worker_bytes"`
	// Selection is read apart; see [storedSelection].
	Selection *selection `json:"cross_validation,omitempty"`
}

func (r *loop) workerSteps() []int64 { return slices.Repeat([]int64{r.Steps}, len(r.data.Shards)) }

func (r *loop) snapshotOf(state *loopState, vectors vectors, spread func() *parts) solver.Snapshot {
	workers := solver.WorkerStates{Count: r.data.Workers, First: r.data.FirstWorker, Steps: r.workerSteps()}
	for i := range r.data.Shards {
		workers.Each = append(workers.Each, workerScores{r.fit, state.Solver, i})
	}
	return solver.Snapshot{
		Method: newtonMethod, State: state, Vectors: vectors, VectorSize: r.fit.vectorSize, Workers: workers,
		Parts: func() map[string]solver.Part { return spread().byName(r.fit.Outputs) },
	}
}

func (r *loop) snapshot() solver.Snapshot {
	saved, vectors := r.fit.save()
	return r.snapshotOf(&loopState{r.Steps, r.lengths, r.last, saved, r.Trace, r.Seconds, r.Bytes, r.selection}, vectors, r.fit.partsToSave)
}

func (r *loop) resume() (resumed bool, err error) {
	state, vectors := &loopState{Solver: &savedSolver{}}, r.fit.toRestore()
	read := sync.OnceValue(func() *parts { return r.fit.partsToRestore(state.Solver) })
	resumed, err = r.Checkpoints.Load(r.Comm, r.snapshotOf(state, vectors, read))
	if !resumed || err != nil {
		return false, err
	}
	if err := r.fit.restore(state.Solver, read()); err != nil {
		return false, solver.Corrupt(r.Checkpoints.Path, err)
	}
	r.Rounds, r.Steps, r.lengths, r.last = r.fit.Round, state.Steps, state.Lengths, state.Last
	r.Trace, r.Seconds, r.Bytes = state.Trace, state.Seconds, state.Bytes
	r.Clock.Charge(&r.Seconds.Checkpoint)
	r.Comm.(*solver.TimedComm).Take()
	return true, nil
}
