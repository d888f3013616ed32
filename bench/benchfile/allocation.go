package benchfile

import (
	"math"

	"localsgd/internal/solver"
)

// Request is what a job of one size would ask of a cluster, with a rank and a core for each worker.
type Request struct {
	Ranks int `json:"ranks"`
	// Seconds is the time to the proof or, if LocalSteps is set, that of Local SGD to the target at its best N.
	Seconds    float64 `json:"seconds"`
	LocalSteps int64   `json:"local_steps,omitempty"`
	Modelled   bool    `json:"modelled"`
	// Efficiency compares core-hours with the smallest job's, for each row where the rows grow with the workers.
	Efficiency float64 `json:"efficiency"`
	CoreHours  float64 `json:"core_hours"`
	// RankBytes is an estimate, or 0 if there is none.
	RankBytes float64 `json:"rank_bytes"`
}

// requests are for Newton rounds if any were timed or modelled, and otherwise for Local SGD. With a
// given link they are all modelled, since the ranks that were timed had another.
func (s *Scaling) requests() (requests []Request) {
	firstCost := 0.0
	add := func(r Request, work float64) {
		r.CoreHours = r.Seconds * float64(r.Ranks) / 3600
		if requests == nil {
			firstCost = r.CoreHours / work
		}
		r.Efficiency = firstCost / (r.CoreHours / work)
		requests = append(requests, r)
	}
	for _, p := range s.Proofs {
		r, rows := Request{Ranks: p.Workers, RankBytes: p.RankBytes}, float64(max(1, p.Rows))
		if p.Seconds != nil && s.GivenLink == "" {
			r.Seconds = p.Seconds.Median
			add(r, rows)
		} else if p.Predicted != nil {
			r.Seconds, r.Modelled = *p.Predicted, true
			add(r, rows)
		}
	}
	if requests != nil {
		return requests
	}
	for _, size := range s.Sizes {
		r := Request{Ranks: size.Workers, Seconds: math.Inf(1), RankBytes: size.RankBytes}
		r.Modelled = size.Oversubscribed || s.GivenLink != ""
		for _, run := range size.Runs {
			if seconds := s.secondsToTarget(&size, &run); seconds > 0 && seconds < r.Seconds {
				r.Seconds, r.LocalSteps = seconds, run.LocalSteps
			}
		}
		if r.LocalSteps > 0 {
			add(r, 1)
		}
	}
	return requests
}

// secondsToTarget is 0 where it is not known.
func (s *Scaling) secondsToTarget(size *Size, run *Run) float64 {
	steps := run.stepsTo(s.Target)
	switch link, err := solver.ParseLink(s.GivenLink); {
	case run.Status != solver.Completed || steps < 0:
		return 0
	case err == nil:
		c := size.Costs
		message := solver.Cluster{Link: link}.Communication([]solver.Message{{Bytes: float64(c.Bytes)}}, size.Workers)
		return steps*c.Step.Median + math.Ceil(steps/float64(run.LocalSteps))*(c.Restart.Median+message)
	case !size.Oversubscribed:
		return *run.SecondsToTarget
	case run.Predicted != nil:
		return *run.Predicted * steps / float64(run.Steps)
	}
	return 0
}
