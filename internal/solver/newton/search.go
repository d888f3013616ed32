package newton

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/kernels/simd"
)

// subspace is the objective as a function of a factor on each move, then the intercepts.
type subspace struct {
	*Solver
	vectors, columns [][]float32
	// The penalty follows from the products of the weights and the moves.
	square    float64
	onWeights []float64
	onMoves   []float64 // the upper triangle
	// ridge and tilt are a square and a linear term in each factor; see [subspace.correct].
	ridge, tilt []float64
	// interceptsOnly holds the factors where they are.
	interceptsOnly bool
}

// iterate is a point of the subspace, and the objective's expansion there.
type iterate struct {
	point             []float64
	value             float64
	gradient, hessian []float64
}

// Search minimises the objective over the kept moves and the intercepts, by damped
// Newton steps on the kept scores, and takes the best move. The objective never rises.
func (s *Solver) Search() {
	if s.isLasso() {
		s.searchLasso()
	} else {
		s.searchOver(s.moves)
	}
}

func (s *Solver) searchOver(moves []move) {
	// The factors are good enough once a step promises this share of the fall so far.
	// The intercepts must be optimal, and a last step from here takes them to rounding.
	const enough, interceptsEnough, mostSteps, mostInterceptSteps = 2e-3, 1e-10, 12, 60
	space := s.newSubspace(moves)
	m := len(space.columns)
	at := space.expand(slices.Concat(make([]float64, m), s.Intercepts))
	if m > 0 && math.IsNaN(at.value) {
		moves[0].discard()
		return
	}
	first, start := at, at.value
	if m > 0 {
		space.correct(at)
		at = space.descend(at, mostSteps, func(value float64) float64 { return enough * (start - value) })
	}
	if s.engine.Intercept {
		space.interceptsOnly = true
		at = space.descend(at, mostInterceptSteps, func(value float64) float64 { return interceptsEnough * value })
		if step, promise := space.newtonStep(at); promise <= interceptsEnough*at.value {
			floats.Add(at.point, step)
		}
	}
	copy(s.Intercepts, at.point[m:])
	s.InterceptCurvatures = s.InterceptCurvatures[:0]
	for k := m; k < len(at.point); k++ {
		s.InterceptCurvatures = append(s.InterceptCurvatures, finite(at.hessian[k*(len(at.point)+1)]))
	}
	if m > 0 {
		s.MoveErrors[0] = space.errorOf(at.point[:m], first)
		s.take(space, at.point[:m])
		if s.MoveErrors[0] == 1 { // its scores say nothing of it
			moves[0].discard()
		}
	}
	s.Fall, s.Drifted = finite(start-at.value), s.Drifted || m > 0
}

// take adds a combination of a subspace's moves to the model, and leaves it in the first of them.
func (s *Solver) take(space *subspace, factors []float64) {
	s.scores.Move(space.columns, factors)
	s.part.each(func(first, end int, work []float64) {
		s.scores.Combine(s.weights[first:end], space.vectors, first, factors, work)
	})
}

// finite makes a number that is not negative fit for a checkpoint's JSON.
func finite(x float64) float64 {
	if !(x > 0) {
		return 0
	}
	return min(x, math.MaxFloat64)
}

func (s *Solver) newSubspace(moves []move) *subspace {
	space, m := &subspace{Solver: s, ridge: make([]float64, len(moves)), tilt: make([]float64, len(moves))}, len(moves)
	for _, move := range moves {
		space.vectors, space.columns = append(space.vectors, move.weights), append(space.columns, move.scores)
	}
	products := s.part.sumOver(1+m+m*m, func(first, end int, sums, work []float64) {
		square, onWeights, onMoves := objective.Expansion(sums).Parts(m)
		weights := s.fromCentre(first, end, work)
		*square += floats.Dot(weights, weights)
		s.scores.ColumnDots(onWeights, space.vectors, first, weights)
		for j, vector := range space.vectors {
			simd.Convert(work, vector[first:end])
			s.scores.ColumnDots(onMoves[j*(m+1):], space.vectors[j:], first, work)
		}
	})
	s.engine.Comm.Allreduce(products, collective.Sum)
	space.square = products[0]
	_, space.onWeights, space.onMoves = objective.Expansion(products).Parts(m)
	return space
}

// correct keeps the search from fitting the rounding errors of the moves' scores, given the
// expansion at no move.
//
// Any column of noise can lower the loss by about 1/rows of itself, which near the optimum is
// far more than there is to gain. But the gradient gives the true slope along each move, and
// a linear term makes up the difference. Where moves nearly cancel, all that is left of their scores
// is noise, and a ridge in proportion to each one's error holds them back.
func (s *subspace) correct(at iterate) {
	const margin = 100
	size := len(at.point)
	for j := range s.ridge {
		s.ridge[j] = finite(margin * s.MoveErrors[j] * s.MoveErrors[j] * at.hessian[j*(size+1)])
		at.hessian[j*(size+1)] += s.ridge[j]
	}
	if s.slopes != nil {
		s.engine.Comm.Allreduce(s.slopes, collective.Sum)
		for j := range s.tilt {
			s.tilt[j], at.gradient[j] = s.slopes[j]-at.gradient[j], s.slopes[j]
		}
		s.slopes = nil
	}
}

// singleError is the relative error of a score that has been rounded to a float32.
const singleError = 0x1p-24

