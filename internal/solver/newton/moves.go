package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// move is one that the search may take.
type move struct {
	direction.Move
	// noise is the relative rounding error of the scores.
	noise float64
}

// singleError is the relative error of a score that has been rounded to a float32.
const singleError = 0x1p-24

func (s *Solver) newMove() *move {
	return &move{Move: direction.Move{Weights: pages.Make[float32](s.Layout.Len()), Scores: s.Scores.NewColumn()}}
}

// discard empties a move that cannot be used.
func (m *move) discard() {
	clear(m.Weights)
	clear(m.Scores)
}

func (m *move) add(other *move) {
	for i, weight := range other.Weights {
		m.Weights[i] += weight
	}
	for i, score := range other.Scores {
		m.Scores[i] += score
	}
}

// propose makes a direction the first move of the next search, and makes the pass that finds its scores.
func (s *Solver) propose(found direction.Direction) {
	next, whole := s.freeMove(), s.Scores.Scratch()
	s.moves, s.spare, s.refiner = slices.Insert(s.moves, 0, next), nil, found.Refiner
	s.Layout.ToFloat32(next.Weights, found.Own, found.Scale)
	s.Layout.Widen(whole, next.Weights)
	s.Scores.Multiply(next.Scores, whole)
	s.Passes++
	if s.refiner != nil {
		s.refiner.Correct(next.Move)
	}
	s.moveSlopes = s.slopesAlongMoves()
}

// lastMove is the refiner's. It is searched along once, and not kept.
func (s *Solver) lastMove(refiner direction.Refiner) *move {
	s.spare = s.freeMove()
	refiner.Finish(s.spare.Move)
	return s.spare
}

// freeMove is one to fill in. It takes the memory of the oldest, if need be.
func (s *Solver) freeMove() (free *move) {
	switch last := s.form.mostMoves() - 1; {
	case s.spare != nil:
		free = s.spare
	case len(s.moves) > last:
		free, s.moves = s.moves[last], s.moves[:last]
	default:
		free = s.newMove()
	}
	free.noise = singleError
	return free
}

func (s *Solver) slopesAlongMoves() []float64 {
	var vectors [][]float32
	for _, move := range s.moves {
		vectors = append(vectors, move.Weights)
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
