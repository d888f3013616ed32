package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/spread"
	"localsgd/kernels/simd"
)

// ChangePenalty begins a fit at other strengths of the same penalties from where the last one ended, with its scores,
// its moves and its Hessian. Those moves followed the path of the optima, so a search along them
// goes much of the way to the next optimum before any row is read.
func (s *Solver) ChangePenalty(l1, l2 float64) {
	s.Engine.L1, s.Engine.L2 = l1, l2
	s.Round, s.lows, s.Passes = 0, lows{}, 0
	s.setPenalty()
	s.Search()
	s.lastDecrease = math.MaxFloat64
}

// Steepest returns the largest entry of the gradient, and the objective's second derivative
// along the gradient. The solver cannot be used afterwards.
func (s *Solver) Steepest() (largest, curvature float64) {
	s.Measure()
	unit := make([]float64, s.Layout.Len())
	simd.Convert(unit, spread.Own(s.Layout, s.Gradient))
	top := []float64{floats.Norm(unit, math.Inf(1))}
	s.Engine.Comm.Allreduce(top, collective.Max)
	s.propose(direction.Direction{Own: unit, Scale: 1})
	return s.GradNorm * top[0], s.newSubspace(s.moves).expand(append([]float64{0}, s.Intercepts...)).hessian[0]
}

// EachRow visits the rows of one of this rank's shards that it is asked for, with their scores
// under the model. It reads no row, and sends no message.
func (s *Solver) EachRow(shard int, wanted func(row int) bool, visit func(row int, scores []float64)) {
	offsets, scores, row := s.Scores.Shards[shard].Offsets, make([]float64, 0, s.Scores.Outputs), 0
	objective.EachScore(s.Scores, shard, s.Scores.Kept(), func(score *float64) {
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
