package sweepdir

import (
	"math"
	"path/filepath"

	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

// Optimum is the end of a Newton run: F* is at most Value, and at least Value - Within.
type Optimum struct{ Value, Within float64 }

const (
	// resolution is the least share of an objective that sums taken in another order still resolve.
	resolution = 1e-9
	// loosestGap is the widest relative duality gap of a run that serves as an optimum.
	loosestGap = 1e-4
)

// readOptimum is nil unless the run in dir has proven a bound.
func (r *Results) readOptimum(sweep, dir string) *Optimum {
	if o, known := r.optima[dir]; known || !filepath.IsLocal(dir) {
		return o
	}
	r.optima[dir] = nil
	s, err := rundir.ReadSummary(filepath.Join(sweep, dir))
	if err == nil && s.Objective != nil && s.GapBound != nil && *s.GapBound < loosestGap {
		r.optima[dir] = &Optimum{*s.Objective, *s.Objective * max(*s.GapBound, resolution)}
	}
	return r.optima[dir]
}

// suits is false for an objective that lies below the optimum by more than 32-bit sums explain,
// and so must be that of another problem.
func (o *Optimum) suits(objective float64) bool {
	return o != nil && objective >= o.Value*(1-1e-6)-o.Within
}

// above is F - F*, or the optimum's own margin if that is more. It is NaN if it is not known.
func (r *Run) above(e solver.Evaluation) float64 {
	switch {
	case e.ExcessRisk != nil:
		return *e.ExcessRisk
	case r.Optimum != nil:
		return max(e.Objective-r.Optimum.Value, r.Optimum.Within)
	}
	return math.NaN()
}
