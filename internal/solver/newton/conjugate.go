package newton

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// conjugate solves Newton's equation by conjugate gradients, with the Hessian's diagonal as
// the preconditioner. Its unknowns are this rank's part of the weights, then the intercepts.
//
// It needs a message for every pass, and so is the last resort. But unlike local steps it
// minds neither columns of very different sizes nor small shards.
type conjugate struct {
	*Solver
	x, residual, search, curved, inverse []float64
	whole                                []float64
	// square is the residual's, preconditioned, and promise the fall that x promises. Both are
	// for a gradient of length 1.
	square, promise float64
}

func (s *Solver) newConjugate() *conjugate {
	n := s.part.len()
	vector := func() []float64 { return make([]float64, n+s.scores.Outputs) }
	c := &conjugate{Solver: s, x: vector(), residual: vector(), search: vector(), curved: vector(), inverse: vector(), whole: make([]float64, s.scores.Len)}
	c.collect(c.inverse)(s.scores.HessianDiagonal())
	floats.AddConst(s.engine.L2, c.inverse[:n])
	for i, g := range ownPart(s.part, s.gradient) {
		c.residual[i] = -float64(g)
	}
	for i, diagonal := range c.inverse {
		c.inverse[i] = inverseOrZero(diagonal)
	}
	floats.MulTo(c.search, c.inverse, c.residual)
	c.square = c.dot(c.residual, c.search)
	return c
}

// collect returns a function that writes the mean of a pass's sums over all rows to dst.
func (c *conjugate) collect(dst []float64) func(onWeights, onIntercepts []float64) {
	return func(onWeights, onIntercepts []float64) {
		c.Passes++
		c.engine.Comm.Allreduce(onIntercepts, collective.Sum)
		if !c.engine.Intercept {
			clear(onIntercepts)
		}
		copy(dst[copy(dst, c.part.sum(onWeights, false)):], onIntercepts)
		floats.Scale(1/c.facts.rows, dst)
	}
}

// dot is the same on all ranks, so that they stop together.
func (c *conjugate) dot(a, b []float64) float64 {
	n := c.part.len()
	sum := c.part.sumOver(1, func(first, end int, sums, _ []float64) { sums[0] += floats.Dot(a[first:end], b[first:end]) })
	if c.engine.Comm.Rank() == 0 {
		sum[0] += floats.Dot(a[n:], b[n:])
	}
	c.engine.Comm.Allreduce(sum, collective.Sum)
	return sum[0]
}

// step makes one product with the Hessian, and returns what that adds to the promise: 0 if
// it cannot go on.
func (c *conjugate) step() (gain float64) {
	n := c.part.len()
	copy(ownPart(c.part, c.whole), c.search)
	gather(c.part, c.whole)
	c.collect(c.curved)(c.scores.HessianProduct(c.whole, c.search[n:]))
	floats.AddScaled(c.curved[:n], c.engine.L2, c.search[:n])
	length := c.square / c.dot(c.search, c.curved)
	if !(length > 0 && length < math.Inf(1)) {
		return 0
	}
	floats.AddScaled(c.x, length, c.search)
	floats.AddScaled(c.residual, -length, c.curved)
	scaled := floats.MulTo(c.curved, c.inverse, c.residual)
	next := c.dot(c.residual, scaled)
	floats.AddScaledTo(c.search, scaled, next/c.square, c.search)
	gain, c.square = length*c.square/2, next
	c.promise += gain
	return gain
}

// direction is this rank's part of the solution so far.
func (c *conjugate) direction() []float64 { return slices.Clone(c.x[:c.part.len()]) }

// solveRoughly stops once a product gains a small part of what the earlier ones did on average.
func (s *Solver) solveRoughly(mostProducts int) []float64 {
	const small = 0.1
	c := s.newConjugate()
	for products := 1; products <= mostProducts; products++ {
		if !(c.step()*float64(products) > small*c.promise) {
			break
		}
	}
	return c.direction()
}
