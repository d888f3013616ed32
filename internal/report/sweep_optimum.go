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

// resolution is the least share of an objective that sums taken in another order still resolve.
const resolution = 1e-9

// readOptimum is nil unless the run in dir has proven a bound.
func (g *grid) readOptimum(sweep, dir string) *optimum {
	if o, known := g.optima[dir]; known || !filepath.IsLocal(dir) {
		return o
	}
	g.optima[dir] = nil
	if s, err := rundir.ReadSummary(filepath.Join(sweep, dir)); err == nil && s.Objective != nil && orNaN(s.GapBound) < closestPercent/100 {
		g.optima[dir] = &optimum{*s.Objective, *s.Objective * max(*s.GapBound, resolution)}
	}
	return g.optima[dir]
}

// suboptimality is F - F*, or the optimum's own margin if that is more.
func (o *optimum) suboptimality(objective float64) float64 { return max(objective-o.value, o.within) }

// suits is false if a run ended below the optimum by more than 32-bit sums explain, and so
// must have minimised something else.
func (o *optimum) suits(s *rundir.Summary) bool {
	return o != nil && *s.Objective >= o.value*(1-1e-6)-o.within
}

// knowsOptima reports whether every completed run can be measured from its optimum.
func (g *grid) knowsOptima() bool {
	return !slices.ContainsFunc(g.points, func(p *point) bool { return slices.Contains(p.optima, nil) })
}

// suboptimality is F - F* at the end of the repeats.
func (p *point) suboptimality() spread {
	return p.over(func(s *rundir.Summary) float64 { return p.optima[slices.Index(p.done, s)].suboptimality(*s.Objective) })
}

// aboveOptimum is the objective less the optimum's, once [point.traces] has subtracted that.
var aboveOptimum = &quality{objective.name, "F - F*",
	objective.of, func(value float64) string { return format.Scientific(value, 2) }, objective.slack}

// measureFrom leaves out objectives that were taken on a sample, whose noise would swamp F - F*.
func (o *optimum) measureFrom(trace []solver.Point) []solver.Point {
	trace = slices.DeleteFunc(trace, func(at solver.Point) bool { return at.Sampled })
	for i := range trace {
		trace[i].Objective = o.suboptimality(trace[i].Objective)
	}
	return trace
}

// origin says what errors are measured from.
func (s *sweepPage) origin() Block {
	if !s.proven {
		return Paragraph(fmt.Sprintf("This sweep holds no proven optimum for some or all of its runs, "+
			"so the error is measured from the lowest objective of any run, "+
			"and curves show the objective itself. Errors under %g%% are drawn at %[1]g%%.", closestPercent))
	}
	widest := 0.0
	for _, p := range s.points {
		for _, o := range p.optima {
			widest = max(widest, o.within)
		}
	}
	return Paragraph(fmt.Sprintf("F is the objective, and F* its optimum, which Newton rounds have proven to within %s. "+
		"A value that is less than its optimum's margin is drawn at that margin.", format.Scientific(widest, 2)))
}
