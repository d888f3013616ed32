package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// move is a change of the weights, as this rank's part of it, and its scores on this rank's rows.
type move struct {
	weights []float32
	scores  objective.Column
	// noise is the relative rounding error of the scores.
	noise float64
}

// singleError is the relative error of a score that has been rounded to a float32.
const singleError = 0x1p-24

func (s *Solver) newMove() *move {
	return &move{weights: pages.Make[float32](s.Layout.Len()), scores: s.Scores.NewColumn()}
}

// discard empties a move that cannot be used.
func (m *move) discard() {
	clear(m.weights)
	clear(m.scores)
}

func (m *move) add(other *move) {
	for i, weight := range other.weights {
		m.weights[i] += weight
	}
	for i, score := range other.scores {
		m.scores[i] += score
	}
}

// propose makes a multiple of a vector, of which this rank holds its part, the direction of the
// next search, and makes the pass that finds its scores.
func (s *Solver) propose(own []float64, factor float64) {
	var next *move
	if last := s.form.mostMoves() - 1; len(s.moves) > last {
		next, s.moves = s.moves[last], s.moves[:last]
	} else {
		next = s.newMove()
	}
	s.moves, next.noise = slices.Insert(s.moves, 0, next), singleError
	s.Layout.ToFloat32(next.weights, own, factor)
	s.moveSlopes = s.slopesAlongMoves()

	// The gradient has served, so its memory carries the direction to the other ranks.
	copy(spread.Own(s.Layout, s.Gradient), next.weights)
	spread.Gather(s.Layout, s.Gradient)
	whole := s.Scores.Scratch()
	s.Scores.OverVector(len(whole), s.Engine.Threads, func(_, first, end int) { simd.Convert(whole[first:end], s.Gradient[first:end]) })
	s.Scores.Multiply(next.scores, whole)
	s.Passes++
}

func (s *Solver) slopesAlongMoves() []float64 {
	var vectors [][]float32
	for _, move := range s.moves {
		vectors = append(vectors, move.weights)
	}
	return s.Layout.Terms(len(vectors), func(first, end int, sums, work []float64) {
		if s.ExactGradient != nil {
			copy(work, s.ExactGradient[first:end])
		} else {
			simd.Convert(work, spread.Own(s.Layout, s.Gradient)[first:end])
			floats.Scale(s.GradNorm, work)
		}
		s.Scores.ColumnDots(sums, vectors, first, work)
	})
}
