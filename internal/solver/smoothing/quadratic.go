package smoothing

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/spline"
	"localsgd/kernels/blas"
	"localsgd/kernels/dense"
)

// quadratic is the objective as Newton's method sees it, in the unknowns of a group.
type quadratic struct {
	*group
	search *search
	// weights are where it touches the objective. The intercepts count from there, so that a penalty on them only damps their step.
	weights, gradient []float64
	penalties         []float64
	// inverse is the whole of the penalised Hessian's.
	optimum, inverse []float64
}

// An unknown is left out by a penalty of so many times the losses' curvature.
const prohibitive = 1e4

func (s *search) newQuadratic(g *group) *quadratic {
	n := g.Unknowns()
	s.formHessian(g)
	q := &quadratic{group: g, search: s, weights: make([]float64, n), gradient: s.gradient(g), penalties: make([]float64, n)}
	g.eachWeight(func(unknown, _, weight int) { q.weights[unknown] = s.weights[weight] })
	for output := range s.outputs {
		const slight = 1e-8 // softmax has none of its own for a shift of all the intercepts
		share, intercept := slight, g.unknown(g.Features, output)
		if !s.Intercept {
			share = 1 / slight
		}
		q.penalties[intercept] = share * g.hessian[intercept*(n+1)]
	}
	for k := range g.curves {
		for i, penalty := range q.penaltiesOf(k) {
			q.penalties[q.unknownOf(k, i)] = penalty
		}
	}
	return q
}

// unknownOf is weight i of curve k. They are counted feature by feature, so that the coarser levels come first.
func (q *quadratic) unknownOf(k, i int) int { return q.unknown(q.starts[k]+i/q.Outputs, i%q.Outputs) }

// curvatureOf is the trace of the losses' Hessian in the weights of curve k.
func (q *quadratic) curvatureOf(k int) float64 {
	trace := math.SmallestNonzeroFloat32
	for i := range q.curves[k].Size() * q.Outputs {
		trace += q.hessian[q.unknownOf(k, i)*(q.Unknowns()+1)]
	}
	return trace
}

// penaltiesOf gives one to each weight of curve k, as its choice says.
func (q *quadratic) penaltiesOf(k int) []float64 {
	c := q.curves[k]
	used := c.penalties(c.shares[:c.SizeAt(c.levels)], q.Outputs)
	return append(used, slices.Repeat([]float64{prohibitive * q.curvatureOf(k)}, c.Size()*q.Outputs-len(used))...)
}

func (q *quadratic) penalisedGradient() []float64 {
	gradient := floats.MulTo(make([]float64, len(q.weights)), q.penalties, q.weights)
	floats.Add(gradient, q.gradient)
	return gradient
}

// solve sets the optimum and the inverse.
func (q *quadratic) solve() {
	n, upper := q.Unknowns(), slices.Clone(q.hessian)
	for feature := range q.lines {
		for output := range q.Outputs {
			q.penalties[q.unknown(feature, output)] = q.search.ridge
		}
	}
	for unknown, penalty := range q.penalties {
		upper[unknown*(n+1)] += penalty
	}
	factor, step := dense.FactorDamped(upper, n), q.penalisedGradient()
	factor.Solve(step)
	q.optimum, q.inverse = floats.SubTo(step, q.weights, step), factor.Inverse()
}

// choose finds the penalties, one after another, and leaves the optimum under them. It reports whether they have moved.
func (q *quadratic) choose() (moved bool) {
	const mostSweeps = 4
	q.solve()
	for range mostSweeps {
		changed := false
		for k := range q.curves {
			changed = q.chooseCurve(k) || changed
		}
		changed = q.chooseRidge() || changed
		if moved = moved || changed; !changed {
			break
		}
		q.solve()
	}
	return moved
}

// freedomOf is the share of an unknown that the rows decide, and not its penalty.
func (q *quadratic) freedomOf(unknown int) float64 {
	return max(0, 1-q.penalties[unknown]*q.inverse[unknown*(q.Unknowns()+1)])
}

