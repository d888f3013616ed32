package inference

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/blas"
	"localsgd/kernels/dense"
)

// cholesky is the factor of a matrix for some of its unknowns.
type cholesky struct {
	*dense.Cholesky
	// unknowns are those of the N rows, out of size.
	unknowns []int
	size     int
}

// factorise reads a matrix's upper triangle through entry. An unknown is dropped if the share of it
// that the earlier ones leave is within what a relative error of tolerance explains.
func factorise(size int, unknowns []int, tolerance float64, entry func(i, j int) float64) *cholesky {
	n := len(unknowns)
	upper := make([]float64, n*n)
	for j, a := range unknowns {
		for k := j; k < n; k++ {
			upper[j*n+k] = entry(min(a, unknowns[k]), max(a, unknowns[k]))
		}
	}
	dependent := func(c *dense.Cholesky, j int, pivot float64) bool {
		const plainlyIndependent = 1e-3
		if pivot > plainlyIndependent {
			return false
		}
		// The error in a pivot grows with the combination that it is left over from.
		combination := c.Combination(j)
		return !(pivot > tolerance*(1+floats.Dot(combination, combination)))
	}
	return &cholesky{dense.Factor(upper, n, dependent), unknowns, size}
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
		z := make([]float64, c.N*m)
		for i, f := range forms {
			for _, s := range f {
				if row := rows[s.unknown]; row >= 0 {
					z[row*m+i] += s.factor * c.Scale[row]
				}
			}
		}
		blas.Dtrsm(blas.Left, blas.Upper, blas.Trans, blas.NonUnit, c.N, m, 1, c.U, max(1, c.N), z, m)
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
	blas.Dtrsm(blas.Left, blas.Upper, blas.NoTrans, blas.NonUnit, c.N, m, 1, c.U, max(1, c.N), z, m)
	solved, product = make([]float64, c.size*m), make([]float64, c.size*m)
	for row, unknown := range c.unknowns {
		floats.ScaleTo(solved[unknown*m:][:m], c.Scale[row], z[row*m:][:m])
	}
	blas.Dsymm(blas.Left, blas.Upper, c.size, m, 1, noise, c.size, solved, m, 0, product, m)
	return solved, product
}
