package direction

import (
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// Under a loss with a kink, few rows are curved and they change from round to round. So a Hessian is often cheap,
// none is kept, and each needs all of those rows.

// planForKinks replaces the usual rule's plan.
func (h *withHessian) planForKinks(usual Plan) Plan {
	rows := min(h.rows, tuning.TimesCurvedRows*h.e.CurvedRows+h.unknowns)
	affordable := tuning.KinkedHessianRounds * h.costs.Round
	switch {
	// Where the curved rows are no ample sample, a rare feature may rest on the others.
	case h.work(h.rows) <= tuning.NegligibleWork || h.work(h.rows) <= 2*affordable && h.e.CurvedRows < tuning.AmpleSample*h.unknowns:
		return Plan{Effort: h.rows}
	case h.e.hessian != nil || usual.Effort > 0 || h.work(h.e.CurvedRows) <= affordable:
		return Plan{Effort: rows}
	}
	return Plan{}
}

// favourCurvedRows makes each row's share its chance of being drawn, and returns the density that leaves it so. That is 1 on
// or beside its parabola. Even the farthest rows have some, for the directions that the others do not span.
func (e *Equation) favourCurvedRows() (density float64) {
	least := float64(e.Scores.Unknowns()) / e.Rows
	for k, shard := range e.Scores.Shards {
		c := &e.Scores.Curvatures[k]
		for i, curvature := range c.Largest {
			nearness := float64(curvature) * e.Scores.Smoothing.Width * dense.InverseOrZero(shard.Info[i].Weight)
			c.Shares.Each[i] = float32(least + nearness/tuning.NearlyCurved)
		}
	}
	return 1
}
