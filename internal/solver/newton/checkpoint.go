package newton

import (
	"errors"
	"fmt"
	"strings"

	"localsgd/internal/objective"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
)

// Vectors are what a checkpoint holds beside the [State] and the workers, by name. They are
// the same on all ranks. "weights" is a model without intercepts, and each "move-K" is
// another, as float32s. "hessian" is the factor U, row by row, and then its scales, and
// "lasso-hessian" the square that holds the upper triangle of the losses' own.
type Vectors map[string]*[]float64

func moveName(k int) string { return fmt.Sprintf("move-%d", k) }

// NoVectors names all that a checkpoint may hold, to be filled in.
func NoVectors() Vectors {
	vectors := Vectors{"weights": new([]float64), "hessian": new([]float64), "lasso-hessian": new([]float64)}
	for k := range mostMoves {
		vectors[moveName(k)] = new([]float64)
	}
	return vectors
}

// VectorSize is the length of one of the [Vectors].
func (s *Solver) VectorSize(name string) int {
	switch size := hessianSize(s.scores.Matrix); {
	case name == "weights":
		return s.engine.Penalised
	case !strings.HasSuffix(name, "hessian"):
		return (s.engine.Penalised + 1) / 2
	case !s.narrow():
		return 0
	case name == "hessian":
		return size * (size + 1)
	default:
		return size * size
	}
}

func singles(numbers []float64) []float32 { return pages.View[float32](pages.Bytes(numbers)) }

// Save returns the vectors of a solver that is between two rounds.
func (s *Solver) Save() Vectors {
	vectors := NoVectors()
	room := func(name string) []float64 {
		*vectors[name] = make([]float64, s.VectorSize(name))
		return *vectors[name]
	}
	matrix.ToModel(s.scores.Matrix, room("weights"), s.wholeWeights())
	for k, move := range s.moves {
		copy(ownPart(s.part, s.gradient), move.weights)
		gather(s.part, s.gradient)
		matrix.ToModel(s.scores.Matrix, singles(room(moveName(k))), s.gradient)
	}
	if s.exact != nil {
		*vectors["hessian"] = s.exact.numbers
	}
	*vectors["lasso-hessian"] = s.lasso.hessian
	return vectors
}

// Restore continues from saved vectors, once the State and the workers have been read.
func (s *Solver) Restore(vectors Vectors) error {
	whole := len(s.Intercepts) == s.scores.Outputs && len(s.InterceptCurvatures) == s.scores.Outputs && *vectors["weights"] != nil && len(s.MoveErrors) == len(s.moves)
	for k := range s.moves {
		whole = whole && *vectors[moveName(k)] != nil
	}
	if !whole {
		return errors.New("its state does not match its vectors")
	}
	weights := s.scores.Scratch()
	matrix.FromModel(s.scores.Matrix, weights, *vectors["weights"])
	copy(s.weights, ownPart(s.part, weights))
	for k, move := range s.moves {
		matrix.FromModel(s.scores.Matrix, s.gradient, singles(*vectors[moveName(k)]))
		copy(move.weights, ownPart(s.part, s.gradient))
	}
	if numbers := *vectors["lasso-hessian"]; len(numbers) > 0 {
		s.lasso.hessian = numbers
	}
	if numbers := *vectors["hessian"]; len(numbers) > 0 {
		s.exact = &cholesky{hessianSize(s.scores.Matrix), numbers}
	}
	return nil
}

// WorkerScores is one worker's part of a checkpoint: its rows' scores, and then those of each move
// as float32s. They are sums of many moves, so no pass would give their bits again.
type WorkerScores struct {
	solver *Solver
	shard  int
}

// WorkerScores returns those of this rank's worker i.
func (s *Solver) WorkerScores(i int) WorkerScores { return WorkerScores{s, i} }

// State returns the scores as numbers.
func (w WorkerScores) State() []float64 {
	s := w.solver
	for len(s.moves) < min(len(s.MoveErrors), mostMoves) { // for a state that is being restored
		s.moves = append(s.moves, s.newMove())
	}
	count := s.scores.Shards[w.shard].Len() * s.scores.Outputs
	state := make([]float64, count+(count*len(s.moves)+1)/2)
	w.each(state, func(stored, score *float64) { *stored = *score }, func(stored, score *float32) { *stored = *score })
	return state
}

// Restore takes what State returned.
func (w WorkerScores) Restore(state []float64) {
	w.each(state, func(stored, score *float64) { *score = *stored }, func(stored, score *float32) { *score = *stored })
}

func (w WorkerScores) each(state []float64, kept func(stored, score *float64), moved func(stored, score *float32)) {
	scores := w.solver.scores
	objective.EachScore(scores, w.shard, scores.Kept(), func(score *float64) {
		kept(&state[0], score)
		state = state[1:]
	})
	rest := singles(state)
	for _, move := range w.solver.moves {
		objective.EachScore(scores, w.shard, move.scores, func(score *float32) {
			moved(&rest[0], score)
			rest = rest[1:]
		})
	}
}
