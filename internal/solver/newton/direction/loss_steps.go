package direction

import (
	"localsgd/internal/data/schema"
	"localsgd/kernels/dense"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// lossSteps is plain SGD on the loss itself, in the first round of a classifier on dense rows. At w = 0
// every row has the greatest curvature, so the quadratic is far more curved than the loss will be, and
// these steps go about as far as two rounds on quadratics would. On sparse rows they would cost
// two more copies of the model, and save no round.
type lossSteps struct{ localSGD }

func newLossSteps(e *Equation) Way {
	classifies := e.Engine.Loss.LogOdds && e.Engine.Loss.Task != schema.Regression
	if !classifies || e.Penalty != nil || e.Scores.Sparse || e.Engine.HasOffsets() || e.Scores.Shards[0].Spilled != nil {
		return nil
	}
	return &lossSteps{localSGD{e: e}}
}

func (l *lossSteps) Plan(at Progress) (Plan, bool) {
	plan, _ := l.localSGD.Plan(at)
	return plan, at.Round == 0 && l.e.Cold
}

func (l *lossSteps) Solve(plan Plan) Direction {
	n, share := int64(plan.Effort), l.e.meanShare()
	size := l.stepSize(share, n)
	return l.average(n, size, l.workerWeights(), func(int, int) stepper { return &lossStepper{Equation: l.e, step: size, curvature: share} })
}

// lossStepper gives a plain step the visits of a [stepper]. It serves one worker once.
type lossStepper struct {
	*Equation
	plain           *step.Stepper
	step, curvature float64
	visits          []step.Visit
	sizes           []float64
	model           []float64
}

func (l *lossStepper) Step(shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64) {
	if l.plain == nil {
		e := l.Engine
		l.plain = step.New(shard, step.Config{Loss: e.Loss.Function, L2: e.L2, InterceptRate: l.InterceptSquare, Tier: e.Tier})
		l.model = make([]float64, e.Size)
		copy(l.model[e.Penalised:], l.Intercepts)
		l.plain.SetModel(l.model)
	}
	l.visits, l.sizes = l.visits[:0], l.sizes[:0]
	for j, rate := range rates {
		share := float64(curvature.Largest[visits[j]]) * (float64(shard.Info[visits[j]].SquaredNorm) + l.InterceptSquare)
		l.visits = append(l.visits, step.Visit{Row: visits[j], Gain: float32(l.curvature * dense.InverseOrZero(share))})
		l.sizes = append(l.sizes, rate*l.step)
	}
	l.plain.Step(l.visits, l.sizes)
}

func (l *lossStepper) AddTo(dst []float64) {
	l.plain.Model(l.model, 1, false)
	m := l.Scores.Matrix
	for feature := range m.Features {
		for output := range m.Outputs {
			dst[m.Index(feature, output)] += float64(float32(l.model[feature*m.Outputs+output]))
		}
	}
}
