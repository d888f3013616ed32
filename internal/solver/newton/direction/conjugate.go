package direction

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// conjugate solves a wide, smooth problem's equation by conjugate gradients.
//
// It needs a message for every pass, and so is the last resort. But unlike local steps it
// minds neither columns of very different sizes nor small shards. A run that is slow tries it for
// a few rounds at each doubling of its rounds. If they gain more than the last quarter of the
// run did, for about its work, it stays.
type conjugate struct {
	e *Equation
	savedTrial
}

type savedTrial struct {
	Won bool `json:"conjugate"`
	// Start is the objective where the rounds that are being measured began.
	Start float64 `json:"mark"`
	// LocalGain is what the local steps gained, and is 0 unless a trial is under way.
	LocalGain float64 `json:"rival"`
}

func newConjugate(e *Equation) Way {
	if e.FitsHessian() || e.Penalty != nil {
		return nil
	}
	return &conjugate{e: e}
}

func startsTrial(round int64) bool { return round >= tuning.FirstTrial && round&(round-1) == 0 }

func startsLastQuarter(round int64) bool { return round%3 == 0 && startsTrial(round/3*4) }

func (c *conjugate) Observe(at Progress) {
	switch {
	case at.Round == 0:
		c.savedTrial = savedTrial{}
	case c.Won || at.Steps > 0:
	case c.LocalGain > 0 && startsTrial(at.Round-tuning.TrialRounds):
		c.Won, c.LocalGain = c.Start-at.Objective > c.LocalGain, 0
	case startsLastQuarter(at.Round):
		c.Start = dense.Finite(at.Objective)
	case startsTrial(at.Round) && !(at.Gap <= tuning.NearlyThere*at.Target):
		c.Start, c.LocalGain = dense.Finite(at.Objective), max(dense.Finite(c.Start-at.Objective), math.SmallestNonzeroFloat64)
	}
}

// Plan has the most products as its effort.
func (c *conjugate) Plan(at Progress) (Plan, bool) {
	if c.LocalGain > 0 {
		return Plan{Effort: float64(min(tuning.MostProducts, at.Round/4))}, true
	}
	return Plan{Effort: tuning.MostProducts}, c.Won
}

func (c *conjugate) State() (any, map[string]*[]float64) { return &c.savedTrial, nil }

func (c *conjugate) Solve(plan Plan) Direction {
	cg := c.start()
	for products := 1.0; products <= plan.Effort; products++ {
		if !(cg.Step()*products > tuning.SmallGain*cg.Decrease) {
			break
		}
	}
	return c.e.solved(cg.X[:c.e.Layout.Len()])
}

func (c *conjugate) SolveAccurately(wanted float64) (Direction, float64) {
	cg, unit, decrease := c.start(), c.e.GradNorm*c.e.GradNorm, 0.0
	for products, first := 0, cg.Residual; cg.Residual > tuning.Accuracy*tuning.Accuracy*first; products++ {
		hopeless := products >= tuning.AccurateProducts/10 && decrease > tuning.Hopeless*wanted
		if products == tuning.AccurateProducts || hopeless || cg.Step() == 0 {
			decrease = math.Inf(1)
			break
		}
		decrease = unit * cg.Decrease
	}
	return c.e.solved(cg.X[:c.e.Layout.Len()]), decrease
}

// start is for a gradient of length 1.
func (c *conjugate) start() *dense.ConjugateGradients {
	e, h := c.e, c.e.newHessianOperator()
	b := make([]float64, len(h.inverse))
	for i, g := range spread.Own(e.Layout, e.Gradient) {
		b[i] = -float64(g)
	}
	return dense.NewConjugateGradients(h, b)
}

// hessianOperator is the Hessian, with its diagonal as the preconditioner. Its unknowns are this
// rank's part of the weights, then the intercepts.
type hessianOperator struct {
	e              *Equation
	inverse, whole []float64
}

func (e *Equation) newHessianOperator() *hessianOperator {
	n := e.Layout.Len()
	h := &hessianOperator{e, make([]float64, n+e.Scores.Outputs), make([]float64, e.Scores.Len)}
	h.collect(h.inverse)(e.Scores.HessianDiagonal())
	floats.AddConst(e.Engine.L2, h.inverse[:n])
	for i, diagonal := range h.inverse {
		h.inverse[i] = dense.InverseOrZero(diagonal)
	}
	return h
}

// collect returns a function that writes the mean of a pass's sums over all rows to dst.
func (h *hessianOperator) collect(dst []float64) func(onWeights, onIntercepts []float64) {
	return func(onWeights, onIntercepts []float64) {
		h.e.Passes++
		h.e.Engine.Comm.Allreduce(onIntercepts, collective.Sum)
		if !h.e.Engine.Intercept {
			clear(onIntercepts)
		}
		copy(dst[copy(dst, h.e.Layout.Sum(onWeights, false)):], onIntercepts)
		floats.Scale(1/h.e.Rows, dst)
	}
}

func (h *hessianOperator) Multiply(dst, x []float64) {
	n := copy(spread.Own(h.e.Layout, h.whole), x)
	spread.Gather(h.e.Layout, h.whole)
	h.collect(dst)(h.e.Scores.HessianProduct(h.whole, x[n:]))
	floats.AddScaled(dst[:n], h.e.Engine.L2, x[:n])
}

func (h *hessianOperator) Precondition(dst, x []float64) { floats.MulTo(dst, h.inverse, x) }

// Dot is the same on all ranks, so that they stop together.
func (h *hessianOperator) Dot(a, b []float64) float64 {
	n := h.e.Layout.Len()
	sum := h.e.Layout.Terms(1, func(first, end int, sums, _ []float64) { sums[0] += floats.Dot(a[first:end], b[first:end]) })
	if h.e.Engine.Comm.Rank() == 0 {
		sum[0] += floats.Dot(a[n:], b[n:])
	}
	h.e.Engine.Comm.Allreduce(sum, collective.Sum)
	return sum[0]
}
