package direction

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/kernels/rows"
)

// A Hessian holds the squares of the rows, so its rounding hides a combination of columns that is under a
// ten-millionth of their size, as the powers of a polynomial have. A product with the rows themselves
// still sees that combination, as QR does. These are curvatures, for a Hessian with a unit diagonal.
const (
	// hiddenCurvature is about the most that the factor gets wrong, and dependentCurvature what rounding gives to dependent columns.
	hiddenCurvature, dependentCurvature = 1e-11, 1e-23
)

// solveHidden runs conjugate gradients in the directions that the factor hides. It returns the step
// in them, by unknown, and the decrease that it predicts. All ranks call it together.
func (x *exact) solveHidden() (step []float64, decrease float64) {
	const mostIterations, smallPivot, negligible = 20, 1e-3, 1e-6
	e, size := x.e, x.e.Scores.Unknowns()
	hides := []float64{0}
	for j, scale := range x.factor.Scale {
		if scale > 0 && x.factor.U[j*(size+1)] < smallPivot && e.Scores.Precision == rows.Float64 {
			hides[0] = 1
		}
	}
	if e.Layout.Share(hides); hides[0] == 0 {
		return nil, 0
	}
	step, residual, p := make([]float64, size), x.descent(), make([]float64, size)
	for i, last := 0, 1.0; i < mostIterations; i++ {
		z := x.hiddenPart(residual)
		along := floats.Dot(residual, z)
		floats.AddScaledTo(p, z, along/last, p)
		e.Layout.Share(p)
		product, length := x.times(p), 0.0
		for j, scale := range x.factor.Scale {
			if scale > 0 {
				length += p[j] * p[j] / (scale * scale)
			}
		}
		sums := []float64{floats.Dot(p, product), floats.Dot(p, residual), length}
		e.Layout.Share(sums)
		curvature, slope, length := sums[0], sums[1], sums[2]
		if !(curvature > dependentCurvature*length && curvature < hiddenCurvature*length) {
			break
		}
		floats.AddScaled(step, slope/curvature, p)
		floats.AddScaled(residual, -slope/curvature, product)
		gain := slope * slope / curvature / 2
		if decrease, last = decrease+gain, along; gain < negligible*decrease {
			break
		}
	}
	return step, decrease
}

// hiddenPart solves with the factor again and again, which leaves only its flattest directions.
func (x *exact) hiddenPart(residual []float64) []float64 {
	z := slices.Clone(residual)
	x.factor.Solve(z)
	for range 2 {
		for j, scale := range x.factor.Scale {
			if z[j] *= hiddenCurvature; scale > 0 {
				z[j] /= scale * scale
			}
		}
		x.factor.Solve(z)
	}
	return z
}

// times multiplies the Hessian by a vector of unknowns, in a pass over the rows.
func (x *exact) times(v []float64) []float64 {
	e, product := x.e, make([]float64, len(v))
	width, intercepts := len(v)/e.Scores.Outputs, make([]float64, e.Scores.Outputs)
	for output := range intercepts {
		intercepts[output] = v[(output+1)*width-1]
	}
	onWeights, onIntercepts := e.Scores.HessianProduct(x.asWeights(v), intercepts)
	eachWeight(e.Scores.Matrix, func(unknown, index int) { product[unknown] = onWeights[index] })
	for output := 0; output < len(intercepts) && e.Engine.Intercept; output++ {
		product[(output+1)*width-1] = onIntercepts[output]
	}
	e.Engine.Comm.Allreduce(product, collective.Sum)
	floats.Scale(1/e.Rows, product)
	e.Passes++
	return product
}
