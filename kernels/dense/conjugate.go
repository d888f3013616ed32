package dense

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Operator is a positive semidefinite matrix that is known by its products.
type Operator interface {
	// Multiply sets dst to the matrix times x.
	Multiply(dst, x []float64)
	// Precondition sets dst to a cheap estimate of the inverse times x.
	Precondition(dst, x []float64)
	// Dot is the product of two vectors, which may be spread over several processes.
	Dot(a, b []float64) float64
}

// ConjugateGradients solves A x = b from x = 0, by the preconditioned method. The caller decides when to stop.
type ConjugateGradients struct {
	X []float64
	// Residual is the square of b - A x, in the preconditioner's norm.
	Residual float64
	// Decrease is how far x has lowered x'A x/2 - b'x. That is also x'A x/2.
	Decrease float64

	a                         Operator
	residual, search, product []float64
}

// NewConjugateGradients overwrites b with the residuals.
func NewConjugateGradients(a Operator, b []float64) *ConjugateGradients {
	vector := func() []float64 { return make([]float64, len(b)) }
	c := &ConjugateGradients{X: vector(), a: a, residual: b, search: vector(), product: vector()}
	a.Precondition(c.search, b)
	c.Residual = a.Dot(b, c.search)
	return c
}

// Step makes one product with the matrix, and returns what that adds to Decrease: 0 if it cannot go on.
func (c *ConjugateGradients) Step() (gain float64) {
	c.a.Multiply(c.product, c.search)
	length := c.Residual / c.a.Dot(c.search, c.product)
	if !(length > 0 && length < math.Inf(1)) {
		return 0
	}
	floats.AddScaled(c.X, length, c.search)
	floats.AddScaled(c.residual, -length, c.product)
	c.a.Precondition(c.product, c.residual)
	next := c.a.Dot(c.residual, c.product)
	floats.AddScaledTo(c.search, c.product, next/c.Residual, c.search)
	gain, c.Residual = length*c.Residual/2, next
	c.Decrease += gain
	return gain
}
