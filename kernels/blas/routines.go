// Package blas links a BLAS library and holds it to one thread, because the workers already occupy the cores.
// The routines have gonum's signatures, and a new one must hold its thread as they do.
//
// It is apart from the assembly because a cgo package cannot hold any. The
// build tag siteblas leaves the choice of library to CGO_LDFLAGS.
package blas

import "gonum.org/v1/gonum/blas"

// The options in use.
const (
	NoTrans = blas.NoTrans
	Trans   = blas.Trans
	Upper   = blas.Upper
	Left    = blas.Left
	NonUnit = blas.NonUnit
)

// Ddot is the product of two vectors.
func Ddot(n int, x []float64, incX int, y []float64, incY int) float64 {
	hold()
	defer release()
	return linked.Ddot(n, x, incX, y, incY)
}

// Daxpy adds a multiple of x to y.
func Daxpy(n int, alpha float64, x []float64, incX int, y []float64, incY int) {
	hold()
	defer release()
	linked.Daxpy(n, alpha, x, incX, y, incY)
}

// Dgemv multiplies a matrix with a vector.
func Dgemv(tA blas.Transpose, m, n int,
	alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int,
) {
	hold()
	defer release()
	linked.Dgemv(tA, m, n, alpha, a, lda, x, incX, beta, y, incY)
}

// Dgemm multiplies two matrices.
func Dgemm(tA, tB blas.Transpose, m, n, k int,
	alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int,
) {
	hold()
	defer release()
	linked.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

// Dsyrk multiplies a matrix with its transpose, into one triangle.
func Dsyrk(ul blas.Uplo, t blas.Transpose, n, k int,
	alpha float64, a []float64, lda int, beta float64, c []float64, ldc int,
) {
	hold()
	defer release()
	linked.Dsyrk(ul, t, n, k, alpha, a, lda, beta, c, ldc)
}

// Dtrsm solves a triangular system for many right-hand sides.
func Dtrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int,
	alpha float64, a []float64, lda int, b []float64, ldb int,
) {
	hold()
	defer release()
	linked.Dtrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
}

// Dsymm multiplies a symmetric matrix with another.
func Dsymm(s blas.Side, ul blas.Uplo, m, n int,
	alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int,
) {
	hold()
	defer release()
	linked.Dsymm(s, ul, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
}
