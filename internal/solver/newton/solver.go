// Package newton is the default method. Start reading at [loop.converge]: a pass gives the gradient
// and with it a proof, package direction solves Newton's equation, and a search along that
// direction and the last moves gives the next model.
package newton

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/scatter"
)

// Solver is one rank's part of a fit. All ranks call each of its methods together.
type Solver struct {
	direction.Equation
	Goal
	ways []direction.Way
	form form
	// kinked is that form if the loss has a kink, and otherwise nil.
	kinked *kinked

	// anchorSquare is the squared length of all of an anchor's weights.
	anchorSquare float64
	// moves are the last changes of the weights, the newest first. Between a round's
	// direction and its search, the first is that direction.
	moves []*move
	// refiner belongs to that direction, if it has one. spare is a move whose memory is free.
	refiner direction.Refiner
	spare   *move
	// moveSlopes are this rank's terms of the gradient's products with the moves, for the next search.
	moveSlopes []float64
	// interceptCurvatures are the second derivatives in them, where the last search ended.
	interceptCurvatures []float64
	// drifted says that the kept scores include a move's, and its errors.
	drifted bool
	// lastDecrease is what the last search gained.
	lastDecrease float64
	lows         lows

	current Point
	// accurate is the solution that gave the current point its decrement, if one did.
	accurate direction.Direction
}

// A form is the part of a round that depends on whether the objective is smooth.
type form interface {
	// prove completes the current point, from this rank's part of the smooth terms' gradient.
	prove(gradient []float64, sums objective.GradientSums)
	// verify repeats that with scores that are computed afresh.
	verify()
	// search minimises the objective along the moves. It never lets it rise.
	search()
	// mostMoves is how many of them it can use.
	mostMoves() int
}

// New returns a solver that is ready for [Solver.Start] or a restored state. The numbering is that of the rows, or nil.
func New(engine *objective.Engine, numbering *spread.Numbering, team direction.Team, goal Goal) *Solver {
	scores := engine.NewScores()
	features := scores.Features
	if numbering != nil {
		features = numbering.Used
	}
	s := &Solver{Goal: goal, Equation: direction.Equation{
		Team: team, Facts: direction.Measure(engine, scores, features, team.Workers), Engine: engine, Scores: scores,
	}}
	s.Layout = spread.New(engine.Comm, scores.Matrix, numbering, engine.Threads, s.FitsHessian())
	s.placeBounds()
	s.form = smooth{s}
	if s.setPenalty(); s.Penalty != nil {
		s.form = &composite{Solver: s}
	}
	if engine.Loss.Kink != nil {
		s.kinked = newKinked(s)
		s.form = s.kinked
	}
	s.Weights, s.Gradient = pages.Make[float64](s.Layout.Len()), pages.Make[float32](scores.Len)
	s.Intercepts, s.ways = make([]float64, scores.Outputs), direction.Ways(&s.Equation)
	s.takeAnchor()
	return s
}

// Start begins at a model, or with nil at no weights, and makes the intercepts optimal.
func (s *Solver) Start(model *solver.Weights) {
	if model != nil {
		s.ownPart(s.Weights, model.Table)
		copy(s.Intercepts, model.Intercepts)
	} else {
		s.guessIntercepts()
	}
	if model != nil || len(excludingZero(s.Engine.Bounds)) > 0 {
		s.Penalty.Confine(s.Weights)
		s.Scores.Refresh(s.wholeWeights(), s.Intercepts)
		s.Passes++
	}
	s.Search()
	s.lastDecrease, s.Cold = math.MaxFloat64, model == nil
}

// guessIntercepts sets those that suit no weights.
func (s *Solver) guessIntercepts() {
	if s.Engine.Intercept {
		copy(s.Intercepts, s.Engine.MeanLabels())
		s.Engine.Loss.BestIntercept(s.Intercepts, 0.5/s.Rows)
		s.Engine.AllowForOffsets(s.Intercepts)
	}
}

// StartAtBest is [Solver.Start], but passes over a model that is worse than no weights. Under a log
// link one distant row can give an earlier model an objective of 1e80. Rounding hides the way
// back from there, and any decrease would pass for an exact fit.
func (s *Solver) StartAtBest(model *solver.Weights) {
	if model == nil || s.kinked != nil {
		s.Start(model)
		return
	}
	s.guessIntercepts()
	without := s.keptObjective()
	s.Start(model)
	if s.keptObjective() <= without {
		return
	}
	clear(s.Weights)
	s.Scores.Refresh(s.wholeWeights(), s.Intercepts)
	s.Passes++
	s.Start(nil)
}

