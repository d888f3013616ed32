package sweepdir

import (
	"math"
	"slices"

	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
)

// Point is an evaluation on a run's way.
type Point struct {
	solver.Point
	// Gradients counts those of single rows that all workers have taken. It is NaN if it is not known.
	Gradients float64
	// Suboptimality is F - F*. It is NaN if F* is not known, or if F was taken on a sample, whose noise would swamp it.
	Suboptimality float64
}

// Trace reads the run's evaluations.
func (r *Run) Trace() ([]Point, error) {
	trace, err := r.read()
	for i, at := range trace {
		trace[i].Suboptimality = math.NaN()
		if !at.Sampled {
			trace[i].Suboptimality = r.above(at.Evaluation)
		}
	}
	return trace, err
}

// Gradients counts those of single rows that all workers took, or is NaN. A Newton round's pass counts one for each row.
func (r *Run) Gradients() float64 {
	switch s := r.Summary; {
	case s.Method == settings.Newton && s.Data != nil:
		return s.Passes * float64(s.Data.Rows)
	case s.Gradients > 0:
		return float64(s.Gradients)
	}
	return math.NaN()
}

// readTrace shares the gradients out over the steps. Newton rounds count theirs only at the end.
func (r *Run) readTrace(dir string) ([]Point, error) {
	read, err := rundir.ReadTrace(dir)
	trace := make([]Point, len(read))
	for i, at := range read {
		trace[i] = Point{Point: at, Gradients: math.NaN()}
		if at.Round == r.Summary.Rounds {
			trace[i].Gradients = r.Gradients()
		} else if r.Summary.Method != settings.Newton {
			trace[i].Gradients = math.Round(r.Gradients() * float64(at.Steps) / float64(r.Summary.Steps))
		}
	}
	return trace, err
}

// reach does not interpolate: the cost that it gives was seen to be enough.
func (r *Run) reach(target float64) {
	trace, _ := r.Trace() // the report tells of one that is unreadable
	if i := slices.IndexFunc(trace, func(at Point) bool { return at.Suboptimality <= target }); i >= 0 {
		r.Reached = new(trace[i])
	}
}

// Cost is a way to count what a run has spent.
type Cost struct {
	// Column is its name in traces.csv.
	Column string
	// Of is NaN if the run does not count it.
	Of func(Point) float64
}

// The costs.
var (
	Rounds    = Cost{"rounds", func(p Point) float64 { return float64(p.Round) }}
	Gradients = Cost{"gradients", func(p Point) float64 { return p.Gradients }}
	Bytes     = Cost{"bytes", func(p Point) float64 { return counted(p, float64(p.Bytes)) }}
	Seconds   = Cost{"seconds", func(p Point) float64 { return counted(p, p.Seconds) }}
	Modelled  = Cost{"modelled_seconds", func(p Point) float64 {
		if p.ModelledSeconds == nil {
			return math.NaN()
		}
		return *p.ModelledSeconds
	}}
)

// counted takes a cost that is still 0 after a round for one that is not counted.
func counted(p Point, cost float64) float64 {
	if cost == 0 && p.Round > 0 {
		return math.NaN()
	}
	return cost
}

// ToTarget is what a run had spent when it reached the target, or NaN.
func (c Cost) ToTarget(r *Run) float64 {
	if r.Reached == nil {
		return math.NaN()
	}
	return c.Of(*r.Reached)
}
