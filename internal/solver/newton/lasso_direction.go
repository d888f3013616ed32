package newton

import (
	"math"
	"slices"

	"localsgd/kernels/step"

	"gonum.org/v1/gonum/floats"
)

// proximalSteps prepares n local steps with soft thresholding, and returns their usual size.
//
// Without an L2 penalty, a rare feature's direction is as flat as the feature is rare. But these
// steps can have a size for each feature, so each gets at least enough to go its whole way.
func (s *Solver) proximalSteps(n int64) (start starter, size float64) {
	// The common size, and those of the rare features together, each take a part of a visit's jump.
	const commonJump, rareJump, reach = 0.8, 0.5, 4
	m, curvature := s.scores.Matrix, s.meanCurvature()
	set := step.NewWorkingSet(m, s.weights, s.exactGradient, s.engine.L1)
	features, trace := set.Features(), curvature*s.facts.interceptSquare
	diagonal := func(feature uint32) float64 { return curvature * s.lasso.squares[m.Index(int(feature), 0)] }
	for _, feature := range features {
		trace += diagonal(feature)
	}
	size = max(1e-300, finite(commonJump*inverseOrZero(trace+s.engine.L2)))
	own := min(reach/float64(n), rareJump/float64(len(features)+1))
	for member, feature := range features {
		set.SetStep(member, max(size, own*inverseOrZero(diagonal(feature)+s.engine.L2)))
	}
	set.L2 = s.engine.L2
	if s.engine.Intercept {
		set.InterceptStep = max(size*s.facts.interceptSquare, own*inverseOrZero(curvature))
	}
	return func(w *worker, curved bool) stepper {
		if w.proximal == nil {
			w.proximal = step.NewProximal(m)
		}
		q := step.Quadratic{InterceptSquare: s.facts.interceptSquare}
		if curved {
			q.Gain = s.lasso.meanShare
		}
		w.proximal.Start(set, q)
		return w.proximal
	}, size
}

// penalisedQuadratic is g'd + d'Hd/2 + l1 |w + d|, over the weights and the intercepts.
type penalisedQuadratic struct {
	hessian [][]float64
	// point is w + d, and slope the smooth part's gradient there. An intercept's l1 is 0.
	point, slope, l1 []float64
}

// lassoDirection minimises the quadratic model with the last Hessian that was formed. Coordinate
// descent finds which weights are zero, and Newton's step on the others does what would take
// it very long on correlated columns.
func (s *Solver) lassoDirection() []float64 {
	const sweepsBetween, mostTurns = 10, 20
	m, size := s.scores.Matrix, hessianSize(s.scores.Matrix)
	q := penalisedQuadratic{point: make([]float64, size), slope: make([]float64, size), l1: make([]float64, size)}
	for j := range size {
		q.hessian = append(q.hessian, slices.Clone(s.lasso.hessian[j*size:][:size]))
		for k := range j {
			q.hessian[j][k] = q.hessian[k][j]
		}
	}
	eachWeight(m, func(unknown, index int) {
		q.point[unknown], q.slope[unknown], q.l1[unknown] = s.weights[index], s.exactGradient[index], s.engine.L1
		q.hessian[unknown][unknown] += s.engine.L2
	})
	total := 0.0
	for range mostTurns {
		gain := 0.0
		for range sweepsBetween {
			gain += q.sweep()
		}
		total += gain
		if gain <= 1e-6*total {
			break
		}
		total += q.solveOnSupport()
	}
	direction := make([]float64, m.Len)
	eachWeight(m, func(unknown, index int) { direction[index] = q.point[unknown] - s.weights[index] })
	return direction
}

// sweep minimises over each coordinate in turn, and returns a lower bound on the gain.
func (q *penalisedQuadratic) sweep() (gain float64) {
	for j, row := range q.hessian {
		if row[j] > 0 {
			change := excess(row[j]*q.point[j]-q.slope[j], q.l1[j])/row[j] - q.point[j]
			q.move(j, change)
			gain += row[j] * change * change / 2
		}
	}
	return gain
}

func (q *penalisedQuadratic) move(j int, change float64) {
	if change != 0 {
		q.point[j] += change
		floats.AddScaled(q.slope, change, q.hessian[j])
	}
}

// solveOnSupport takes Newton's step on the coordinates that are not zero, with their signs
// held. Those that it would carry past zero stop there, if that gains more than stopping all.
func (q *penalisedQuadratic) solveOnSupport() (gain float64) {
	var support []int
	for j, row := range q.hessian {
		if row[j] > 0 && (q.point[j] != 0 || q.l1[j] == 0) {
			support = append(support, j)
		}
	}
	n := len(support)
	if n == 0 {
		return 0
	}
	upper, step := make([]float64, n*n), make([]float64, n)
	for a, j := range support {
		step[a] = -q.slope[j] - math.Copysign(q.l1[j], q.point[j])
		for b, k := range support {
			upper[a*n+b] = q.hessian[j][k]
		}
	}
	factor(upper, n).solve(step)
	first := 1.0 // where the first sign changes
	for a, j := range support {
		if q.l1[j] > 0 && step[a]*q.point[j] < 0 {
			first = min(first, -q.point[j]/step[a])
		}
	}
	change := make([]float64, n)
	for length := 1.0; ; length = max(first, length/4) {
		gain = 0
		for a, j := range support {
			change[a] = length * step[a]
			if q.l1[j] > 0 && change[a]/q.point[j] <= -1+1e-12 {
				change[a] = -q.point[j]
			}
		}
		for a, j := range support {
			gain -= change[a] * (q.slope[j] + math.Copysign(q.l1[j], q.point[j]) + floats.Dot(upper[a*n:][:n], change)/2)
		}
		if gain > 0 {
			break
		}
		if !(length > first) {
			return 0
		}
	}
	for a, j := range support {
		q.move(j, change[a])
	}
	return gain
}
