package smoothing

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows"
)

// appendRow adds a row's non-zeros to some slices.
type appendRow func(r *load.SampledRow, index []uint32, values []float64) ([]uint32, []float64)

// newShard stores rows of so many features, densely unless few of their values are not 0.
func (p *Problem) newShard(sample []load.SampledRow, features int, row appendRow) *rows.Shard {
	const looked, leastDensity = 64, 0.15
	var index []uint32
	var values []float64
	count := func(sample []load.SampledRow) (nonzeros int) {
		for i := range sample {
			index, values = row(&sample[i], index[:0], values[:0])
			nonzeros += len(index)
		}
		return nonzeros
	}
	first := sample[:min(looked, len(sample))]
	sparse := float64(count(first)) < leastDensity*float64(len(first)*features)
	layout := rows.Layout{Features: features, Precision: rows.Float32, Sparse: sparse}
	threads, nonzeros := p.Threads, 0
	if layout.Sparse { // whose rows take their room in turn
		threads, nonzeros = 1, count(sample)
	}
	shard := rows.New(layout, len(sample), nonzeros)
	cluster.OnThreads(threads, func(thread int) {
		index, values := []uint32{}, []float64{}
		for i, end := cluster.Share(len(sample), thread, threads); i < end; i++ {
			index, values = row(&sample[i], index[:0], values[:0])
			shard.Set(i, sample[i].Label, 0, index, values)
		}
	})
	return shard
}

// linesOf is the problem of some rows in which every column is a line.
func (s *search) linesOf(sample []load.SampledRow) solver.Dataset {
	shard := s.newShard(sample, s.Schema.Features, func(r *load.SampledRow, index []uint32, values []float64) ([]uint32, []float64) {
		return append(index, r.Index...), append(values, r.Values...)
	})
	total := 0.0
	for i := range sample {
		total += weightOf(&sample[i])
		if s.Schema.Table.Offset() != nil {
			shard.Offsets = append(shard.Offsets, sample[i].Offset)
		}
	}
	for i := range sample {
		shard.Info[i].Weight = weightOf(&sample[i]) * float64(len(sample)) / total
	}
	// One thread, so that the curves do not depend on the machine.
	spec := objective.Spec{
		Comm: collective.Solo(), Shards: []*rows.Shard{shard}, Loss: s.Loss, Intercept: s.Intercept, Tier: s.Tier, Threads: 1,
	}
	return solver.Dataset{Spec: spec, Workers: 1}
}

// weightOf makes a sum over the sample stand for one over all rows.
func weightOf(r *load.SampledRow) float64 { return r.Weight / r.Chance }

// start gives the rows the scores of a model without curves, and guesses its penalty.
//
// A narrow model goes on from there. A wide one is not fitted again, and would have fitted part of each row's noise,
// and of its curves. So each half of the rows gets its scores from a fit on the other.
func (s *search) start() error {
	all := s.linesOf(s.Rows)
	if s.FindsDelta {
		delta, _ := newton.ChooseHuberDelta(all, s.Schema.Features, func() bool { return false })
		s.Loss = loss.New(loss.Huber, loss.Options{Parameter: delta})
		all.Loss = s.Loss
	}
	s.guess = newton.GuessPenalty(&all.Spec, s.Schema.Features) * float64(len(s.Rows))
	if !s.wide || len(s.Rows) == 1 {
		model, err := s.fit(all)
		if err == nil {
			s.score(model, 0, 1)
		}
		if err == nil && !s.wide {
			copy(s.weights, model[:len(model)-s.outputs])
		}
		return err
	}
	for half := range 2 {
		var others []load.SampledRow
		for i := 1 - half; i < len(s.Rows); i += 2 {
			others = append(others, s.Rows[i])
		}
		model, err := s.fit(s.linesOf(others))
		if err != nil {
			return err
		}
		s.score(model, half, 2)
	}
	return nil
}

func (s *search) fit(data solver.Dataset) ([]float64, error) {
	const roughly, mostRounds = 1e-2, 30
	data.L2 = s.guess / float64(data.Shards[0].Len())
	result, err := newton.Run(data, newton.Settings{Goal: newton.Goal{Tol: roughly, Rounds: mostRounds}})
	if err != nil {
		return nil, err
	} else if result.Model == nil { // it overflowed, which training will report
		return make([]float64, (s.Schema.Features+1)*s.outputs), nil
	}
	return result.Model, nil
}

// score sets the scores of some rows.
func (s *search) score(model []float64, first, step int) {
	for i := first; i < len(s.Rows); i += step {
		r, scores := &s.Rows[i], slices.Clone(model[len(model)-s.outputs:])
		for k, feature := range r.Index {
			floats.AddScaled(scores, r.Values[k], model[int(feature)*s.outputs:][:s.outputs])
		}
		scores[0] += r.Offset
		copy(s.scores[i*s.outputs:], scores)
	}
}
