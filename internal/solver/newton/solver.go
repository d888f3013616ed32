// Package newton holds the parts of a Newton round: the gradient and the proof that
// it gives, the workers' local steps on Newton's equation, and the search along their
// direction and the last moves. Package train has the loop that runs them.
//
// All ranks call every method of a [Solver] together.
package newton

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// Config says how to minimise an objective.
type Config struct {
	// Workers counts those of all ranks; this rank's start at FirstWorker.
	Workers, FirstWorker int
	Seed                 uint64
	// Tol is the relative gap to prove.
	Tol float64
	// Rounds, if positive, replaces the cap on the rounds. With AllRounds the run takes
	// that many even once it is within Tol.
	Rounds    int64
	AllRounds bool
	// AsStored asks for the optimum of 32-bit rows as they are, past their [SmallestGap].
	AsStored bool
	// Uneven says that the shards differ in size or in kind, so that their directions need weights.
	Uneven bool
	// Stopping, if not nil, cuts short local steps that are longer than a pass.
	Stopping func() bool
}

// Solver is one rank's part of the method.
type Solver struct {
	Config
	State
	engine *objective.Engine
	scores *objective.Scores
	facts  facts
	part   *partition

	// weights is this rank's part of the vector w.
	weights []float64
	anchor  anchor
	// moves are the last changes of w, the newest first. Between a round's direction
	// and its search, the first is that direction.
	moves []move
	// gradient is the whole vector, at unit length.
	gradient []float32
	current  Point

	workers []*worker
	exact   *cholesky // nil until a Hessian has been formed
	// exactGradient is the gradient in double precision, kept only for a narrow model or a lasso.
	exactGradient []float64
	// slopes are this rank's terms of the gradient's products with the moves, for the next search.
	slopes []float64
	lasso  lasso
	// solved is this rank's part of a direction that needs no local steps, or nil.
	solved []float64
	// unshared is the time of work that every rank repeats.
	unshared time.Duration
}

// State is what a checkpoint holds as JSON, beside the vectors.
type State struct {
	Intercepts []float64 `json:"intercepts"`
	// InterceptCurvatures are the second derivatives in them, where the last search ended.
	InterceptCurvatures []float64 `json:"intercept_curvatures"`
	// MoveErrors has the relative rounding error of each kept move's scores.
	MoveErrors []float64 `json:"move_errors"`
	// Drifted says that the kept scores include a move's, and its errors.
	Drifted bool `json:"drifted"`
	// Cold says that the run began at no weights.
	Cold bool `json:"cold"`
	// Fall is what the last search gained.
	Fall float64 `json:"fall"`
	// Passes counts the rows that all workers have read, over the number of rows.
	Passes  float64 `json:"passes"`
	History History `json:"history"`
}

// move is a vector, as this rank's part of it, and its scores on this rank's rows.
type move struct {
	weights []float32
	scores  objective.Column
}

// discard empties a move that cannot be used.
func (m move) discard() {
	clear(m.weights)
	clear(m.scores)
}

// mostMoves are searched along, the new direction included. A lasso keeps two.
const mostMoves = 8

// New returns a solver that is ready for [Solver.Start] or a restored state.
func New(engine *objective.Engine, config Config) *Solver {
	s := &Solver{Config: config, engine: engine, scores: engine.NewScores()}
	s.facts = measure(engine, s.scores)
	s.part = newPartition(engine.Comm, s.scores.Matrix, engine.Threads, s.isLasso())
	s.weights, s.gradient = pages.Make[float64](s.part.len()), pages.Make[float32](s.scores.Len)
	s.Intercepts, s.anchor = make([]float64, s.scores.Outputs), s.newAnchor()
	return s
}

// Start begins at a model, or with nil at no weights, and makes the intercepts optimal.
func (s *Solver) Start(model []float64) {
	if model != nil {
		whole := s.scores.Scratch()
		matrix.FromModel(s.scores.Matrix, whole, model)
		copy(s.weights, ownPart(s.part, whole))
		copy(s.Intercepts, model[s.engine.Penalised:])
		s.scores.Refresh(whole, s.Intercepts)
		s.Passes++
	} else {
		s.guessIntercepts()
	}
	s.Search()
	s.Fall, s.Cold = math.MaxFloat64, model == nil
}

// guessIntercepts sets those that suit no weights.
func (s *Solver) guessIntercepts() {
	if s.engine.Intercept {
		copy(s.Intercepts, s.facts.meanLabels)
		s.engine.Loss.BestIntercept(s.Intercepts, 0.5/s.facts.rows)
		s.engine.AllowForOffsets(s.Intercepts)
	}
}

// StartAtBest is [Solver.Start], but passes over a model that is worse than no weights. Under a log
// link one distant row can give an earlier model an objective of 1e80. Rounding hides the way
// back from there, and any fall would pass for an exact fit.
func (s *Solver) StartAtBest(model []float64) {
	if model == nil {
		s.Start(nil)
		return
	}
	s.guessIntercepts()
	without := s.keptObjective()
	s.Start(model)
	if s.keptObjective() <= without {
		return
	}
	clear(s.weights)
	s.scores.Refresh(s.wholeWeights(), s.Intercepts)
	s.Passes++
	s.Start(nil)
}