// chooseRidge takes MacKay's step, which is also Fellner and Schall's: the prior's variance is the weights' sum of squares
// over their effective number. One more weight, of the size that the guess expects, decides where the rows cannot.
func (q *quadratic) chooseRidge() (moved bool) {
	const notable = 1.1
	s, freedom, squares := q.search, 0.0, 0.0
	for feature := range q.lines {
		for output := range q.Outputs {
			unknown := q.unknown(feature, output)
			freedom, squares = freedom+q.freedomOf(unknown), squares+q.optimum[unknown]*q.optimum[unknown]
		}
	}
	s.freedom = freedom + 1
	ridge := max(s.leastRidge(), s.dispersion*(freedom+1)/(squares+s.dispersionOfAll/s.guess))
	if moved = !s.wide && !s.ForErrors && (ridge > notable*s.ridge || ridge < s.ridge/notable); moved {
		s.ridge = ridge
	}
	return moved
}

// leastRidge is a tiny share of a typical feature's curvature, but one that rounding leaves a proof with.
func (s *search) leastRidge() float64 { return 1e-10 * s.guess * s.AllRows }

// settleRidge finds that of the lines alone, from below. From above, a curve might take over the work of a line
// that is held back, or a label that follows the small difference of two columns might go unseen.
func (q *quadratic) settleRidge() {
	const mostSteps = 8
	s := q.search
	if s.wide || s.ForErrors {
		return
	}
	s.ridge = s.leastRidge()
	for range mostSteps {
		if q.solve(); !q.chooseRidge() {
			return
		}
	}
}

// chooseCurve gives curve k its best choice while the others keep theirs, and brings the optimum and the inverse up to date.
func (q *quadratic) chooseCurve(k int) (moved bool) {
	c, n := q.curves[k], q.Unknowns()
	size := c.Size() * q.Outputs
	// across has the inverse's rows for the curve, and block their part on the diagonal.
	across, block, weights := make([]float64, size*n), make([]float64, size*size), make([]float64, size)
	for i := range size {
		copy(across[i*n:][:n], q.inverse[q.unknownOf(k, i)*n:])
		weights[i] = q.optimum[q.unknownOf(k, i)]
		for j := range size {
			block[i*size+j] = across[i*n+q.unknownOf(k, j)]
		}
	}
	// The block's inverse is the curve's penalised Hessian, once all other unknowns have been minimised over.
	precision, before := dense.FactorDamped(block, size).Inverse(), q.penaltiesOf(k)
	alone := marginal{
		curve: c, outputs: q.Outputs, dispersion: q.search.dispersion, curvature: q.curvatureOf(k),
		whole:   c.Shape != spline.Free || q.search.ForErrors,
		hessian: withDiagonal(precision, -1, before), slopes: product(precision, weights, size, size, 1),
	}
	if best := alone.best(c.choice); best != c.choice {
		c.choice, moved = best, true
		after := q.penaltiesOf(k)
		// By Woodbury's identity the inverse loses across' M across, and the optimum across' M weights.
		m := product(precision, dense.FactorDamped(withDiagonal(alone.hessian, 1, after), size).Inverse(), size, size, size)
		for at := range m {
			m[at] *= after[at%size] - before[at%size]
		}
		blas.Dgemv(blas.Trans, size, n, -1, across, n, product(m, weights, size, size, 1), 1, 1, q.optimum, 1)
		blas.Dgemm(blas.Trans, blas.NoTrans, n, n, size, -1, across, n, product(m, across, size, size, n), n, 1, q.inverse, n)
		for i, penalty := range after {
			q.penalties[q.unknownOf(k, i)] = penalty
		}
	}
	c.freedom = 0
	for i := range c.SizeAt(c.levels) * q.Outputs {
		c.freedom += q.freedomOf(q.unknownOf(k, i))
	}
	return moved
}

// withDiagonal is a square matrix plus a multiple of a diagonal one.
func withDiagonal(square []float64, factor float64, diagonal []float64) []float64 {
	sum := slices.Clone(square)
	for i, x := range diagonal {
		sum[i*(len(diagonal)+1)] += factor * x
	}
	return sum
}

// product multiplies a matrix of m rows by one of k rows and n columns.
func product(a, b []float64, m, k, n int) []float64 {
	c := make([]float64, m*n)
	blas.Dgemm(blas.NoTrans, blas.NoTrans, m, n, k, 1, a, k, b, n, 0, c, n)
	return c
}
