package direction

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// coordinate minimises the quadratic plus the penalty, with a narrow model's Hessian. Coordinate
// descent finds which weights lie on a kink, and Newton's step on the others does what would
// take it very long on correlated columns.
type coordinate struct{ withHessian }

func newCoordinate(e *Equation) Way {
	if !e.FitsHessian() || e.Penalty == nil {
		return nil
	}
	return &coordinate{newWithHessian(e)}
}

// penalisedQuadratic is g'd + d'Hd/2 + penalty(w + d), over the weights and the intercepts.
type penalisedQuadratic struct {
	hessian [][]float64
	// point is w + d, and gradient the smooth part's there.
	point, gradient []float64
	// penalties are nil for the intercepts, and for any other unknown that has no kink.
	penalties []penalty.Penalty
	// l1 is the slope of the penalties within their bounds.
	l1 float64
}

func (c *coordinate) Solve(plan Plan) Direction {
	c.form(plan)
	direction, _ := c.minimise()
	return c.e.solved(direction)
}

// SolveAccurately is for bounds with no other penalty.
func (c *coordinate) SolveAccurately(float64) (Direction, float64) {
	c.form(Plan{Effort: c.e.Rows})
	direction, decrease := c.minimise()
	shared := []float64{decrease}
	c.e.Layout.Share(shared)
	return c.e.solved(direction), shared[0]
}

func (c *coordinate) minimise() (direction []float64, decrease float64) {
	e, size := c.e, c.e.Scores.Unknowns()
	defer e.timeUnshared(time.Now())
	q := penalisedQuadratic{point: make([]float64, size), gradient: make([]float64, size), penalties: make([]penalty.Penalty, size)}
	q.l1 = e.Engine.L1
	for j := range size {
		q.hessian = append(q.hessian, slices.Clone(e.hessian[j*size:][:size]))
		for k := range j {
			q.hessian[j][k] = q.hessian[k][j]
		}
	}
	eachWeight(e.Scores.Matrix, func(unknown, index int) {
		q.point[unknown], q.gradient[unknown] = e.Weights[index], e.ExactGradient[index]
		q.hessian[unknown][unknown] += e.Engine.L2
		if p := e.Penalty.At(index); len(p.Kinks()) > 0 {
			q.penalties[unknown] = p
		}
	})
	start, unsettled := q.copied(), q.residual()
	if q.descend(); q.residual() > max(tuning.SettledResidual*unsettled, tuning.RoundedResidual) {
		other := q.copied()
		other.solveByInteriorPoints()
		other.solveOnSupport()
		if other.descend(); other.valueFrom(&start) < q.valueFrom(&start) {
			q = other
		}
	}
	direction = make([]float64, e.Scores.Len)
	eachWeight(e.Scores.Matrix, func(unknown, index int) { direction[index] = q.point[unknown] - e.Weights[index] })
	return direction, -q.valueFrom(&start)
}

func (q penalisedQuadratic) copied() penalisedQuadratic {
	q.point, q.gradient = slices.Clone(q.point), slices.Clone(q.gradient)
	return q
}

// valueFrom is the change of the objective since an earlier point.
func (q *penalisedQuadratic) valueFrom(start *penalisedQuadratic) (change float64) {
	for j, p := range q.penalties {
		change += (q.point[j] - start.point[j]) * (q.gradient[j] + start.gradient[j]) / 2
		if p != nil {
			change += p.Value(q.point[j]) - p.Value(start.point[j])
		}
	}
	return change
}

// residual is the most by which a weight's gradient misses its penalty's slopes, as a share of their range.
// Bounds alone have none, and it is then 0.
func (q *penalisedQuadratic) residual() (most float64) {
	for j, p := range q.penalties {
		if p != nil && q.l1 > 0 {
			below, above := p.Slopes(q.point[j])
			most = max(most, max(q.gradient[j]+below, -q.gradient[j]-above)/(2*q.l1))
		}
	}
	return most
}

func (q *penalisedQuadratic) descend() {
	total := 0.0
	for range tuning.CoordinateTurns {
		gain := 0.0
		for range tuning.Sweeps {
			gain += q.sweep()
		}
		total += gain
		if gain <= tuning.CoordinateGain*total {
			break
		}
		total += q.solveOnSupport()
	}
}

// sweep minimises over each coordinate in turn, and returns a lower bound on the gain.
func (q *penalisedQuadratic) sweep() (gain float64) {
	for j, row := range q.hessian {
		if row[j] > 0 {
			to := q.point[j] - q.gradient[j]/row[j]
			if p := q.penalties[j]; p != nil {
				to = p.Prox(row[j]*q.point[j]-q.gradient[j], row[j])
			}
			gain += row[j] * (to - q.point[j]) * (to - q.point[j]) / 2
			q.move(j, to)
		}
	}
	return gain
}

func (q *penalisedQuadratic) move(j int, to float64) {
	if to != q.point[j] {
		floats.AddScaled(q.gradient, to-q.point[j], q.hessian[j])
		q.point[j] = to
	}
}

// free is a coordinate that lies between two kinks, low and high, with the whole objective's slope.
type free struct {
	unknown          int
	slope, low, high float64
}

func (q *penalisedQuadratic) support() (support []free) {
	for j, row := range q.hessian {
		f, onKink := free{j, q.gradient[j], math.Inf(-1), math.Inf(1)}, false
		if p := q.penalties[j]; p != nil {
			below, above := p.Slopes(q.point[j])
			f.slope, onKink = f.slope+above, below < above
			for _, kink := range p.Kinks() {
				if kink < q.point[j] {
					f.low = kink
				} else {
					f.high = min(f.high, kink)
				}
			}
		}
		if row[j] > 0 && !onKink {
			support = append(support, f)
		}
	}
	return support
}

// solveOnSupport takes Newton's step on the free coordinates. Those that it would carry past
// a kink stop there, if that gains; otherwise the step shrinks, at most to the first kink.
func (q *penalisedQuadratic) solveOnSupport() (gain float64) {
	support := q.support()
	n := len(support)
	square, step := make([]float64, n*n), make([]float64, n)
	for a, f := range support {
		step[a] = -f.slope
		for b, other := range support {
			square[a*n+b] = q.hessian[f.unknown][other.unknown]
		}
	}
	dense.FactorDamped(square, n).Solve(step)
	firstKink := 1.0
	for a, f := range support {
		if w := q.point[f.unknown]; step[a] != 0 {
			firstKink = min(firstKink, max((f.low-w)/step[a], (f.high-w)/step[a]))
		}
	}
	to, change := make([]float64, n), make([]float64, n)
	for length := 1.0; ; length = max(firstKink, length/4) {
		for a, f := range support {
			w := q.point[f.unknown]
			to[a] = max(f.low, min(f.high, w+(1+1e-12)*length*step[a])) // rounding must not leave it short of its kink
			change[a] = to[a] - w
		}
		gain = 0
		for a, f := range support {
			gain -= change[a] * (f.slope + floats.Dot(square[a*n:][:n], change)/2)
		}
		if gain > 0 {
			break
		}
		if !(length > firstKink) {
			return 0
		}
	}
	for a, f := range support {
		q.move(f.unknown, to[a])
	}
	return gain
}