// keptObjective is that of the kept scores, less an anchor's constant. It is the same on all ranks.
func (s *Solver) keptObjective() float64 {
	value := []float64{s.newSubspace(nil).expand(s.Intercepts).value}
	if s.Penalty != nil {
		value[0] += s.Layout.Total(1, func(first, end int, sums, _ []float64) { sums[0] += s.Penalty.Sum(s.Weights[first:end]) })[0]
	}
	s.Layout.Share(value)
	return value[0]
}

// Measure makes a pass over the rows for the gradient, and returns what that shows of the model.
func (s *Solver) Measure() Point {
	s.settleRowless()
	partial, sums := s.Scores.Gradient(s.Intercepts, s.InterceptSquare)
	s.Passes++
	if s.Engine.Progress != nil {
		s.Engine.Progress(int(s.Passes))
	}
	own, l2, share := s.Layout.Sum(partial, false), s.Engine.L2, 1/s.Rows
	squares := s.Layout.Terms(2, func(first, end int, sums, work []float64) {
		gradient, weights := own[first:end], s.FromCentre(first, end, work)
		floats.Scale(share, gradient)
		floats.AddScaled(gradient, l2, weights)
		sums[0], sums[1] = sums[0]+floats.Dot(gradient, gradient), sums[1]+floats.Dot(weights, weights)
	})
	all := s.sumOverRanks(slices.Concat(squares, []float64{sums.Loss, sums.Doubtful, sums.Odds}, sums.Intercepts))
	floats.Scale(share, all[2:])
	sums = objective.GradientSums{Loss: all[2], Doubtful: all[3], Odds: all[4], Intercepts: all[5:]}

	s.GradNorm, s.accurate = math.Sqrt(all[0]), direction.Direction{}
	s.current = Point{Objective: sums.Loss + s.ridgeAt(all[1]), Decrement: math.Inf(1), penalty: s.ridgeAt(all[1])}
	s.form.prove(own, sums)
	return s.current
}

// Direction solves Newton's equation at the last gradient, roughly, for the next search: by so
// many local steps a worker, or with 0 in the way that costs least. If a request to stop cut it
// short, the result is empty and the round can be taken again.
func (s *Solver) Direction(steps int64) direction.Direction {
	at := direction.Progress{
		Round: s.Round, Steps: steps, Objective: s.current.Objective, GradNorm: s.GradNorm,
		Gap: s.current.Gap(), Target: s.target(), Remaining: s.remaining(),
	}
	if s.Moved = nil; len(s.moves) > 0 {
		s.Moved = s.moves[0].Scores
	}
	for _, way := range s.ways {
		way.Observe(at)
	}
	found := s.accurate
	if found.Own == nil || steps > 0 {
		way, plan := direction.Choose(s.ways, at)
		found = way.Solve(plan)
	}
	if found.Own != nil {
		s.lows.note(at)
		s.propose(found)
		s.Round++
	}
	return found
}

// Search moves the model to the best point along the kept moves and the intercepts.
func (s *Solver) Search() { s.form.search() }

// wholeWeights returns w in a vector that the next pass overwrites. It is the same on all ranks.
func (s *Solver) wholeWeights() []float64 {
	whole := s.Scores.Scratch()
	copy(spread.Own(s.Layout, whole), s.Weights)
	spread.Gather(s.Layout, whole)
	s.Layout.Agree(whole)
	return whole
}

// ownPart fills this rank's part of a vector from weights that are split among the ranks in any way.
func (s *Solver) ownPart(own []float64, weights scatter.Table) {
	needed, comm := s.Layout.Needed(), s.Engine.Comm
	spread.Import(needed, own, weights.AtHomes(comm, nil).Fetch(comm, needed.Features, 0))
}

// Model returns this rank's part of it.
func (s *Solver) Model() *solver.Weights {
	s.Layout.Agree(s.Weights)
	owned := s.Layout.Owned()
	table := scatter.Table{Width: s.Outputs, Features: owned.Features, Values: spread.Export(owned, s.Weights)}
	return &solver.Weights{Table: table, Intercepts: slices.Clone(s.Intercepts)}
}
