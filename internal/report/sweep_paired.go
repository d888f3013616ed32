package report

import (
	"cmp"
	"slices"
	"strings"

	"localsgd/internal/report/plot"
	"localsgd/internal/run/settings"
	"localsgd/jobs/sweepdir"
)

// pairedKey stands for the keys of [[runs]] together. No flag has such a name.
const pairedKey = "[[runs]]"

// joinPaired makes one key of the method and those that go together, and returns the keys that are then left.
// The workers, the problem and what is tuned stay keys of their own, since they decide what is compared.
func (g *grid) joinPaired() []string {
	keys, ours := g.results.Grid, keep(g.points, func(p *point) bool { return !p.Outside })
	own := slices.Concat(sweepdir.ObjectiveKeys, sweepdir.ProblemKeys, sweepdir.ConditionKeys, g.results.Tuned(), []string{"workers"})
	joined := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return key != "method" && !slices.Contains(g.results.Paired, key) || slices.Contains(own, key) || len(partition(ours, key)) < 2
	})
	if len(joined) > 1 || slices.Contains(joined, "method") || slices.ContainsFunc(g.points, func(p *point) bool { return p.Name != "" }) {
		g.labelPaired(joined)
		keys = append([]string{pairedKey}, slices.DeleteFunc(slices.Clone(keys),
			func(key string) bool { return slices.Contains(joined, key) })...)
	}
	for _, p := range ours {
		for _, key := range g.results.Paired {
			if !slices.Contains(g.results.Tuned(), key) {
				p.values[key] = cmp.Or(p.values[key], "default")
			}
		}
	}
	return keys
}

// labelPaired keeps the labels short. A setting that differs only because Newton rounds cannot
// take it is said once, in g.shared, and a method is not said twice.
func (g *grid) labelPaired(keys []string) {
	stepping := keep(g.points, func(p *point) bool { return p.values["method"] != settings.Newton && !p.Outside })
	newtons := keep(g.points, func(p *point) bool { return p.values["method"] == settings.Newton })
	shared := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return key == "method" || len(partition(stepping, keys...)) < 2 || len(partition(stepping, key)) > 1 ||
			slices.ContainsFunc(newtons, func(p *point) bool { return p.values[key] != "" })
	})
	label := func(needless func(p *point, key string) bool) {
		for _, p := range g.points {
			text := p.describe(slices.DeleteFunc(slices.Clone(keys),
				func(key string) bool { return p.values[key] == "" || needless(p, key) })...)
			switch {
			case p.Name != "" && text != "":
				text = p.Name + " (" + text + ")"
			case len(keys) == 1:
				text = strings.TrimPrefix(text, "method = ")
			case len(keys) == 0 && p.Name == "": // beside traces from outside
				text = "localsgd"
			}
			p.values[pairedKey] = cmp.Or(text, p.Name, "defaults")
		}
	}
	label(func(p *point, key string) bool {
		return slices.Contains(shared, key) || key == "method" && strings.Contains(lettersOf(p.Name), lettersOf(p.values[key]))
	})
	if len(partition(g.points, pairedKey)) < len(partition(g.points, append(slices.Clone(keys), pairedKey)...)) { // some would read alike
		label(func(*point, string) bool { return false })
	} else if len(shared) > 0 {
		g.shared = "All but Newton rounds have " + stepping[0].describe(shared...) + "."
		if len(stepping)+len(newtons) < len(g.points) {
			g.shared = "Of localsgd's runs, a" + g.shared[1:]
		}
	}
}

// lettersOf makes Mini-batch and minibatch one word.
func lettersOf(name string) string {
	return strings.ToLower(strings.NewReplacer("-", "", " ", "").Replace(name))
}

// noteShared puts what the labels leave out under each chart, which may be used without the page.
func (g *grid) noteShared(page *Page) {
	for _, section := range page.Sections {
		for _, block := range section.Blocks {
			if chart, is := block.(*plot.Chart); is && chart.Y.Label != gapAxis.Label { // which has only Newton rounds
				chart.Note = strings.TrimSpace(g.shared + " " + chart.Note)
			}
		}
	}
}
