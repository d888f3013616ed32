package sgd

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/control"
	"localsgd/internal/sys/pages"
)

// evalPlan is what is to be measured after a round. After most it is nothing.
// A check reads a sample for the controller, and an evaluation all rows for the trace.
type evalPlan struct {
	last, check, evaluate bool
	// drift and lossDrift are sums over this rank's workers.
	drift, lossDrift float64
}

func (r *sgd) evaluatesAt(rounds, steps int64) (last, evaluate bool) {
	last = steps == r.settings.Steps || rounds == r.settings.Rounds
	return last, last || r.evaluator.due(rounds, steps, &r.facts)
}

// evaluatesRound reports whether the round under way will be evaluated.
func (r *sgd) evaluatesRound() bool {
	_, evaluate := r.evaluatesAt(r.Rounds+1, r.Steps+r.length)
	return evaluate
}

// planEvaluation also measures the drift, which is gone once the workers have been given the consensus.
func (r *sgd) planEvaluation(mean []float64) evalPlan {
	p := evalPlan{check: r.control.Due(r.Steps)}
	p.last, p.evaluate = r.evaluatesAt(r.Rounds, r.Steps)
	if (p.evaluate || p.check) && r.facts.Workers > 1 {
		r.Clock.Charge(&r.Seconds.Sync)
		p.drift = r.team.Drift(mean, r.scratch)
		if p.check {
			p.lossDrift = r.team.SumOver(r.scratch, func(worker int, model []float64) float64 {
				return r.data.LossDrift(worker, model, mean)
			})
		}
		r.Clock.Charge(&r.Seconds.Evaluate)
	}
	return p
}

// review steers the run, extends its trace, and ends it when the time has come.
// It takes the squared length of the consensus's weights.
func (r *sgd) review(p evalPlan, squaredNorm float64) {
	exploded := r.evaluator.exploded(squaredNorm, r.consensus.model[r.facts.Penalised:], r.facts.L2)
	if !exploded && !p.check && !p.evaluate {
		return
	}
	defer r.Clock.Charge(&r.Seconds.Evaluate)
	if exploded {
		if p.last {
			r.Status = solver.Diverged
		} else {
			r.apply(r.control.Recover(r.Steps, r.step), nil)
		}
		return
	}
	drifts := []float64{p.drift, p.lossDrift}
	r.Comm.Allreduce(drifts, collective.Sum)
	floats.Scale(1/float64(r.facts.Workers), drifts)
	point := solver.Point{LocalSteps: r.lengths[len(r.lengths)-1].Steps, StepSize: r.rate(), Drift: drifts[0]}

	if p.check && !p.last {
		switch r.check(&point, drifts[1]) {
		case control.GoBack, control.GiveUp:
			return
		case control.Finish, control.StopAtCap:
			p.last, p.evaluate = true, true
		case control.Continue, control.Verify:
			if !p.evaluate && r.settings.EvalEvery == solver.EvalAuto && r.settings.Average != Last {
				r.Record(point)
			}
		}
	}
	if p.evaluate {
		r.evaluate(point, p.last)
	}
}

// check shows the recent mean to the controller, and puts its objective in point.
func (r *sgd) check(point *solver.Point, lossDrift float64) control.Action {
	recent := r.averager.update(r.Steps)
	sample, partial := r.data.Sample(recent)
	point.Objective, point.Sampled = sample.Objective, partial
	seen := control.Observation{
		Sample: sample, Diverged: r.evaluator.diverged(sample.Objective, divergedOnTheWay), Baseline: r.evaluator.baseline,
		Steps: r.Steps, RoundLength: point.LocalSteps, Step: r.step, Rate: point.StepSize, LossDrift: lossDrift,
	}
	decision := r.control.Check(seen)
	r.apply(decision, recent)
	if decision.Action == control.Verify {
		gain, curvature := r.data.Search(recent, r.control.PlanSearch(seen))
		decision = r.control.Verified(seen, gain, curvature)
		r.apply(decision, recent)
	}
	return decision.Action
}

// apply carries out the controller's decision about a model.
func (r *sgd) apply(d control.Decision, observed []float64) {
	c := r.consensus
	r.step = d.Step
	if d.Best {
		if c.best == nil {
			c.best = pages.Make[float64](len(observed))
		}
		copy(c.best, observed)
	}
	if d.ResetVelocity {
		clear(c.velocity)
	}
	switch d.Action {
	case control.GoBack:
		copy(c.model, c.best)
		r.protocol.Reset(c.model)
		r.protocol.Place(c.model)
		r.averager.reset()
	case control.GiveUp:
		r.Status = solver.Diverged
	case control.StopAtCap:
		r.capped = true
	case control.Continue, control.Verify, control.Finish:
	}
}

// evaluate measures the run's answer so far, which it leaves in scratch.
func (r *sgd) evaluate(point solver.Point, last bool) {
	if r.settings.Average == Tail && !r.control.Checks && r.Steps <= r.averager.tailStart {
		r.averager.update(r.Steps) // changes no bit of the result, since the tail has yet to begin
	}
	point.Evaluation, point.Sampled = r.problem.Evaluate(r.averager.estimate(r.Steps, last, r.consensus.model)), false
	r.evaluator.last = r.Steps
	limit := float64(divergedOnTheWay)
	if last {
		limit = divergedAtTheEnd
	}
	if r.evaluator.diverged(point.Objective, limit) {
		// A steered run may yet recover at its next check.
		if last || !r.control.SteersStep {
			r.Status = solver.Diverged
		}
		return
	}
	if last {
		r.Status = solver.Completed
	}
	r.Record(point)
}
