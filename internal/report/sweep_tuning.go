package report

import (
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/jobs/sweepdir"
)

// edgeMark follows a value that is the best of its curve, and the largest or least that was tried.
const edgeMark = "†"

// tunedFor is the page of a grid in which each curve has only its best point, and the tuned keys are no keys.
func (s *sweepPage) tunedFor(goal sweepdir.Goal) *sweepPage {
	page, g, tuned := *s, *s.grid, s.varied(s.results.Tuned()...)
	g.keys, g.points = s.except(tuned...), nil
	for _, curve := range partition(keep(s.points, func(p *point) bool { return p.Best[goal] }), g.keys...) {
		g.points = append(g.points, curve[0]) // there are more if it lacks the keys
	}
	if page.grid, page.goal = &g, goal; len(tuned) > 0 {
		page.tunedNote = fmt.Sprintf("Each point is at its best %s.", strings.Join(symbols(tuned), " and "))
	}
	return &page
}

// markEdges rings the points of a tuned page's chart that might be better beyond the grid.
func (s *sweepPage) markEdges(chart *plot.Chart, points []*point, across string, figure func(*point) float64) {
	_, at := s.place(across, points)
	rings := plot.Series{Label: "best at the grid's edge", Style: plot.Rings, Colour: plot.Neutral}
	for _, p := range points {
		if s.tunedNote != "" && p.Edge[s.goal] && chart.Y.Shows(figure(p)) {
			rings.Add(at[p.values[across]], figure(p))
		}
	}
	if rings.X != nil {
		chart.Series = append(chart.Series, rings)
	}
}

func atEdge(p *point) bool { return p.edges != nil }

func (s *sweepPage) edgeCaution() []Block {
	edges, tuned := 0, strings.Join(symbols(s.results.Tuned()), " or ")
	for _, curve := range s.results.Curves {
		if slices.ContainsFunc(curve, func(setting *sweepdir.Setting) bool { return slices.Contains(setting.Edge[:], true) }) {
			edges++
		}
	}
	if edges == 0 {
		return nil
	}
	advice := "Add values beyond it to the grid."
	if s.results.Tune == nil {
		advice = `With tune = ["step"], the sweep extends the grid by itself.`
	}
	return []Block{Caution(fmt.Sprintf("On %s of %s, marked %s, the best %s is at the edge of those tried, so a better one may lie beyond. %s",
		format.Count(edges), format.Counted(len(s.results.Curves), "curve"), edgeMark, tuned, advice))}
}

// edgeNote explains the mark under a table that has it.
func (s *sweepPage) edgeNote(listed []*point) string {
	if !slices.ContainsFunc(listed, atEdge) || len(s.varied(s.results.Tuned()...)) == 0 {
		return ""
	}
	return " " + edgeMark + " marks a best value at the edge of those tried."
}

// tuning draws the error against each tuned key, which shows how sharp the best value is.
func (s *sweepPage) tuning() (blocks []Block) {
	const most = 6
	for _, across := range s.varied(s.results.Tuned()...) {
		keys := slices.DeleteFunc(append(s.varied(pairedKey), s.plotKeys()...), func(key string) bool { return key == across })
		lines := keys[:min(1, len(keys))]
		rest, scale := s.except(append([]string{across}, lines...)...), s.scale()
		panels := s.sorted(keep(s.points, func(p *point) bool { return !slices.Contains(p.lacks, across) }), rest...)
		if len(panels) > most {
			blocks = append(blocks, Paragraph(fmt.Sprintf("These are %d of %s panels; results.csv has all.", most, format.Count(len(panels)))))
		}
		for _, panel := range evenly(panels, most) {
			chart := s.errorChart(panel, across, lines, scale)
			chart.Title, chart.Y = strings.TrimSuffix("Error against "+symbol(across)+": "+panel[0].place(rest...), ": "), scale.Axis
			blocks = append(blocks, chart)
		}
	}
	return blocks
}
