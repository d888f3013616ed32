package federated

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/pages"
)

// overlapped lets the mean of one round travel during the steps of the next, as in CoCoD-SGD
// (Shen et al., 2019). When it has arrived, each worker puts it in place of its own part in it:
//
//	model += (the last round's mean) - (the worker's model after the last round)
//
// The consensus and the flags are therefore a round late, but for the last round, which waits.
type overlapped struct {
	reducedRounds
	// travelling is the message that is under way, and mean its front.
	travelling, mean []float64
	// sent holds the workers' models that went into it.
	sent [][]float64
	last bool
}

func newOverlapped(rounds reducedRounds) *overlapped {
	t := rounds.team
	o := &overlapped{reducedRounds: rounds, travelling: pages.Make[float64](t.Facts.Size + round.FlagCount), sent: t.NewVectors()}
	o.mean, t.BetweenChunks = o.travelling[:t.Facts.Size], o.transfer.poll
	return o
}

func (o *overlapped) Advance(p round.Plan) bool {
	o.last = p.Last
	return o.team.Advance(p)
}

func (o *overlapped) Average(message []float64) {
	size := len(o.mean)
	o.transfer.finish()
	o.team.Each(func(i int) {
		w := o.team.Workers[i]
		w.Model(floats.SubTo(o.sent[i], o.mean, o.sent[i]), 1, true)
		w.SetModel(o.sent[i])
	})
	flags := slices.Clone(message[size:])
	copy(message, o.travelling)
	copy(o.travelling[size:], flags)
	o.reducer.rebase(o.mean)
	o.transfer.start(o.reducer.phases(o.travelling))

	switch {
	case o.last:
		o.transfer.finish()
		copy(message, o.travelling)
	case message[size+round.FlagStop]+message[size+round.FlagSave] > 0:
		// A checkpoint follows, which must hold the new mean. It also answers the requests that went with that.
		o.transfer.finish()
		clear(o.travelling[size:])
	}
}

// Update and Place leave the workers where Average put them.
func (o *overlapped) Update([]float64) {}

func (o *overlapped) Place(consensus []float64) float64 {
	weights := consensus[:o.team.Facts.Penalised]
	return floats.Dot(weights, weights)
}

// Reset leaves things as if all workers had sent the model.
func (o *overlapped) Reset(model []float64) {
	o.transfer.finish()
	o.reducedRounds.Reset(model)
	o.team.SetModels(model)
	copy(o.mean, model)
	for _, sent := range o.sent {
		copy(sent, model)
	}
}

func (o *overlapped) Keep(to *solver.Snapshot) {
	o.reducedRounds.Keep(to)
	to.Vectors["late-mean"] = &o.mean
	to.Workers.WithVectors(o.sent)
}

func (o *overlapped) Settle() { o.transfer.finish() }
