package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// manyClasses is the Hessian of a subspace with too many intercepts for their block to be formed, which
// would cost the square of the classes for each row. A product with it costs what an expansion does.
type manyClasses struct {
	*subspace
	at iterate
	// The free coordinates are the intercepts and, if there are any, so many factors before them.
	factors int
	// ridge is added to the diagonal, and onFactors is the factors' own block, with it.
	ridge     []float64
	onFactors *dense.Cholesky
}

// solveByProducts replaces the negated gradient in the free coordinates by Newton's step, given a ridge on each.
func (s *subspace) solveByProducts(at iterate, free, ridge []float64) {
	size, classes := len(at.point), s.Scores.Outputs
	h := &manyClasses{subspace: s, at: at, factors: len(free) - classes, ridge: ridge}
	block := make([]float64, h.factors*h.factors)
	for j := range h.factors {
		copy(block[j*h.factors:][:h.factors], at.hessian[j*size:])
		block[j*(h.factors+1)] += ridge[j]
	}
	h.onFactors = dense.Factor(block, h.factors, dense.Below(tuning.Dependent))
	for k := range classes { // or rounding could shift all the intercepts alike, without limit
		ridge[h.factors+k] += tuning.Dependent * s.interceptCurvature(at, k)
	}
	cg := dense.NewConjugateGradients(h, slices.Clone(free))
	accuracy := tuning.SearchAccuracy
	if s.lastStep {
		accuracy = tuning.InterceptAccuracy
	}
	for products, first := 0, cg.Residual; products < 2*len(free) && cg.Residual > accuracy*accuracy*first; products++ {
		if cg.Step() == 0 {
			break
		}
	}
	copy(free, cg.X)
}

func (h *manyClasses) Multiply(dst, x []float64) {
	m, size := h.factors, len(h.at.point)
	floats.MulTo(dst, h.ridge, x)
	floats.AddScaled(dst[m:], 1/h.Rows, h.sumOverRanks(h.Scores.InterceptProduct(h.columns, h.at.point, x[m:])))
	for j := range m {
		row := h.at.hessian[j*(size+1) : (j+1)*size]
		dst[j] += floats.Dot(row, x[j:])
		floats.AddScaled(dst[j+1:], x[j], row[1:])
	}
}

func (h *manyClasses) Precondition(dst, x []float64) {
	h.onFactors.Solve(dst[:copy(dst, x[:h.factors])])
	for j := h.factors; j < len(x); j++ {
		dst[j] = x[j] * dense.InverseOrZero(h.interceptCurvature(h.at, j-h.factors)+h.ridge[j])
	}
}

func (*manyClasses) Dot(a, b []float64) float64 { return floats.Dot(a, b) }

// interceptCurvature is the second derivative in one intercept.
func (s *subspace) interceptCurvature(at iterate, output int) float64 {
	m, size := len(s.columns), len(at.point)
	if s.Scores.HasManyClasses() {
		return at.hessian[m*size+output]
	}
	return at.hessian[(m+output)*(size+1)]
}
