//go:build cgo

package blaslink

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/netlib/blas/netlib"
)

// BLAS is the linked library, with gonum's signatures.
var BLAS routines

// routines are those in use. A new one must hold its thread as these do.
type routines struct{ linked netlib.Implementation }

func (r routines) Ddot(n int, x []float64, incX int, y []float64, incY int) float64 {
	hold()
	defer release()
	return r.linked.Ddot(n, x, incX, y, incY)
}

func (r routines) Daxpy(n int, alpha float64, x []float64, incX int, y []float64, incY int) {
	hold()
	defer release()
	r.linked.Daxpy(n, alpha, x, incX, y, incY)
}

func (r routines) Dgemv(tA blas.Transpose, m, n int, alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int) {
	hold()
	defer release()
	r.linked.Dgemv(tA, m, n, alpha, a, lda, x, incX, beta, y, incY)
}

func (r routines) Dtrsv(ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []float64, lda int, x []float64, incX int) {
	hold()
	defer release()
	r.linked.Dtrsv(ul, tA, d, n, a, lda, x, incX)
}

func (r routines) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	hold()
	defer release()
	r.linked.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

func (r routines) Dsyrk(ul blas.Uplo, t blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int) {
	hold()
	defer release()
	r.linked.Dsyrk(ul, t, n, k, alpha, a, lda, beta, c, ldc)
}

func (r routines) Dtrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	hold()
	defer release()
	r.linked.Dtrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
}

func (r routines) Dsymm(s blas.Side, ul blas.Uplo, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	hold()
	defer release()
	r.linked.Dsymm(s, ul, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
}
