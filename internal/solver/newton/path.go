package newton

import (
	"math"

	"localsgd/kernels/blas"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/kernels/simd"
)

// ChangePenalty begins a run at other penalties from where the last one ended, with its scores,
// its moves and its Hessian. Those moves followed the path of the optima, so a search along them
// goes much of the way to the next optimum before any row is read.
func (s *Solver) ChangePenalty(l1, l2 float64) {
	if s.exact != nil && l2 != s.engine.L2 {
		s.exact = s.exact.shifted(l2-s.engine.L2, s.scores.Features+1)
	}
	s.engine.L1, s.engine.L2 = l1, l2
	s.History, s.Passes = History{}, 0
	s.Search()
	s.Fall = math.MaxFloat64
}

// shifted factors the matrix with a change on its diagonal, but for the last of each width unknowns.
func (c *cholesky) shifted(change float64, width int) *cholesky {
	n := c.size
	u, scale, upper := c.numbers[:n*n], c.numbers[n*n:], make([]float64, n*n)
	for j := range scale {
		scale[j] = inverseOrZero(scale[j])
	}
	for j := range n {
		clear(u[j*n:][:j])
		floats.Mul(u[j*n:][:n], scale)
	}
	const block = 128 // rows of U, whose zeros on the left are skipped
	for j := 0; j < n; j += block {
		blas.Dsyrk(blas.Upper, blas.Trans, n-j, min(block, n-j), 1, u[j*(n+1):], n, 1, upper[j*(n+1):], n)
	}
	for j := range n {
		if j%width < width-1 {
			upper[j*(n+1)] += change
		}
	}
	return factor(upper, n)
}

// Steepest returns the largest entry of the gradient, and the objective's second derivative
// along the gradient. It uses the solver up.
func (s *Solver) Steepest() (largest, curvature float64) {
	slope := s.Gradient().slope
	unit := make([]float64, s.part.len())
	simd.Convert(unit, ownPart(s.part, s.gradient))
	top := []float64{floats.Norm(unit, math.Inf(1))}
	s.engine.Comm.Allreduce(top, collective.Max)
	s.propose(unit, 1)
	return slope * top[0], s.newSubspace(s.moves).expand(append([]float64{0}, s.Intercepts...)).hessian[0]
}

// EachRow visits the rows of one of this rank's shards that it is asked for, with their scores
// under the model. It reads no row, and sends no message.
func (s *Solver) EachRow(shard int, wanted func(row int) bool, visit func(row int, scores []float64)) {
	offsets, scores, row := s.scores.Shards[shard].Offsets, make([]float64, 0, s.scores.Outputs), 0
	objective.EachScore(s.scores, shard, s.scores.Kept(), func(score *float64) {
		scores = append(scores, *score+s.Intercepts[len(scores)])
		if len(scores) < cap(scores) {
			return
		}
		if wanted(row) {
			if offsets != nil {
				scores[0] += offsets[row]
			}
			visit(row, scores)
		}
		scores, row = scores[:0], row+1
	})
}
