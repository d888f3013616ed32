package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
)

func symbols(keys []string) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = symbol(key)
	}
	return names
}

func (p *point) cells(keys []string) []string {
	cells := make([]string, len(keys))
	for i, key := range keys {
		switch cells[i] = p.values[key]; {
		case slices.Contains(p.lacks, key):
			cells[i] = format.Missing
		case slices.Contains(p.edges, key):
			cells[i] += edgeMark
		}
	}
	return cells
}

// longTable is the most rows that are shown without being asked for.
const longTable = 40

func (s *sweepPage) isChosen(p *point) bool {
	return slices.ContainsFunc(s.chosen, func(chosen *point) bool { return chosen.Setting == p.Setting })
}

func (s *sweepPage) tables() []Block {
	points := distinct(slices.Concat(s.sorted(s.points, s.keys...)...))
	all := s.table(points)
	if len(points) <= longTable {
		return []Block{all}
	}
	all.Folded, all.Title = true, "All "+format.Counted(len(points), "setting")
	ranked := keep(points, func(p *point) bool { return format.Finite(s.score(p)) && !s.isChosen(p) })
	slices.SortStableFunc(ranked, func(a, b *point) int { return cmp.Compare(s.score(a), s.score(b)) })
	if len(s.posed) > 0 {
		ranked = nil
	}
	ranked = append(slices.Clone(s.chosen), ranked...)
	if len(ranked) == 0 {
		return []Block{all}
	}
	top := s.table(ranked[:min(len(ranked), longTable/2)])
	top.Note = "The chosen and the best settings; the page and results.csv have all. " + top.Note
	return []Block{top, all}
}

func (s *sweepPage) table(points []*point) *Table {
	table := &Table{Note: strings.TrimSpace(s.shared +
		" Time is compute and sync, without loading and evaluation. ± is half the range over the repeats.")}
	figures := slices.DeleteFunc(slices.Compact([]*quality{s.training, s.judge, s.test}), func(q *quality) bool { return q == nil })
	table.Header = append(symbols(s.keys), "runs")
	for _, q := range figures {
		table.Header = append(table.Header, q.name, "±")
	}
	if s.proven && s.judge != aboveOptimum {
		table.Header = append(table.Header, aboveOptimum.label)
	}
	proofs := hasNewton(s.points)
	if proofs {
		table.Header = append(table.Header, "proven within", "passes")
		table.Note += " The bound is that of the worst repeat."
	}
	table.Header = append(table.Header, "rounds", "time", "sync")
	_, _, unequal := unequalWork(s.points)
	if unequal {
		table.Header = append(table.Header, "gradients")
	}
	for _, p := range points {
		cells := append(p.cells(s.keys), fmt.Sprintf("%d/%d", len(p.done)+p.diverged, len(p.Runs)))
		if !p.sound() {
			cells = append(cells, p.state())
			table.Add(append(cells, make([]string, len(table.Header)-len(cells))...)...)
			continue
		}
		for _, q := range figures {
			value, half := p.quality(q), format.Missing
			if len(p.done) > 1 {
				half = format.Number((value.high-value.low)/2, 2)
			}
			cells = append(cells, q.format(value.mean), half)
		}
		if s.proven && s.judge != aboveOptimum {
			cells = append(cells, aboveOptimum.format(p.quality(aboveOptimum).mean))
		}
		if proofs {
			cells = append(cells, provenWithin(p.gapBound()),
				format.Count(p.over(func(s *rundir.Summary) float64 { return s.Passes }).mean))
		}
		cells = append(cells, format.Count(p.rounds()), timeOf(p), format.Percent(p.timeParts()[1]/p.seconds(), 0))
		if unequal {
			cells = append(cells, format.Count(p.work()))
		}
		table.Add(cells...)
		if s.isChosen(p) {
			table.Mark()
		}
	}
	if slices.ContainsFunc(points, (*point).emulated) {
		table.Note += " " + emulatedNote
	}
	table.Note += s.edgeNote(points)
	return table
}
