package report

import (
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/report/format"
)

// communication finds, for each number of workers, the fewest rounds that lose nothing.
func (s *sweepPage) communication() []Block {
	if len(s.varied("schedule")) == 0 {
		return nil
	}
	by := slices.Concat(s.posed, s.varied(pairedKey, "workers"))
	points := keep(s.points, func(p *point) bool { return !slices.Contains(p.lacks, "schedule") })
	keys := slices.Concat(by, s.except(by...))
	table := &Table{
		Header: append(symbols(keys), "rounds", "most rounds tried", s.judge.name, "best "+s.judge.name, "time"),
		Note:   "The setting with the fewest rounds that came " + s.tolerance() + ".",
	}
	if len(by) > 0 {
		table.Note = fmt.Sprintf("For each %s, t%s", strings.Join(symbols(by), " and "), table.Note[1:])
	}
	var findings []Block
	var listed []*point
	series, places := slices.Concat(s.posed, s.varied(pairedKey)), map[string]int{}
	for _, group := range s.sorted(points, by...) {
		if best, good := s.good(group); best != nil && best.any.Workers > 1 { // one worker has nobody to talk to
			p, busiest := s.fewestRounds(good), least(group, func(p *point) float64 { return -p.rounds() })
			table.Add(append(p.cells(keys), format.Count(p.rounds()), format.Count(busiest.rounds()),
				s.judge.format(s.score(p)), s.judge.format(s.score(best)), timeOf(p))...)
			listed = append(listed, p)
			if _, known := places[p.identity(series)]; !known {
				places[p.identity(series)], findings = len(findings), append(findings, nil)
			}
			findings[places[p.identity(series)]] = Finding(s.howOften(p, best, group, good, series)) // the most workers come last
		}
	}
	if table.Rows == nil {
		return nil
	}
	table.Note += s.edgeNote(listed)
	table.Folded, table.Title = len(table.Rows) > longTable, format.Counted(len(table.Rows), "row")
	blocks := append([]Block{table}, s.workCaution(s.sorted(points, by...))...)
	if len(findings) > mostFindings || s.unfinished() > 0 {
		return blocks
	}
	return append(findings, blocks...)
}

// howOften speaks only of lengths that were tried. p has the fewest rounds of a group's good settings.
func (s *sweepPage) howOften(p, best *point, group, good []*point, series []string) string {
	whom := "For " + format.Counted(p.any.Workers, "worker")
	if len(series) > 0 {
		whom += " and " + p.place(series...)
	}
	most := least(group, func(p *point) float64 { return -p.rounds() }).rounds()
	longer := func(other *point) bool { return magnitude(other.values["schedule"]) > magnitude(p.values["schedule"]) }
	switch {
	case p.rounds() < most:
		return fmt.Sprintf("%s, %s is as good as any: %s, where the shortest N tried takes %s. Its %s is %s, and the best %s.",
			whom, p.describe(s.except(append([]string{"workers"}, series...)...)...), format.Counted(p.rounds(), "round"), format.Count(most),
			s.judge.name, s.judge.format(s.score(p)), s.judge.format(s.score(best)))
	case slices.ContainsFunc(group, longer) && !slices.ContainsFunc(good, longer):
		return fmt.Sprintf("%s, every N longer than %s lost quality or diverged.", whom, p.values["schedule"])
	case least(group, (*point).rounds).rounds() == most:
		return fmt.Sprintf("%s, every result took %s, so the sweep does not show how few are enough.", whom, format.Counted(most, "round"))
	}
	return fmt.Sprintf("%s, no setting with fewer than %s was as good as the best.", whom, format.Counted(most, "round"))
}
