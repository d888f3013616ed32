package direction

import (
	"math"

	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/dense"
)

// hessianRule says when to form the Hessian, and on how many rows.
//
// Local steps need more rounds the worse the conditioning and the smaller the shards, and the
// Hessian cares for neither. Every round forms it if all the rows, or an ample sample of them,
// cost little beside the round. A costly one is formed once the rounds that seem to remain
// would cost several times as much, on as many rows as that pays for, and is then kept.
type hessianRule struct {
	costs          Costs
	rows, unknowns float64
	savedHessianRule
}

type savedHessianRule struct {
	// GradNorms are the last few, since a costly Hessian was formed or since the start.
	GradNorms []float64 `json:"slopes"`
	// Invested is the work of the costly Hessians.
	Invested float64 `json:"bought_work"`
}

func (r *hessianRule) Observe(at Progress) {
	if at.Round == 0 {
		r.savedHessianRule = savedHessianRule{}
	}
	r.GradNorms = append(r.GradNorms[max(0, len(r.GradNorms)+1-tuning.GradientsKept):], dense.Finite(at.GradNorm))
}

func (r *hessianRule) work(rows float64) float64 { return rows*r.costs.HessianRow + r.costs.Factor }

// plan has the rows as its effort, which is 0 if no Hessian should be formed now.
func (r *hessianRule) plan(at Progress) Plan {
	round, all := r.costs.Round, r.rows
	paidBy := func(work float64) float64 { return min(all, math.Floor((work-r.costs.Factor)/r.costs.HessianRow)) }
	cheap := paidBy(max(tuning.CheapShare*round, tuning.NegligibleWork))
	costly := paidBy(min(r.roundsLeft(at)*round/tuning.Payback, tuning.CostlyShare*float64(at.Round)*round-r.Invested))
	ample := cheap >= tuning.AmpleSample*r.unknowns && r.Invested == 0
	switch {
	case cheap == all || !ample && paidBy(round) == all:
		return Plan{Effort: all}
	case costly >= min(all, max(tuning.LeastSample*r.unknowns, tuning.AmpleSample/tuning.LeastSample*cheap)):
		return Plan{Effort: costly, Investment: r.work(costly)}
	case ample:
		return Plan{Effort: cheap}
	}
	return Plan{}
}

// invest notes that a plan is carried out.
func (r *hessianRule) invest(plan Plan) {
	if plan.Investment > 0 {
		r.Invested, r.GradNorms = r.Invested+plan.Investment, r.GradNorms[len(r.GradNorms)-1:]
	}
}

// roundsLeft extends the gradient's recent rate to what the tolerance needs.
func (r *hessianRule) roundsLeft(at Progress) float64 {
	norms := r.GradNorms
	if len(norms) < tuning.GradientsKept-1 {
		return 0
	}
	rate := 2 * math.Log(norms[0]/norms[len(norms)-1]) / float64(len(norms)-1)
	// Whole rounds, so that the order of sums changes no choice.
	return math.Ceil(dense.Finite(at.Remaining) / max(dense.Finite(rate), tuning.SlowestRate))
}
