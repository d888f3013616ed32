package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
	"localsgd/kernels/simd"
)

// subspace is the objective's smooth terms as a function of a factor on each move, then the intercepts.
type subspace struct {
	*Solver
	moves            []*move
	vectors, columns [][]float32
	// The ridge follows from the products of the weights and the moves.
	square    float64
	onWeights []float64
	onMoves   []float64 // the upper triangle
	// damping and tilt are a square and a linear term in each factor; see [subspace.correct].
	damping, tilt []float64
	// interceptsOnly holds the factors where they are.
	interceptsOnly bool
	// lastStep says that no other will correct the next one.
	lastStep bool
}

// iterate is a point of the subspace, and the objective's expansion there.
type iterate struct {
	point             []float64
	value             float64
	gradient, hessian []float64
}

func (s *Solver) newSubspace(moves []*move) *subspace {
	m := len(moves)
	space := &subspace{Solver: s, moves: moves, damping: make([]float64, m), tilt: make([]float64, m)}
	for _, move := range moves {
		space.vectors, space.columns = append(space.vectors, move.Weights), append(space.columns, move.Scores)
	}
	products := s.Layout.Total(1+m+m*m, func(first, end int, sums, work []float64) {
		square, onWeights, onMoves := objective.Expansion(sums).Parts(m)
		weights := s.FromCentre(first, end, work)
		*square += floats.Dot(weights, weights)
		s.Scores.ColumnDots(onWeights, space.vectors, first, weights)
		for j, vector := range space.vectors {
			simd.Convert(work, vector[first:end])
			s.Scores.ColumnDots(onMoves[j*(m+1):], space.vectors[j:], first, work)
		}
	})
	space.square = products[0]
	_, space.onWeights, space.onMoves = objective.Expansion(products).Parts(m)
	return space
}

// take adds a combination of the moves to the model, and leaves it in the first of them.
func (s *subspace) take(factors []float64) {
	s.Scores.Move(s.columns, factors)
	s.Layout.Each(func(first, end int, work []float64) {
		s.Scores.Combine(s.Weights[first:end], s.vectors, first, factors, work)
	})
}

// correct keeps the search from fitting the rounding errors of the moves' scores, given the
// expansion at no move.
//
// Any column of noise can lower the loss by about 1/rows of itself, which near the optimum is
// far more than there is to gain. But the gradient gives the true slope along each move, and
// a linear term makes up the difference. Where moves nearly cancel, all that is left of their scores
// is noise, and a damping in proportion to each one's error holds them back.
func (s *subspace) correct(at iterate) {
	size := len(at.point)
	for j, move := range s.moves {
		s.damping[j] = dense.Finite(tuning.NoiseMargin * move.noise * move.noise * at.hessian[j*(size+1)])
		at.hessian[j*(size+1)] += s.damping[j]
	}
	if s.moveSlopes != nil {
		for j, slope := range s.sumOverRanks(s.moveSlopes)[:len(s.tilt)] {
			s.tilt[j], at.gradient[j] = slope-at.gradient[j], slope
		}
		s.moveSlopes = nil
	}
}

// noiseOf is the relative error of the scores of a combination of the moves. It inherits their
// errors, and its weights are rounded too. That counts where long weights give short scores, as
// along collinear columns.
func (s *subspace) noiseOf(factors []float64, at iterate) float64 {
	m, size, errors, square, length := len(factors), len(at.point), 0.0, 0.0, 0.0
	for j, factor := range factors {
		own := factor * factor * (at.hessian[j*(size+1)] - s.damping[j])
		errors, square = errors+own*s.moves[j].noise*s.moves[j].noise, square+own
		length += factor * factor * s.onMoves[j*(m+1)]
		for k := j + 1; k < len(factors); k++ {
			square += 2 * factor * factors[k] * at.hessian[j*size+k]
			length += 2 * factor * factors[k] * s.onMoves[j*m+k]
		}
	}
	errors += singleError * singleError * length * s.MeanSquare * s.interceptCurvature(at, 0)
	if !(errors >= 0 && square > errors) {
		return 1
	}
	return math.Sqrt(errors/square + singleError*singleError)
}

