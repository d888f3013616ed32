package report

import (
	"fmt"
	"slices"

	"localsgd/internal/report/format"
	"localsgd/jobs/sweepdir"
)

// sameWork is the greatest ratio of work that counts as equal.
const sameWork = 1.1

// work is NaN for a trace from outside that does not count its gradients.
func (p *point) work() float64 { return p.overRuns((*sweepdir.Run).Gradients).mean }

// unequalWork gives the settings that did the least and the most, if they differ by over a tenth.
// Newton rounds alone are not ranked by what a budget buys: each goes on until it has its proof.
func unequalWork(points []*point) (idlest, busiest *point, unequal bool) {
	points = keep(points, func(p *point) bool { return p.work() > 0 })
	if !slices.ContainsFunc(points, func(p *point) bool { return !isNewton(p.any) }) {
		return nil, nil, false
	}
	idlest, busiest = least(points, (*point).work), least(points, func(p *point) float64 { return -p.work() })
	return idlest, busiest, busiest.work() > sameWork*idlest.work()
}

// workCaution goes with a ranking of the settings within each of some groups.
func (s *sweepPage) workCaution(groups [][]*point) []Block {
	for _, group := range groups {
		if idlest, busiest, unequal := unequalWork(group); unequal {
			return []Block{Caution(fmt.Sprintf("This ranks unequal work: %s took %s times the gradients of %s. "+
				"The table of all settings counts them; --epochs gives runs of Local SGD the same number.",
				busiest.describe(s.keys...), format.Number(busiest.work()/idlest.work(), 2), idlest.describe(s.keys...)))}
		}
	}
	return nil
}
