package newton

import (
	"localsgd/internal/data/schema"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// startsCold reports whether this is the first round of a classifier on dense rows, from no
// weights. On sparse rows, steps on the loss would cost two more copies of the model, and save no round.
func (s *Solver) startsCold() bool {
	e := s.engine
	classifies := e.Loss.LogOdds && e.Loss.Task != schema.Regression
	return s.History.Rounds == 0 && s.Cold && classifies && !s.scores.Sparse && !e.HasOffsets() && s.scores.Shards[0].Spilled == nil
}

// lossSteps prepares n steps of plain SGD on the loss itself. At no weights every row is in
// doubt, so the quadratic there is far more curved than the loss will be, and these go about
// as far as two rounds on quadratics would.
func (s *Solver) lossSteps(n int64) (start starter, step float64) {
	curvature := s.meanShare()
	step = s.stepSize(curvature, n)
	return func(*worker, bool) stepper { return &lossStepper{Solver: s, step: step, curvature: curvature} }, step
}

// lossStepper gives the step of package kernels the visits of a [stepper]. It serves one worker once.
type lossStepper struct {
	*Solver
	plain           *step.Stepper
	step, curvature float64
	visits          []step.Visit
	sizes           []float64
	model           []float64
}

func (l *lossStepper) Step(shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64) {
	if l.plain == nil {
		e := l.engine
		l.plain = step.New(shard, step.Config{Loss: e.Loss.Loss, L2: e.L2, InterceptRate: l.facts.interceptSquare, Tier: e.Tier})
		l.model = make([]float64, e.Size)
		copy(l.model[e.Penalised:], l.Intercepts)
		l.plain.SetModel(l.model)
	}
	l.visits, l.sizes = l.visits[:0], l.sizes[:0]
	for j, rate := range rates {
		share := float64(curvature.Largest[visits[j]]) * (float64(shard.Info[visits[j]].SquaredNorm) + l.facts.interceptSquare)
		l.visits, l.sizes = append(l.visits, step.Visit{Row: visits[j], Gain: float32(l.curvature * inverseOrZero(share))}), append(l.sizes, rate*l.step)
	}
	l.plain.Step(l.visits, l.sizes)
}

func (l *lossStepper) AddTo(dst []float64) {
	l.plain.Model(l.model, 1, false)
	m := l.scores.Matrix
	for feature := range m.Features {
		for output := range m.Outputs {
			dst[m.Index(feature, output)] += float64(float32(l.model[feature*m.Outputs+output]))
		}
	}
}
