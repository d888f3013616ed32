// Package evaluate judges a saved model on labelled files. Ranks and threads share the
// reading, and keep only a few numbers of each row.
package evaluate

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/scoring/metrics"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/scatter"
)

// Job is one rank's part in an evaluation.
type Job struct {
	Model *modelfile.Model
	Loss  loss.Loss
	// Input has the paths, the columns and the threads.
	Input load.Options
	// Threshold, unless it is 0, is the probability above which a row is positive.
	Threshold float64
	// Effects asks for the largest weights, which take two numbers a feature on each thread.
	Effects bool
}

// Result is the same on all ranks.
type Result struct {
	Figures *metrics.Figures
	Effects []metrics.Effect
	Notes   []string
}

// sink scores the rows of a piece.
type sink struct {
	model   *modelfile.Model
	scores  []float64
	tally   *metrics.Tally
	moments *moments
}

func (s *sink) Add(row *schema.Row, target float64) {
	s.model.Score(s.scores, &row.Row)
	s.tally.Add(s.scores, target, row.Weight, row.Offset)
	if s.moments != nil {
		s.moments.add(&row.Row)
	}
}

// Run evaluates. All ranks call it together, and get the same error.
func (j *Job) Run(comm collective.Comm) (*Result, error) {
	m, judge := j.Model, metrics.Judge{Comm: comm, Loss: &j.Loss}
	if j.Threshold > 0 {
		if !m.HasProbabilities() || len(m.Labels) != 2 {
			return nil, fault.Input("--threshold needs the probability of one class against another, "+
				"and the model was trained with the %s loss on %d classes; leave it out", m.Loss, len(m.Labels))
		}
		judge.Cutoff = math.Log(j.Threshold / (1 - j.Threshold))
	}
	threads := make([]*moments, j.Input.Threads)
	for i := 0; j.Effects && i < len(threads); i++ {
		threads[i] = newMoments(m)
	}
	j.Input.Known = &m.Schema
	sinks, notes, err := load.Scan(comm, j.Input, func(thread int) *sink {
		return &sink{m, make([]float64, m.Outputs()), metrics.NewTally(&j.Loss, 0), threads[thread]}
	})
	if err != nil {
		return nil, err
	}
	var tallies []*metrics.Tally
	for _, s := range sinks {
		tallies = append(tallies, s.tally)
	}
	figures, err := judge.Measure(tallies...)
	if err != nil {
		return nil, fault.Input("%s: %w, so there are no figures", j.Input.Paths[0], err)
	}
	figures.Name(m.ClassNames())
	result := &Result{Figures: figures, Notes: notes}
	if j.Effects {
		weights := scatter.Table{Width: m.Outputs(), Features: m.Held(), Values: m.Weights}
		result.Effects = metrics.Effects(&m.Schema, metrics.LargestWeights(&m.Schema, weights, deviations(comm, threads)))
	}
	return result, nil
}
