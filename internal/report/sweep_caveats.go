package report

import (
	"fmt"
	"slices"

	"localsgd/internal/report/format"
	"localsgd/jobs/sweepdir"
)

func diverged(r *sweepdir.Run) bool { return r.Summary != nil && !r.Completed() }

// unfinished counts the runs that are yet to end.
func (g *grid) unfinished() int {
	return g.countRuns(func(r *sweepdir.Run) bool { return r.Summary == nil && r.Err == nil })
}

// caveats says what the page lacks.
func (s *sweepPage) caveats() (blocks []Block) {
	caution := func(text string, args ...any) { blocks = append(blocks, Caution(fmt.Sprintf(text, args...))) }
	runs, points := s.results.Runs, distinct(s.points)
	if left := s.unfinished(); left > 0 {
		caution("The sweep is unfinished: there is no result for %s of its %s, and the findings may change. 'localsgd status' says why.",
			format.Count(left), format.Counted(len(runs), "run"))
	}
	unreadable := func(r *sweepdir.Run) bool { return r.Err != nil }
	if first := slices.IndexFunc(runs, unreadable); first >= 0 {
		caution("%s could not be read. The first: %v.", format.Counted(s.countRuns(unreadable), "run"), runs[first].Err)
	}
	for _, err := range s.results.Unusable {
		caution("A trace from outside is left out. %v.", err)
	}
	if broken := keep(points, func(p *point) bool { return p.diverged > 0 }); len(broken) > 0 {
		text := fmt.Sprintf("%s diverged, in %s", format.Counted(s.countRuns(diverged), "run"), format.Counted(len(broken), "setting"))
		common := slices.DeleteFunc(slices.Clone(s.keys), func(key string) bool { return len(partition(broken, key)) > 1 })
		if len(common) > 0 {
			text += " with " + broken[0].describe(common...)
		}
		caution("%s. A setting that diverged even once is left out of the comparisons.", text)
	}
	blocks = append(blocks, s.edgeCaution()...)
	if short := keep(points, (*point).gaveUp); len(short) > 0 {
		caution("%s did not converge; results.csv says which, and each run's log.txt why.", format.Counted(len(short), "setting"))
	}
	if emulated := keep(points, (*point).emulated); len(emulated) > 0 {
		caution("In %s, marked *, workers shared cores. Their quality is right, but their times are not a cluster's, and are not ranked.",
			format.Counted(len(emulated), "setting"))
	}
	return blocks
}
