// Package dense holds the numerical methods that every solver shares: Cholesky's factorisation,
// conjugate gradients and a line search. It knows nothing of rows, losses or ranks.
//
// A symmetric matrix of n unknowns is n*n numbers, row by row, of which only the upper triangle is read.
package dense

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/blas"
)

// Block is the most unknowns that are factored without BLAS, and so with the same bits on every processor.
const Block = 64

// Cholesky is a positive semidefinite matrix as diag(1/Scale) U'U diag(1/Scale), where Scale
// gives it a unit diagonal. An unknown that depends on those before it is Dropped: its row of U is
// that of the identity, and its part of a solution is 0.
type Cholesky struct {
	N        int
	U, Scale []float64
	Dropped  []bool
}

// Dependent decides whether unknown j is dropped. Its pivot is the share of it that the earlier ones leave.
type Dependent func(c *Cholesky, j int, pivot float64) bool

// Below drops the unknowns whose pivot is at most a tolerance.
func Below(tolerance float64) Dependent {
	return func(_ *Cholesky, _ int, pivot float64) bool { return !(pivot > tolerance) }
}

// Factor drops the unknowns that are dependent. It keeps their order, which LAPACK's pivoting method would not.
func Factor(upper []float64, n int, dependent Dependent) *Cholesky {
	c := new(Cholesky)
	c.prepare(upper, n)
	c.load(upper, 0)
	c.factor(dependent)
	return c
}

// FactorDamped drops no unknown. It adds as little to the unit diagonal as makes the matrix definite,
// so that a direction which is nearly flat still gets its part of a solution.
func FactorDamped(upper []float64, n int) *Cholesky {
	c := new(Cholesky)
	c.Refactor(upper, n)
	return c
}

// Refactor is [FactorDamped] in the memory of an earlier factor, which saves as much time as the arithmetic takes.
func (c *Cholesky) Refactor(upper []float64, n int) {
	c.prepare(upper, n)
	for damping := 1e-13; damping < 1; damping *= 100 {
		c.load(upper, damping)
		if c.factor(Below(0)); !c.Singular() {
			return
		}
	}
	clear(c.U) // only the diagonal can be trusted
	clear(c.Dropped)
	for j := range n {
		c.U[j*(n+1)] = 1
	}
}

func (c *Cholesky) prepare(upper []float64, n int) {
	if c.N != n {
		*c = Cholesky{n, make([]float64, n*n), make([]float64, n), make([]bool, n)}
	}
	clear(c.Scale)
	for j := range n {
		if diagonal := upper[j*(n+1)]; diagonal > 1e-300 {
			c.Scale[j] = 1 / math.Sqrt(diagonal)
		}
	}
}

func (c *Cholesky) load(upper []float64, damping float64) {
	for j, scale := range c.Scale {
		row := c.U[j*(c.N+1) : (j+1)*c.N]
		floats.MulTo(row, upper[j*(c.N+1):(j+1)*c.N], c.Scale[j:])
		floats.Scale(scale, row)
		row[0] = 0
		if scale > 0 || damping > 0 {
			row[0] = 1 + damping
		}
	}
}

// factor is LAPACK's blocked method on the linked BLAS, which gonum's own would not use.
func (c *Cholesky) factor(dependent Dependent) {
	n := c.N
	for first := 0; first < n; first += Block {
		end := min(n, first+Block)
		for j := first; j < end; j++ {
			c.Dropped[j] = dependent(c, j, c.U[j*(n+1)])
			c.eliminate(j, end)
		}
		if end == n {
			break
		}
		right := c.U[first*n+end:]
		blas.Dtrsm(blas.Left, blas.Upper, blas.Trans, blas.NonUnit, end-first, n-end, 1, c.U[first*(n+1):], n, right, n)
		for j := first; j < end; j++ {
			if c.Dropped[j] {
				clear(c.U[j*n+end : (j+1)*n])
			}
		}
		blas.Dsyrk(blas.Upper, blas.Trans, n-end, end-first, -1, right, n, 1, c.U[end*(n+1):], n)
	}
}

// eliminate takes unknown j out of the later ones of its block.
func (c *Cholesky) eliminate(j, end int) {
	row := c.U[j*(c.N+1) : j*c.N+end]
	if c.Dropped[j] {
		clear(row)
		row[0] = 1
		return
	}
	floats.Scale(1/math.Sqrt(row[0]), row)
	for k := 1; k < len(row); k++ {
		floats.AddScaled(c.U[(j+k)*(c.N+1):(j+k)*c.N+end], -row[k], row[k:])
	}
}

// Singular reports whether an unknown was dropped.
func (c *Cholesky) Singular() bool { return slices.Contains(c.Dropped, true) }

// Combination regresses the scaled column j on those before it. A [Dependent] may ask for it.
func (c *Cholesky) Combination(j int) []float64 {
	x := make([]float64, j)
	for i := range x {
		x[i] = c.U[i*c.N+j]
	}
	c.backSubstitute(x)
	return x
}

// Solve multiplies x by the inverse.
func (c *Cholesky) Solve(x []float64) {
	c.Whiten(x)
	c.backSubstitute(x)
	floats.Mul(x, c.Scale)
}

// Inverse is the whole of it. No unknown may have been dropped.
func (c *Cholesky) Inverse() []float64 {
	n := c.N
	root, inverse := make([]float64, n*n), make([]float64, n*n)
	for j, scale := range c.Scale {
		root[j*(n+1)] = scale
	}
	blas.Dtrsm(blas.Left, blas.Upper, blas.Trans, blas.NonUnit, n, n, 1, c.U, n, root, n)
	blas.Dsyrk(blas.Upper, blas.Trans, n, n, 1, root, n, 0, inverse, n)
	for j := range n {
		for i := range j {
			inverse[j*n+i] = inverse[i*n+j]
		}
	}
	return inverse
}

// Whiten is the first half of [Cholesky.Solve]. The sum of the result's first k squares is x'A^-1 x for the first k unknowns alone.
func (c *Cholesky) Whiten(x []float64) {
	floats.Mul(x, c.Scale)
	for j := range x {
		row := c.U[j*(c.N+1) : (j+1)*c.N]
		if x[j] /= row[0]; c.Dropped[j] {
			x[j] = 0
		}
		floats.AddScaled(x[j+1:], -x[j], row[1:])
	}
}

// backSubstitute solves with as much of U as x is long.
func (c *Cholesky) backSubstitute(x []float64) {
	for j := len(x) - 1; j >= 0; j-- {
		row := c.U[j*(c.N+1) : j*c.N+len(x)]
		x[j] = (x[j] - floats.Dot(row[1:], x[j+1:])) / row[0]
	}
}
