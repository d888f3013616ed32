// Package round holds what the loop of Local SGD shares with the experiments on it: a rank's
// [Team] of workers, the [Protocol] by which they step and agree, and the [Method] of a local step.
package round

import (
	"localsgd/collective"
	"localsgd/internal/solver"
)

// Plan is a round's work.
type Plan struct {
	// Round counts from 0. Last says that the run is known to end with it.
	Round int64
	Last  bool
	// Each worker goes from step From to step To.
	From, To int64
	// TailStart is the step after which the sum of iterates starts again, if it lies in between.
	TailStart int64
	Step      float64
	Decay     Decay
}

// A Decay gives the size of each step, from the size before decay.
type Decay interface {
	// Fill writes the sizes of the steps that follow the first done.
	Fill(rates []float64, step float64, done int64)
	// Sum adds up the sizes of the steps after from, up to to.
	Sum(step float64, from, to int64) float64
}

// What follows the model in a round's message, each summed over the ranks.
const (
	FlagStop = iota
	FlagSave
	FlagUnfinished
	FlagCompute // time so far, for MaxSync
	FlagSync
	FlagCount
)

// A Protocol is how the workers step and agree in a round. [Plain] is Local SGD, and
// each experiment wraps a protocol to change one thing in it.
type Protocol interface {
	// Advance takes the round's steps, unless a pause is asked for.
	Advance(p Plan) (finished bool)
	// Average writes the workers' mean to the front of the message, and sums the flags behind it over the ranks.
	Average(message []float64)
	// Update learns from a finished round, while the workers still hold their own models.
	Update(consensus []float64)
	// Reset forgets the earlier rounds, for a run that goes on from a model.
	Reset(model []float64)
	// Place puts the workers where the next round starts, after Update or Reset or from a checkpoint.
	// It returns the squared length of the weights there.
	Place(consensus []float64) (squaredNorm float64)
	// Messages lists what a worker would send in a round, if each had a host of its own.
	Messages() []solver.Message
	// Keep adds to a checkpoint, which is to be saved or restored.
	Keep(s *solver.Snapshot)
	// Settle ends any message that is under way.
	Settle()
}

// Plain is Local SGD's protocol, which averages all workers with one Allreduce.
func Plain(t *Team) Protocol { return plain{t} }

type plain struct{ team *Team }

func (p plain) Advance(plan Plan) bool { return p.team.Advance(plan) }

func (p plain) Average(message []float64) {
	p.team.ShareOfMean(message[:p.team.Facts.Size])
	p.team.Comm.Allreduce(message, collective.Sum)
}

func (p plain) Place(consensus []float64) float64 { return p.team.SetModels(consensus) }

func (p plain) Messages() []solver.Message {
	return []solver.Message{{Bytes: float64(8 * (p.team.Facts.Size + FlagCount))}}
}

func (plain) Update([]float64)      {}
func (plain) Reset([]float64)       {}
func (plain) Keep(*solver.Snapshot) {}
func (plain) Settle()               {}
