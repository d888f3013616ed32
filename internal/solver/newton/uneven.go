package newton

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/sys/pages"
)

// workerWeights returns those of this rank's workers in the mean of the directions, of 1 on
// average, or nil if they are alike. A worker's steps scale its shard's Hessian to the same trace
// as the others', so the whole Hessian is the mean of those in proportion to the traces that they had.
func (s *Solver) workerWeights() (weights []float64) {
	if !s.Uneven {
		return nil
	}
	for i := range s.scores.Curvatures {
		weights = append(weights, s.scores.Curvatures[i].Shares.Total)
	}
	total := []float64{floats.Sum(weights)}
	s.engine.Comm.Allreduce(total, collective.Sum)
	if total[0] == 0 {
		return nil
	}
	floats.Scale(float64(s.Workers)/total[0], weights)
	return weights
}

// runWeighted is [Solver.run] with the weights of workerWeights.
func (s *Solver) runWeighted(w *worker, shard int, start starter, n int64, weights, sum []float64) (finished bool) {
	if weights == nil {
		return s.run(w, shard, start, n, sum)
	}
	if w.direction == nil {
		w.direction = pages.Make[float64](len(sum))
	}
	clear(w.direction)
	finished = s.run(w, shard, start, n, w.direction)
	floats.AddScaled(sum, weights[shard], w.direction)
	return finished
}
