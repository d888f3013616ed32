package report

import (
	"fmt"
	"path/filepath"
	"slices"

	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

// optimum is the end of a Newton run: F* is at most value, and at least value - within.
type optimum struct{ value, within float64 }

// finestGap is the least share of an objective that sums taken in another order still resolve.
const finestGap = 1e-9

// readOptimum is nil unless the run in dir has proven a bound.
func (g *grid) readOptimum(sweep, dir string) *optimum {
	if o, known := g.optima[dir]; known || !filepath.IsLocal(dir) {
		return o
	}
	g.optima[dir] = nil
	if s, err := rundir.ReadSummary(filepath.Join(sweep, dir)); err == nil && s.Objective != nil && orNaN(s.GapBound) < closestGap/100 {
		g.optima[dir] = &optimum{*s.Objective, *s.Objective * max(*s.GapBound, finestGap)}
	}
	return g.optima[dir]
}

// gap is F - F*, or the optimum's own margin if that is more.
func (o *optimum) gap(objective float64) float64 { return max(objective-o.value, o.within) }

// suits is false if a run ended below the optimum by more than 32-bit sums explain, and so
// must have minimised something else.
func (o *optimum) suits(s *rundir.Summary) bool {
	return o != nil && *s.Objective >= o.value*(1-1e-6)-o.within
}

// knowsOptima reports whether every completed run can be measured from its optimum.
func (g *grid) knowsOptima() bool {
	return !slices.ContainsFunc(g.points, func(p *point) bool { return slices.Contains(p.optima, nil) })
}

// gap is F - F* at the end of the repeats.
func (p *point) gap() spread {
	return p.over(func(s *rundir.Summary) float64 { return p.optima[slices.Index(p.done, s)].gap(*s.Objective) })
}

// aboveOptimum is the objective less the optimum's, once [point.traces] has subtracted that.
var aboveOptimum = &quality{objective.name, "F - F*", objective.of, func(gap float64) string { return format.Scientific(gap, 2) }, objective.slack}

// measureFrom leaves out objectives that were taken on a sample, whose noise would swamp the gap.
func (o *optimum) measureFrom(trace []solver.Point) []solver.Point {
	trace = slices.DeleteFunc(trace, func(at solver.Point) bool { return at.Sampled })
	for i := range trace {
		trace[i].Objective = o.gap(trace[i].Objective)
	}
	return trace
}

// origin says what errors are measured from.
func (s *sweepPage) origin() Block {
	if !s.proven {
		return Paragraph(fmt.Sprintf("This sweep holds no proven optimum for some or all of its runs, so the error is measured from the lowest objective of any run, "+
			"and curves show the objective itself. Errors under %g%% are drawn at %[1]g%%.", closestGap))
	}
	widest := 0.0
	for _, p := range s.points {
		for _, o := range p.optima {
			widest = max(widest, o.within)
		}
	}
	return Paragraph(fmt.Sprintf("F is the objective, and F* its optimum, which Newton rounds have proven to within %s. A gap that is less than its optimum's margin is drawn at that margin.", format.Scientific(widest, 2)))
}
