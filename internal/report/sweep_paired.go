package report

import (
	"cmp"
	"slices"
	"strings"

	"localsgd/internal/report/plot"
	"localsgd/internal/run/settings"
)

// pairedKey stands for the keys of [[runs]] together. No flag has such a name.
const pairedKey = "[[runs]]"

// joinPaired makes one key of those that go together, and returns the keys that are then left.
// The workers and the objective stay keys of their own, since they decide what is compared.
func (g *grid) joinPaired(keys, paired []string) []string {
	own := slices.Concat(objectiveKeys, problemKeys, []string{"workers"})
	joined := slices.DeleteFunc(slices.Clone(paired), func(key string) bool {
		return slices.Contains(own, key) || len(partition(g.points, key)) < 2
	})
	if len(joined) > 1 || slices.ContainsFunc(g.points, func(p *point) bool { return p.name != "" }) {
		g.labelPaired(joined)
		keys = append([]string{pairedKey}, slices.DeleteFunc(slices.Clone(keys),
			func(key string) bool { return slices.Contains(joined, key) })...)
	}
	for _, p := range g.points {
		for _, key := range paired {
			p.values[key] = cmp.Or(p.values[key], "default")
		}
	}
	return keys
}

// labelPaired keeps the labels short. A setting that differs only because Newton rounds cannot
// take it is said once, in g.shared, and a method is not said twice.
func (g *grid) labelPaired(keys []string) {
	stepping := keep(g.points, func(p *point) bool { return p.values["method"] != settings.Newton })
	newtons := keep(g.points, func(p *point) bool { return p.values["method"] == settings.Newton })
	shared := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return key == "method" || len(partition(stepping, keys...)) < 2 || len(partition(stepping, key)) > 1 ||
			slices.ContainsFunc(newtons, func(p *point) bool { return p.values[key] != "" })
	})
	label := func(needless func(p *point, key string) bool) {
		for _, p := range g.points {
			text := p.describe(slices.DeleteFunc(slices.Clone(keys),
				func(key string) bool { return p.values[key] == "" || needless(p, key) })...)
			if p.name != "" && text != "" {
				text = p.name + " (" + text + ")"
			}
			p.values[pairedKey] = cmp.Or(text, p.name, "defaults")
		}
	}
	label(func(p *point, key string) bool {
		return slices.Contains(shared, key) || key == "method" && strings.HasPrefix(strings.ToLower(p.name), p.values[key])
	})
	if len(partition(g.points, pairedKey)) < len(partition(g.points, append(slices.Clone(keys), pairedKey)...)) { // some would read alike
		label(func(*point, string) bool { return false })
	} else if len(shared) > 0 {
		g.shared = "All but Newton rounds have " + stepping[0].describe(shared...) + "."
	}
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
