package sgd

import (
	"localsgd/internal/solver/sgd/control"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// visitPlan is how often a pass visits each row of a shard, and at what weight.
type visitPlan struct {
	problem *DataProblem
	shard   *rows.Shard
	// costly marks the rows whose steps are damped, and is nil if there are none.
	costly []bool
	count  int
	// gain makes every row count alike, however many visits its shard's pass has.
	gain float64
	// longest is the length of the longest visit, with that gain.
	longest float64
}

func (p *DataProblem) planVisits(shard *rows.Shard) *visitPlan {
	v := &visitPlan{problem: p, shard: shard, costly: p.findCostly(shard), gain: 1}
	for row := range shard.Len() {
		times, _ := p.visitsOf(shard, row)
		v.count, v.longest = v.count+times, max(v.longest, p.visitLength(shard, row))
	}
	switch {
	case !p.Steered && !p.FullBatch:
	case p.Uneven || p.Shared != nil:
		v.gain = float64(v.count) / float64(shard.Len())
	default:
		v.gain = float64(v.count) * float64(p.data.Workers) / float64(p.data.Rows)
	}
	v.longest *= v.gain
	return v
}

// list writes the visits of one pass, in the order of the rows.
func (v *visitPlan) list(pass []step.Visit) {
	if len(pass) == v.shard.Len() {
		for row := range pass {
			pass[row] = step.Visit{Row: uint32(row), Gain: float32(v.gain)}
		}
		return
	}
	pass = pass[:0]
	for row := range v.shard.Len() {
		times, _ := v.problem.visitsOf(v.shard, row)
		for range times {
			pass = append(pass, step.Visit{Row: uint32(row), Gain: float32(v.gain / float64(times))})
		}
	}
}

func (v *visitPlan) newPass() []step.Visit {
	pass := make([]step.Visit, v.count)
	v.list(pass)
	return pass
}

// damp lowers the gain of the visits to costly rows, where a step would not be stable.
func (v *visitPlan) damp(visits []step.Visit, rates []float64) {
	if v.costly == nil {
		return
	}
	p := v.problem
	stable := control.StableChange(p.Loss.BoundedSlope()) * float64(p.Batch) / p.Loss.MaxCurvature
	for i := range visits {
		if visit := &visits[i]; v.costly[visit.Row] {
			visit.Gain = min(visit.Gain, float32(stable/(rates[i/p.Batch]*p.length(v.shard, int(visit.Row)))))
		}
	}
}