// keptObjective is that of the kept scores, less an anchor's constant. It is the same on all ranks.
func (s *Solver) keptObjective() float64 {
	value := []float64{s.newSubspace(nil).expand(s.Intercepts).value + s.engine.L1*floats.Norm(s.weights, 1)}
	s.part.share(value)
	return value[0]
}

// Gradient makes a pass over the rows, and returns what that shows of the model.
func (s *Solver) Gradient() Point {
	partial, sums := s.scores.Gradient(s.Intercepts, s.facts.interceptSquare)
	s.Passes++
	if s.engine.Progress != nil {
		s.engine.Progress(int(s.Passes))
	}
	own, l2, share := s.part.sum(partial, false), s.engine.L2, 1/s.facts.rows
	squares := s.part.sumOver(2, func(first, end int, sums, work []float64) {
		gradient, weights := own[first:end], s.fromCentre(first, end, work)
		floats.Scale(share, gradient)
		floats.AddScaled(gradient, l2, weights)
		sums[0], sums[1] = sums[0]+floats.Dot(gradient, gradient), sums[1]+floats.Dot(weights, weights)
	})
	all := slices.Concat(squares, []float64{sums.Loss, sums.Doubtful, sums.Odds}, sums.Intercepts)
	s.engine.Comm.Allreduce(all, collective.Sum)
	slope, interceptSlopes := math.Sqrt(all[0]), all[5:]
	floats.Scale(share, interceptSlopes)

	s.current = Point{
		Objective: share*all[2] + s.ridgeAt(all[1]), Excess: s.dualityGap(slope, interceptSlopes), Decrement: math.Inf(1),
		slope: slope, penalty: s.ridgeAt(all[1]), separated: s.engine.Loss.LogOdds && all[3] == 0 && !s.engine.HasOffsets(),
	}
	if s.narrow() || s.isLasso() {
		s.exactGradient = append(s.exactGradient[:0], own...)
	}
	if s.isLasso() {
		s.lassoPoint(share*all[4], interceptSlopes)
	} else {
		s.part.narrow(ownPart(s.part, s.gradient), own, inverseOrZero(slope))
	}
	s.solved = nil
	return s.current
}

func inverseOrZero(x float64) float64 {
	if x < 1e-300 {
		return 0
	}
	return 1 / x
}

// propose makes a vector, of which this rank holds its part, the direction of the next
// search, and makes the pass that finds its scores.
func (s *Solver) propose(own []float64, factor float64) {
	var next move
	if last := len(s.moves) - 1; last == mostMoves-1 || last > 0 && s.isLasso() {
		next, s.moves = s.moves[last], s.moves[:last]
	} else {
		next = s.newMove()
	}
	s.moves = slices.Insert(s.moves, 0, next)
	s.MoveErrors = slices.Insert(s.MoveErrors, 0, singleError)[:len(s.moves)]
	s.part.narrow(next.weights, own, factor)
	s.slopes = s.slopesAlongMoves()

	// The gradient has served, so its memory carries the direction to the other ranks.
	copy(ownPart(s.part, s.gradient), next.weights)
	gather(s.part, s.gradient)
	whole := s.scores.Scratch()
	s.scores.OverVector(len(whole), s.engine.Threads, func(_, first, end int) { simd.Convert(whole[first:end], s.gradient[first:end]) })
	s.scores.Multiply(next.scores, whole)
	s.Passes++
}

func (s *Solver) slopesAlongMoves() []float64 {
	var vectors [][]float32
	for _, move := range s.moves {
		vectors = append(vectors, move.weights)
	}
	return s.part.sumOver(len(vectors), func(first, end int, sums, work []float64) {
		if s.exactGradient != nil {
			copy(work, s.exactGradient[first:end])
		} else {
			simd.Convert(work, ownPart(s.part, s.gradient)[first:end])
			floats.Scale(s.current.slope, work)
		}
		s.scores.ColumnDots(sums, vectors, first, work)
	})
}

func (s *Solver) newMove() move {
	return move{pages.Make[float32](s.part.len()), s.scores.NewColumn()}
}

// wholeWeights returns w in a vector that the next pass overwrites. It is the same on all ranks.
func (s *Solver) wholeWeights() []float64 {
	whole := s.scores.Scratch()
	copy(ownPart(s.part, whole), s.weights)
	gather(s.part, whole)
	s.part.agree(whole)
	return whole
}

// Model writes the model, laid out as in package kernels.
func (s *Solver) Model(model []float64) {
	matrix.ToModel(s.scores.Matrix, model, s.wholeWeights())
	copy(model[s.engine.Penalised:], s.Intercepts)
}
