package inference

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/dense"
)

// optimum is where Newton's method has ended.
type optimum struct {
	model            []float64
	value, decrement float64
	// On rank 0, factor is the Hessian's, and unbounded, unless it is nil, marks the terms that have no optimum.
	factor    *cholesky
	unbounded []bool
}

// newtonStep is what rank 0 has solved. Decrease is what the quadratic model predicts.
type newtonStep struct {
	Singular bool
	Step     []float64
	Decrease float64
}

// finish takes Newton steps until rounding hides the rest, and returns nil if it cannot.
//
// Near an optimum the predicted decrease squares at each step. Where a coefficient runs off to
// infinity it only shrinks by e, and that coefficient's variance grows by as much.
func (a *analysis) finish(model []float64) *optimum {
	const mostSteps, rounding, tiny, slowly = 100, 1e-15, 1e-9, 0.1
	at, hessian := &optimum{model: model}, a.gramMatrix
	var earlier *cholesky
	var gradient []float64
	gradient, at.value = a.gradient(at.model)
	for steps, lastDecrease := 0, 0.0; steps < mostSteps; steps++ {
		if !a.Loss.Quadratic() {
			hessian = a.hessian(at.model)
		}
		next := fromRoot(a, func() newtonStep {
			if steps == 0 || !a.Loss.Quadratic() {
				earlier, at.factor = at.factor, a.factorHessian(hessian)
			}
			return a.solve(at.factor, gradient)
		})
		if next.Singular {
			return nil
		}
		// A model may fit every row, so the value alone is no scale.
		scale := at.value
		if a.exponential() {
			scale += meanCurvature(hessian)
		}
		small := a.Loss.Quadratic() || a.L2 == 0 && next.Decrease <= tiny*scale || next.Decrease <= 1e3*rounding*scale
		stalled := small && next.Decrease >= slowly*lastDecrease
		ends := steps > 0 && (next.Decrease <= rounding*scale || stalled)
		gradient, lastDecrease = a.search(at, next, gradient), next.Decrease
		if !ends {
			continue
		}
		at.decrement = min(1, 2*next.Decrease/max(scale, 1e-300))
		if a.mayBeUnbounded() && a.Comm.Rank() == 0 {
			at.unbounded = a.findUnbounded(hessian, earlier, at.factor)
		}
		return at
	}
	return nil
}

// exponential is true of the losses whose curvature fades as a score runs off.
func (a *analysis) exponential() bool { return a.Loss.Likelihood() && !a.Loss.Quadratic() }

func (a *analysis) mayBeUnbounded() bool { return a.exponential() && a.L2 == 0 }

// meanCurvature is the last intercept's entry.
func meanCurvature(hessian []float64) float64 { return hessian[len(hessian)-1] }

// factorHessian returns nil if it is singular. Rows that are predicted perfectly can leave some
// direction with less curvature than rounding, so every row is given a floor: as little as will do.
func (a *analysis) factorHessian(hessian []float64) *cholesky {
	const lowest, highest = 1e-13, 1e-9
	if a.mayBeUnbounded() {
		a.floor = max(a.floor, lowest)
	}
	factor := a.factorWithFloor(hessian, a.floor)
	for factor.Singular() && a.mayBeUnbounded() && a.floor < highest {
		a.floor *= 10
		factor = a.factorWithFloor(hessian, a.floor)
	}
	if factor.Singular() {
		return nil
	}
	return factor
}

// factorWithFloor adds the penalty, and to each row's curvature a share of the mean.
func (a *analysis) factorWithFloor(hessian []float64, floor float64) *cholesky {
	const rounding = 1e-15
	size, added := a.engine.Size, floor*meanCurvature(hessian)
	return factorise(size, a.free, rounding, func(i, j int) float64 {
		entry := hessian[i*size+j]
		if i == j && i%a.width < a.width-1 {
			entry += a.L2
		}
		if added > 0 && i/a.width == j/a.width {
			entry += added * a.gramMatrix[i%a.width*a.width+j%a.width]
		}
		return entry
	})
}

func (a *analysis) solve(factor *cholesky, gradient []float64) newtonStep {
	if factor == nil {
		return newtonStep{Singular: true}
	}
	x, step := make([]float64, len(a.free)), make([]float64, len(gradient))
	for i, unknown := range a.free {
		x[i] = -gradient[a.place(unknown)]
	}
	factor.Solve(x)
	for i, unknown := range a.free {
		step[a.place(unknown)] = x[i]
	}
	return newtonStep{Step: step, Decrease: max(0, -floats.Dot(step, gradient)/2)}
}

// search takes as much of a step as lowers the value, and returns the gradient there.
func (a *analysis) search(at *optimum, next newtonStep, gradient []float64) []float64 {
	if next.Decrease == 0 {
		return gradient
	}
	trial, there, value := make([]float64, len(at.model)), gradient, at.value
	_, found := dense.Backtrack(at.value, 2*next.Decrease, func(length float64) (_, slope float64) {
		there, value = a.gradient(floats.AddScaledTo(trial, at.model, length, next.Step))
		return value, floats.Dot(there, next.Step)
	})
	if !found {
		return gradient
	}
	at.model, at.value = trial, value
	return there
}

// findUnbounded marks the terms whose variance the last step has raised by half, or that the floor holds down.
func (a *analysis) findUnbounded(hessian []float64, earlier, last *cholesky) []bool {
	forms := a.forms()
	variances, marks := last.variances(forms, nil), make([]bool, len(forms))
	mark := func(other *cholesky, ratio float64) {
		for i, variance := range other.variances(forms, nil) {
			marks[i] = marks[i] || variances[i] > ratio*variance
		}
	}
	mark(earlier, 1.5)
	mark(a.factorWithFloor(hessian, 10*a.floor), 1.01)
	return marks
}
