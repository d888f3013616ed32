package federated

import (
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated/compress"
	"localsgd/internal/solver/sgd/round"
)

// A reducer finds the workers' mean in phases, so that steps can be taken in between.
type reducer interface {
	// phases do to a message what [protocol.Average] does. Only the first reads the workers.
	phases(message []float64) []phase
	// rebase names a model that all ranks hold, and that the workers' next models will be near.
	rebase(model []float64)
	// forget drops what earlier messages have left unsent.
	forget()
	Messages() []solver.Message
	Keep(s *solver.Snapshot)
}

func newReducer(t *round.Team, codec compress.Codec) reducer {
	if codec != nil {
		return newCompressor(t, codec)
	}
	ranks := make([]int, t.Comm.Size())
	for rank := range ranks {
		ranks[rank] = rank
	}
	return wholeModels{round.Plain(t), t, newGroupSum(t.Comm, ranks)}
}

// wholeModels sends every bit.
type wholeModels struct {
	round.Protocol
	team *round.Team
	sum  *groupSum
}

func (w wholeModels) phases(message []float64) []phase {
	return w.sum.phases(message, func() { w.team.ShareOfMean(message[:w.team.Facts.Size]) })
}

func (wholeModels) rebase([]float64) {}
func (wholeModels) forget()          {}

// reducedRounds are plain rounds that wait for a reducer in place of the Allreduce.
type reducedRounds struct {
	round.Protocol
	team     *round.Team
	reducer  reducer
	transfer *transfer
}

func newReducedRounds(t *round.Team, codec compress.Codec) reducedRounds {
	t.WholeRounds = true // a message changes the reducer's state, so none can be sent just to pause
	return reducedRounds{round.Plain(t), t, newReducer(t, codec), &transfer{comm: t.Comm, channel: amongAll}}
}

func (r reducedRounds) Average(message []float64) {
	r.transfer.start(r.reducer.phases(message))
	r.transfer.finish()
}

func (r reducedRounds) Update(consensus []float64) { r.reducer.rebase(consensus) }

func (r reducedRounds) Reset(model []float64) {
	r.reducer.forget()
	r.reducer.rebase(model)
}

func (r reducedRounds) Messages() []solver.Message { return r.reducer.Messages() }

func (r reducedRounds) Keep(to *solver.Snapshot) { r.reducer.Keep(to) }
