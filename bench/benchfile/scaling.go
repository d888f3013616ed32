package benchfile

import (
	"math"
	"slices"

	"localsgd/internal/solver"
)

// Plan says which runs a scaling benchmark makes at each number of workers.
type Plan struct {
	// Weak scaling gives every worker Steps; strong scaling divides Steps among them.
	Weak  bool  `json:"weak"`
	Steps int64 `json:"steps"`
	// LocalSteps lists the lengths of a round, N.
	LocalSteps []int64 `json:"local_steps"`
}

// StepsEach is the number of steps that each of some workers takes.
func (p Plan) StepsEach(workers int) int64 {
	if p.Weak {
		return p.Steps
	}
	return (p.Steps + int64(workers) - 1) / int64(workers)
}

// Quality names the figure by which runs are compared. Lower is better.
type Quality string

// The figures.
const (
	Objective  Quality = "objective"
	ExcessRisk Quality = "excess_risk"
	TestLoss   Quality = "test_loss"
)

// Of picks the figure from an evaluation, or gives NaN if that lacks it.
func (q Quality) Of(e solver.Evaluation) float64 {
	switch {
	case q == Objective:
		return e.Objective
	case q == ExcessRisk && e.ExcessRisk != nil:
		return *e.ExcessRisk
	case q == TestLoss && e.Test != nil:
		return e.Test.Loss
	}
	return math.NaN()
}

// Scaling is a strong or weak scaling benchmark.
type Scaling struct {
	Plan
	// Planned lists the numbers of workers. Sizes has fewer if the benchmark was cut short.
	Planned []int  `json:"planned_workers"`
	Sizes   []Size `json:"sizes"`
	// Proofs are Newton rounds to Tol, for the planned numbers of workers and some more.
	Tol    float64 `json:"tol,omitempty"`
	Proofs []Proof `json:"proofs,omitempty"`
	// GivenLink is that of the cluster which the user wants modelled, if any.
	GivenLink string `json:"link,omitempty"`

	// The rest is filled in by [Scaling.Derive].
	Target     float64     `json:"target"`
	Projection []Projected `json:"projection"`
	Allocation []Request   `json:"allocation,omitempty"`
}

// Size is the runs with one number of workers, in the order of the plan.
type Size struct {
	Workers int `json:"workers"`
	Job
	// Data describes the problem in a line.
	Data     string  `json:"data"`
	Quality  Quality `json:"quality"`
	StepSize float64 `json:"step_size"`
	Costs    Costs   `json:"costs"`
	Runs     []Run   `json:"runs"`
	// RankBytes estimates the memory of a rank with one worker, if the rows are stored.
	RankBytes float64 `json:"rank_bytes,omitempty"`
}

// Run is the repeats of one number of workers and one length of round. One that
// has diverged has only LocalSteps, Steps and Status.
type Run struct {
	LocalSteps int64         `json:"local_steps"`
	Steps      int64         `json:"steps"`
	Rounds     int64         `json:"rounds"`
	Status     solver.Status `json:"status"`
	// Seconds is the slowest rank's time in the rounds, and Split is that of the median repeat.
	Seconds Sample `json:"seconds"`
	Split   Split  `json:"split"`
	// Curve is the quality as the run goes, from a run of its own that is not timed. It ends with Final's.
	Curve []Reading         `json:"curve"`
	Final solver.Evaluation `json:"final"`

	// The rest is filled in by [Scaling.Derive], and is null where it has no meaning.
	// Predicted is the model's time with a rank and a core for each worker.
	Predicted       *float64 `json:"predicted_seconds"`
	SpeedUp         *float64 `json:"speed_up"`
	Efficiency      *float64 `json:"efficiency"`
	SecondsToTarget *float64 `json:"seconds_to_target"`
}

// Reading is the quality after some steps.
type Reading struct {
	Steps   int64   `json:"steps"`
	Quality float64 `json:"quality"`
}

// Projected is the model's answer for a job that was not run.
type Projected struct {
	Ranks      int      `json:"ranks"`
	LocalSteps int64    `json:"local_steps"`
	Seconds    float64  `json:"predicted_seconds"`
	SpeedUp    *float64 `json:"predicted_speed_up"`
}

// mostRanks is where the projection ends.
const mostRanks = 4096

