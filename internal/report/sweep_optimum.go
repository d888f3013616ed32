package report

import (
	"fmt"

	"localsgd/internal/report/format"
	"localsgd/jobs/sweepdir"
)

// aboveOptimum is F - F*. A run knows it, where an evaluation alone does not. Like an excess risk, it varies much between seeds.
var aboveOptimum = &quality{"F - F*", "F - F*", nil, func(value float64) string { return format.Scientific(value, 2) }, excessRisk.slack}

// knowsOptima reports whether every completed run can be measured from its optimum.
func (g *grid) knowsOptima() bool {
	return g.countRuns(func(r *sweepdir.Run) bool { return r.Completed() && r.Optimum == nil }) == 0
}

// origin says what errors are measured from.
func (s *sweepPage) origin() Block {
	if !s.proven {
		return Paragraph(fmt.Sprintf("This sweep holds no proven optimum for some or all of its runs, "+
			"so the error is measured from the lowest objective of any run, "+
			"and curves show the objective itself. Errors under %g%% are drawn at %[1]g%%.", closestPercent))
	}
	widest := 0.0
	for _, run := range s.results.Runs {
		if run.Optimum != nil {
			widest = max(widest, run.Optimum.Within)
		}
	}
	return Paragraph(fmt.Sprintf("F is the objective, and F* its optimum, which Newton rounds have proven to within %s. "+
		"A value that is less than its optimum's margin is drawn at that margin.", format.Scientific(widest, 2)))
}
