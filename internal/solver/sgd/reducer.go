package sgd

import (
	"localsgd/collective"
	"localsgd/internal/solver"
)

// A reducer finds the workers' mean in phases, so that steps can be taken in between.
type reducer interface {
	// phases do to a message what [protocol.average] does. Only the first reads the workers.
	phases(message []float64) []phase
	// rebase names a model that all ranks hold, and that the workers' next models will be near.
	rebase(model []float64)
	// forget drops what earlier messages have left unsent.
	forget()
	messages() []solver.Message
	keep(s *solver.Snapshot)
}

func newReducer(comm collective.Comm, t *team, e *Experiment) reducer {
	if e.Codec != nil {
		return newCompressor(comm, t, e.Codec)
	}
	ranks := make([]int, comm.Size())
	for rank := range ranks {
		ranks[rank] = rank
	}
	return wholeModels{plainRounds{comm, t}, newGroupSum(comm, ranks)}
}

// wholeModels sends every bit.
type wholeModels struct {
	plainRounds
	sum *groupSum
}

func (w wholeModels) phases(message []float64) []phase {
	return w.sum.phases(message, func() { w.team.shareOfMean(message[:w.team.facts.Size]) })
}

func (wholeModels) rebase([]float64) {}
func (wholeModels) forget()          {}

// reducedRounds are plain rounds that wait for a reducer in place of the Allreduce.
type reducedRounds struct {
	plainRounds
	reducer  reducer
	transfer *transfer
}

func newReducedRounds(comm collective.Comm, t *team, e *Experiment) reducedRounds {
	t.wholeRounds = true // a message changes the reducer's state, so none can be sent just to pause
	return reducedRounds{plainRounds{comm, t}, newReducer(comm, t, e), &transfer{comm: comm, channel: amongAll}}
}

func (r reducedRounds) average(message []float64) {
	r.transfer.start(r.reducer.phases(message))
	r.transfer.finish()
}

func (r reducedRounds) restart(consensus []float64) float64 {
	r.reducer.rebase(consensus)
	return r.team.setModels(consensus)
}

func (r reducedRounds) reset(model []float64) {
	r.reducer.forget()
	r.restart(model)
}

func (r reducedRounds) messages() []solver.Message { return r.reducer.messages() }

func (r reducedRounds) keep(to *solver.Snapshot) {
	to.Method = experimentMethod
	r.reducer.keep(to)
}