func (s *Scaling) whole() bool {
	return len(s.Sizes) > 0 && len(s.LocalSteps) > 0 && !slices.ContainsFunc(s.Sizes, func(size Size) bool {
		return len(size.Runs) != len(s.LocalSteps)
	})
}

// Link is the size that the projection starts from: the largest that had several
// ranks, each with a core. It is nil if there is none.
func (s *Scaling) Link() *Size {
	for i, size := range slices.Backward(s.Sizes) {
		if size.Ranks > 1 && !size.Oversubscribed {
			return &s.Sizes[i]
		}
	}
	return nil
}

// Derive works out all that follows from the measurements. Sizes must be in rising
// order. A target of 0 asks for one that every number of workers reaches.
func (s *Scaling) Derive(target float64) {
	s.Target = target
	if target == 0 {
		s.Target = s.commonTarget()
	}
	link, base := s.Link(), s.baseline()
	speedUp := func(workers int, seconds float64) *float64 {
		if base == 0 {
			return nil
		}
		return new(float64(workers) * float64(s.StepsEach(workers)) / seconds / base)
	}
	for _, size := range s.Sizes {
		for i := range size.Runs {
			run := &size.Runs[i]
			if run.Status != solver.Completed {
				continue
			}
			run.SecondsToTarget = nil
			if steps := run.stepsTo(s.Target); steps >= 0 {
				run.SecondsToTarget = new(run.Seconds.Median * steps / float64(run.Steps))
			}
			if !size.Oversubscribed {
				run.Predicted = new(size.Costs.Predict(size.Ranks, run.Steps, run.LocalSteps))
				run.SpeedUp = speedUp(size.Workers, run.Seconds.Median)
				if run.SpeedUp != nil {
					run.Efficiency = new(*run.SpeedUp / float64(size.Workers))
				}
			} else if link != nil {
				run.Predicted = new(link.Costs.Predict(size.Workers, run.Steps, run.LocalSteps))
			}
		}
	}
	s.Allocation = s.requests()
	s.Projection = nil
	for ranks := 1; link != nil && ranks <= mostRanks; ranks *= 2 {
		for _, n := range s.LocalSteps {
			seconds := link.Costs.Predict(ranks, s.StepsEach(ranks), n)
			s.Projection = append(s.Projection, Projected{ranks, n, seconds, speedUp(ranks, seconds)})
		}
	}
}

// ProjectToTarget is the model's time to the target for a run of a size, with a rank and a core for each worker.
// It is NaN if the run did not reach the target, or if there is no [Scaling.Link].
func (s *Scaling) ProjectToTarget(size *Size, run *Run) float64 {
	link, steps := s.Link(), run.stepsTo(s.Target)
	if link == nil || steps < 0 {
		return math.NaN()
	}
	return link.Costs.Predict(size.Workers, int64(math.Ceil(steps)), run.LocalSteps)
}

// baseline is the steps a second of one worker, in the fastest run with the fewest
// workers. A slower run, such as the one with the same N, would flatter the others.
func (s *Scaling) baseline() (rate float64) {
	for _, run := range s.Sizes[0].Runs {
		if run.Status == solver.Completed && !s.Sizes[0].Oversubscribed {
			rate = max(rate, float64(run.Steps)/run.Seconds.Median)
		}
	}
	return rate
}

// commonTarget is 1% above the worst of the sizes' best final qualities.
func (s *Scaling) commonTarget() (target float64) {
	const slack = 1.01
	for _, size := range s.Sizes {
		best := math.Inf(1)
		for _, run := range size.Runs {
			if run.Status == solver.Completed {
				best = min(best, size.Quality.Of(run.Final))
			}
		}
		if !math.IsInf(best, 1) {
			target = max(target, slack*best)
		}
	}
	return target
}

// stepsTo is where the curve comes below the target for good, or -1 if it does not.
func (r *Run) stepsTo(target float64) float64 {
	first := len(r.Curve)
	for first > 0 && r.Curve[first-1].Quality <= target {
		first--
	}
	switch first {
	case len(r.Curve):
		return -1
	case 0:
		return float64(r.Curve[0].Steps)
	}
	above, below := r.Curve[first-1], r.Curve[first]
	return float64(above.Steps) + float64(below.Steps-above.Steps)*(above.Quality-target)/(above.Quality-below.Quality)
}
