package inference

import (
	"math"
	"slices"

	"localsgd/kernels/blas"

	"gonum.org/v1/gonum/floats"
)

// cholesky is U'U for some of a matrix's unknowns, scaled to a unit diagonal. An unknown
// that depends on those before it is dropped: its row of U is that of the identity.
type cholesky struct {
	// unknowns are those of the n rows, out of size.
	unknowns []int
	n, size  int
	u, scale []float64
	dropped  []bool
}

// factorise reads a matrix's upper triangle through entry. An unknown is dropped if the share of it
// that the earlier ones leave is within what a relative error of tolerance explains.
func factorise(size int, unknowns []int, tolerance float64, entry func(i, j int) float64) *cholesky {
	n := len(unknowns)
	c := &cholesky{unknowns, n, size, make([]float64, n*n), make([]float64, n), make([]bool, n)}
	for j, unknown := range unknowns {
		if diagonal := entry(unknown, unknown); diagonal > 0 {
			c.scale[j], c.u[j*(n+1)] = 1/math.Sqrt(diagonal), 1
		}
	}
	for j, a := range unknowns {
		for k := j + 1; k < n; k++ {
			c.u[j*n+k] = c.scale[j] * entry(min(a, unknowns[k]), max(a, unknowns[k])) * c.scale[k]
		}
	}
	// LAPACK's blocked method. Its pivoting one would not keep the order, which decides what is dropped.
	const block = 64
	for first := 0; first < n; first += block {
		end := min(n, first+block)
		for j := first; j < end; j++ {
			c.eliminate(j, end, tolerance)
		}
		if end == n {
			break
		}
		right := c.u[first*n+end:]
		blas.Dtrsm(blas.Left, blas.Upper, blas.Trans, blas.NonUnit, end-first, n-end, 1, c.u[first*(n+1):], n, right, n)
		for j := first; j < end; j++ {
			if c.dropped[j] {
				clear(c.u[j*n+end : (j+1)*n])
			}
		}
		blas.Dsyrk(blas.Upper, blas.Trans, n-end, end-first, -1, right, n, 1, c.u[end*(n+1):], n)
	}
	return c
}

// eliminate takes unknown j out of the later ones of its block.
func (c *cholesky) eliminate(j, end int, tolerance float64) {
	const plainlyIndependent = 1e-3
	row := c.u[j*(c.n+1) : j*c.n+end]
	pivot := row[0]
	if !(pivot > plainlyIndependent) {
		// The error in a pivot grows with the combination that it is left over from.
		combination := c.combination(j)
		c.dropped[j] = !(pivot > tolerance*(1+floats.Dot(combination, combination)))
	}
	if c.dropped[j] {
		clear(row)
		row[0] = 1
		return
	}
	floats.Scale(1/math.Sqrt(pivot), row)
	for k := 1; k < len(row); k++ {
		floats.AddScaled(c.u[(j+k)*(c.n+1):(j+k)*c.n+end], -row[k], row[k:])
	}
}

// combination regresses the scaled column j on those before it.
func (c *cholesky) combination(j int) []float64 {
	x := make([]float64, j)
	for i := range x {
		x[i] = c.u[i*c.n+j]
	}
	if c.scale[j] > 0 && j > 0 {
		blas.Dtrsv(blas.Upper, blas.NoTrans, blas.NonUnit, j, c.u, c.n, x, 1)
	}
	return x
}

func (c *cholesky) singular() bool { return slices.Contains(c.dropped, true) }

// solve multiplies x, which has a value for each of the unknowns, by the inverse.
func (c *cholesky) solve(x []float64) {
	floats.Mul(x, c.scale)
	blas.Dtrsv(blas.Upper, blas.Trans, blas.NonUnit, c.n, c.u, max(1, c.n), x, 1)
	blas.Dtrsv(blas.Upper, blas.NoTrans, blas.NonUnit, c.n, c.u, max(1, c.n), x, 1)
	floats.Mul(x, c.scale)
}

// A form is a linear function of the unknowns.
type form []summand

type summand struct {
	unknown int
	factor  float64
}

// variances gives f' inv(A) f for each form f, or with noise N the sandwich f' inv(A) N inv(A) f.
// The unknowns that A lacks are held fixed.
func (c *cholesky) variances(forms []form, noise []float64) []float64 {
	const batch = 256
	rows := slices.Repeat([]int{-1}, c.size)
	for row, unknown := range c.unknowns {
		rows[unknown] = row
	}
	var variances []float64
	for forms := range slices.Chunk(forms, batch) {
		m := len(forms)
		z := make([]float64, c.n*m)
		for i, f := range forms {
			for _, s := range f {
				if row := rows[s.unknown]; row >= 0 {
					z[row*m+i] += s.factor * c.scale[row]
				}
			}
		}
		blas.Dtrsm(blas.Left, blas.Upper, blas.Trans, blas.NonUnit, c.n, m, 1, c.u, max(1, c.n), z, m)
		other := z
		if noise != nil {
			z, other = c.throughNoise(z, m, noise)
		}
		sums := make([]float64, m)
		for i := range z {
			sums[i%m] += z[i] * other[i]
		}
		variances = append(variances, sums...)
	}
	return variances
}

// throughNoise finishes m half-solved columns, and returns them and the noise times them.
func (c *cholesky) throughNoise(z []float64, m int, noise []float64) (solved, product []float64) {
	blas.Dtrsm(blas.Left, blas.Upper, blas.NoTrans, blas.NonUnit, c.n, m, 1, c.u, max(1, c.n), z, m)
	solved, product = make([]float64, c.size*m), make([]float64, c.size*m)
	for row, unknown := range c.unknowns {
		floats.ScaleTo(solved[unknown*m:][:m], c.scale[row], z[row*m:][:m])
	}
	blas.Dsymm(blas.Left, blas.Upper, c.size, m, 1, noise, c.size, solved, m, 0, product, m)
	return solved, product
}
