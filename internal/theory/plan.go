package theory

import (
	"iter"

	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
)

// Plan is a run of plain Local SGD, without momentum.
type Plan struct {
	// Batch is the number of samples in a local step; 0 means 1.
	Workers, Batch int
	// Steps is K, the number that each worker takes.
	Steps    int64
	Schedule solver.List
	Step     float64
	Decay    sgd.Decay
	Average  sgd.Average
	Sampling Sampling
}

// Settings make the trainer carry out the plan, and evaluate only at its end.
func (p Plan) Settings() sgd.Settings {
	return sgd.Settings{Schedule: p.Schedule, Step: p.Step, Decay: p.Decay, Average: p.Average, Steps: p.Steps}
}

func (p Plan) batch() float64 { return float64(max(1, p.Batch)) }

// stretches yields the rounds as they are run: the last length repeats, and the
// last round is cut to fit.
func (p Plan) stretches() iter.Seq[solver.Stretch] {
	return func(yield func(solver.Stretch) bool) {
		left := p.Steps
		for i, s := range p.Schedule {
			fitting := left / s.Steps
			last := i == len(p.Schedule)-1 || fitting < s.Rounds
			if last {
				s.Rounds = fitting
			}
			left -= s.Steps * s.Rounds
			if s.Rounds > 0 && !yield(s) {
				return
			}
			if last {
				break
			}
		}
		if left > 0 {
			yield(solver.Stretch{Steps: left, Rounds: 1})
		}
	}
}

// Rounds counts the plan's rounds, and gives the lengths of the longest and the last.
func (p Plan) Rounds() (count, longest, last int64) {
	for s := range p.stretches() {
		count, longest, last = count+s.Rounds, max(longest, s.Steps), s.Steps
	}
	return count, longest, last
}

// firstAveraged is the first j whose iterate counts in the plan's answer.
func (p Plan) firstAveraged() int64 {
	switch p.Average {
	case sgd.All:
		return 1
	case sgd.Tail:
		return p.Steps/2 + 1
	case sgd.Last:
	}
	return p.Steps
}