// expand costs one small Allreduce.
func (s *subspace) expand(point []float64) iterate {
	if s.interceptsOnly {
		return s.expandTo(objective.InterceptsOnly, point)
	}
	return s.expandTo(objective.SecondOrder, point)
}

// try takes the second derivatives in the factors from an earlier iterate, if the step from there is expected to be the last.
func (s *subspace) try(point []float64, from iterate, last bool) iterate {
	if !last || s.interceptsOnly {
		return s.expand(point)
	}
	at := s.expandTo(objective.FirstOrder, point)
	copy(at.hessian[:len(s.columns)*len(point)], from.hessian)
	return at
}

func (s *subspace) expandTo(order objective.Order, point []float64) iterate {
	m, size, l2 := len(s.columns), len(point), s.Engine.L2
	sums := objective.Expansion(s.sumOverRanks(s.Scores.Expand(s.columns, point, order)))
	floats.Scale(1/s.Rows, sums)
	value, gradient, hessian := sums.Parts(size)
	*value += l2 / 2 * s.square
	for j := range m {
		moved := 0.0
		for k := range m {
			moved += s.onMoves[min(j, k)*m+max(j, k)] * point[k]
			hessian[j*size+k] += l2 * s.onMoves[j*m+k]
		}
		*value += l2*point[j]*(s.onWeights[j]+moved/2) + point[j]*(s.tilt[j]+s.damping[j]*point[j]/2)
		gradient[j] += l2*(s.onWeights[j]+moved) + s.tilt[j] + s.damping[j]*point[j]
		hessian[j*(size+1)] += s.damping[j]
	}
	return iterate{point, *value, gradient, hessian}
}

func (*subspace) slope(at iterate, step []float64) float64 { return floats.Dot(at.gradient, step) }

// newtonStep solves for the coordinates that are free, and returns the decrease that the
// expansion predicts. Every rank gets the same bits.
func (s *subspace) newtonStep(at iterate) (step []float64, decrease float64) {
	size := len(at.point)
	first, end := 0, size
	if s.interceptsOnly {
		first = len(s.columns)
	}
	if !s.Engine.Intercept {
		end = len(s.columns)
	}
	n, gradient := end-first, at.gradient[first:end]
	ridge := make([]float64, n)
	for j, slope := range gradient {
		ridge[j] = slope * slope * dense.InverseOrZero(tuning.FlatGain*at.value)
	}
	step = make([]float64, size)
	free := floats.ScaleTo(step[first:end], -1, gradient)
	if s.Engine.Intercept && s.Scores.HasManyClasses() {
		s.solveByProducts(at, free, ridge)
	} else {
		hessian := make([]float64, n*n)
		for j := range n {
			copy(hessian[j*n:][:n], at.hessian[(first+j)*size+first:])
			hessian[j*(n+1)] += ridge[j]
		}
		dense.Factor(hessian, n, dense.Below(tuning.Dependent)).Solve(free)
	}
	if n > dense.Block {
		s.Layout.Share(free)
	}
	for j, slope := range gradient {
		decrease -= slope * free[j] / 2
	}
	return step, decrease
}

// A descender is a function of a few coordinates that Newton's method can minimise.
type descender interface {
	// try expands the function at the end of a step.
	try(point []float64, from iterate, last bool) iterate
	newtonStep(at iterate) (step []float64, decrease float64)
	// slope is the function's along a step that has led to a point.
	slope(at iterate, step []float64) float64
}

// descend takes damped Newton steps until one predicts a decrease of no more than enough.
func descend(f descender, at iterate, mostSteps int, enough func(value float64) float64) iterate {
	for steps := range mostSteps {
		step, decrease := f.newtonStep(at)
		if !(decrease > enough(at.value)) {
			break
		}
		// A small first step usually ends the search. If it does not, the others have their own second derivatives.
		last := steps == 0 && decrease < tuning.NearlyQuadratic*at.value
		var trial iterate
		_, found := dense.Backtrack(at.value, 2*decrease, func(length float64) (value, slope float64) {
			trial = f.try(floats.AddScaledTo(make([]float64, len(step)), at.point, length, step), at, last)
			return trial.value, f.slope(trial, step)
		})
		if !found {
			break
		}
		hidden := decrease < dense.Rounding*at.value
		at = trial
		if hidden {
			break
		}
	}
	return at
}