// errorOf is the relative error of the scores of a combination of the moves. It inherits their
// errors, and its weights are rounded too. That counts where long weights give short scores, as
// along collinear columns.
func (s *subspace) errorOf(factors []float64, at iterate) float64 {
	m, size, errors, square, length := len(factors), len(at.point), 0.0, 0.0, 0.0
	for j, factor := range factors {
		own := factor * factor * (at.hessian[j*(size+1)] - s.ridge[j])
		errors, square = errors+own*s.MoveErrors[j]*s.MoveErrors[j], square+own
		length += factor * factor * s.onMoves[j*(m+1)]
		for k := j + 1; k < len(factors); k++ {
			square += 2 * factor * factors[k] * at.hessian[j*size+k]
			length += 2 * factor * factors[k] * s.onMoves[j*m+k]
		}
	}
	errors += singleError * singleError * length * s.facts.meanSquare * at.hessian[m*(size+1)]
	if !(errors >= 0 && square > errors) {
		return 1
	}
	return math.Sqrt(errors/square + singleError*singleError)
}

// expand costs one small Allreduce.
func (s *subspace) expand(point []float64) iterate {
	m, size, l2 := len(s.columns), len(point), s.engine.L2
	sums := s.scores.Expand(s.columns, point, s.interceptsOnly)
	s.engine.Comm.Allreduce(sums, collective.Sum)
	floats.Scale(1/s.facts.rows, sums)
	value, gradient, hessian := sums.Parts(size)
	*value += l2 / 2 * s.square
	for j := range m {
		moved := 0.0
		for k := range m {
			moved += s.onMoves[min(j, k)*m+max(j, k)] * point[k]
			hessian[j*size+k] += l2 * s.onMoves[j*m+k]
		}
		*value += l2*point[j]*(s.onWeights[j]+moved/2) + point[j]*(s.tilt[j]+s.ridge[j]*point[j]/2)
		gradient[j] += l2*(s.onWeights[j]+moved) + s.tilt[j] + s.ridge[j]*point[j]
		hessian[j*(size+1)] += s.ridge[j]
	}
	return iterate{point, *value, gradient, hessian}
}

// descend takes Newton steps until one promises no more than enough.
func (s *subspace) descend(at iterate, mostSteps int, enough func(value float64) float64) iterate {
	for range mostSteps {
		step, promise := s.newtonStep(at)
		if !(promise > enough(at.value)) {
			break
		}
		next, found := s.backtrack(at, step, 2*promise)
		if !found {
			break
		}
		hidden := promise < rounding*at.value
		at = next
		if hidden {
			break
		}
	}
	return at
}

// rounding is the share of the objective below which a change of it cannot be seen.
const rounding = 1e-15

// backtrack shortens a step, along which the objective starts to fall at a given rate, until it is a gain.
func (s *subspace) backtrack(from iterate, step []float64, rate float64) (iterate, bool) {
	const mostTrials, sufficient = 30, 0.1
	length := min(1, 4*from.value/rate) // the objective cannot fall below 0
	for range mostTrials {
		trial := s.expand(floats.AddScaledTo(make([]float64, len(step)), from.point, length, step))
		// Where rounding hides the fall the slope still shows it, as the objective is convex.
		slope, fall := floats.Dot(trial.gradient, step), from.value-trial.value
		if fall >= sufficient*length*rate || slope <= 0 && !math.IsNaN(fall) || length*rate < 100*rounding*from.value && slope < rate/2 {
			return trial, true
		}
		parabola := length * rate / (2 * (length*rate - fall))
		if !(parabola > 0.1) {
			parabola = 0.1
		}
		length *= min(0.5, parabola)
	}
	return from, false
}

// newtonStep solves for the coordinates that are free, and returns the fall that the
// expansion promises. It is plain Go, so that every rank gets the same bits.
func (s *subspace) newtonStep(at iterate) (step []float64, promise float64) {
	size := len(at.point)
	first, end := 0, size
	if s.interceptsOnly {
		first = len(s.columns)
	}
	if !s.engine.Intercept {
		end = len(s.columns)
	}
	n, gradient := end-first, at.gradient[first:end]
	hessian := make([]float64, n*n)
	for j, slope := range gradient {
		copy(hessian[j*n:][:n], at.hessian[(first+j)*size+first:])
		// Where the loss is flat, this keeps a coordinate from promising far more than there is.
		hessian[j*(n+1)] += slope * slope * inverseOrZero(100*at.value)
	}
	step = make([]float64, size)
	free := floats.ScaleTo(step[first:end], -1, gradient)
	solveSemidefinite(hessian, free)
	for j, slope := range gradient {
		promise -= slope * free[j] / 2
	}
	return step, promise
}

// solveSemidefinite replaces b by the solution for a matrix, given by its upper triangle,
// which it destroys. An unknown that depends on the earlier ones is set to 0.
func solveSemidefinite(a, b []float64) {
	const dependent = 1e-11
	n, least := len(b), make([]float64, len(b))
	for j := range n {
		least[j] = max(1e-300, dependent*a[j*(n+1)])
	}
	for j := range n {
		row := a[j*n:][:n]
		for i := j + 1; i < n && row[j] > least[j]; i++ {
			factor := row[i] / row[j]
			for k := i; k < n; k++ {
				a[i*n+k] -= factor * row[k]
			}
			b[i] -= factor * b[j]
		}
	}
	for j := n - 1; j >= 0; j-- {
		row := a[j*n:][:n]
		for k := j + 1; k < n; k++ {
			b[j] -= row[k] * b[k]
		}
		if row[j] > least[j] {
			b[j] /= row[j]
		} else {
			b[j] = 0
		}
	}
}
