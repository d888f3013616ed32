package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/jobs/sweepdir"
)

// grid is a sweep's results so far.
type grid struct {
	results *sweepdir.Results
	// keys are those that take more than one value, and values lists them in rising order.
	keys   []string
	values map[string][]string
	// points has a setting that lacks one of the keys once for each of its values, so that it stands in every comparison.
	points []*point
	// shared is a sentence with the settings that the labels of [[runs]] leave out, or empty.
	shared string
}

// point is one setting of the grid, with its repeats.
type point struct {
	*sweepdir.Setting
	// values also has the label of [[runs]], and the places at which the point stands along the keys that it lacks.
	values map[string]string
	lacks  []string
	// edges lists the tuned keys, if the point is the best of its curve and a better one may lie beyond the grid.
	edges    []string
	diverged int
	// done holds the completed repeats.
	done []*sweepdir.Run
	// any is a repeat that has ended, one way or the other, or nil.
	any *rundir.Summary
}

func readGrid(dir string) (*grid, error) {
	results, err := sweepdir.Read(dir)
	if err != nil {
		return nil, err
	}
	g := &grid{results: results, values: map[string][]string{}}
	for _, setting := range results.Settings {
		p := &point{Setting: setting, values: map[string]string{}}
		maps.Copy(p.values, setting.Values)
		if slices.Contains(setting.Edge[:], true) {
			p.edges = results.Tuned()
		}
		for _, run := range setting.Runs {
			if run.Completed() {
				p.done, p.any = append(p.done, run), run.Summary
			} else if run.Summary != nil {
				p.diverged, p.any = p.diverged+1, cmp.Or(p.any, run.Summary)
			}
		}
		g.points = append(g.points, p)
	}
	for _, key := range g.joinPaired() {
		for _, part := range partition(keep(g.points, func(p *point) bool { return p.values[key] != "" }), key) {
			g.values[key] = append(g.values[key], part[0].values[key])
		}
		slices.SortStableFunc(g.values[key], func(a, b string) int { return cmp.Compare(magnitude(a), magnitude(b)) })
		if len(g.values[key]) > 1 {
			g.keys = append(g.keys, key)
			g.fillIn(key)
		}
	}
	return g, nil
}

// fillIn places the points that lack a key, as Newton rounds lack a step.
func (g *grid) fillIn(key string) {
	var points []*point
	for _, p := range g.points {
		if p.values[key] != "" {
			points = append(points, p)
			continue
		}
		for _, value := range g.values[key] {
			placed := *p
			placed.values, placed.lacks = maps.Clone(p.values), append(slices.Clone(p.lacks), key)
			placed.values[key] = value
			points = append(points, &placed)
		}
	}
	g.points = points
}

// distinct keeps one point for each setting.
func distinct(points []*point) []*point {
	seen := map[*sweepdir.Setting]bool{}
	return keep(points, func(p *point) bool {
		first := !seen[p.Setting]
		seen[p.Setting] = true
		return first
	})
}

// countRuns counts the runs of which something holds.
func (g *grid) countRuns(holds func(*sweepdir.Run) bool) (n int) {
	for _, run := range g.results.Runs {
		if holds(run) {
			n++
		}
	}
	return n
}

// magnitude puts a grid's values in order: numbers first, then words.
func magnitude(value string) float64 {
	if number, err := strconv.ParseFloat(value, 64); err == nil && format.Finite(number) {
		return number
	}
	if value == "minibatch" {
		return 1
	}
	return math.Inf(1)
}

func (p *point) identity(keys []string) string { return sweepdir.Identity(p.values, keys) }

// partition gathers the points that agree on some keys, in order of first appearance.
func partition(points []*point, keys ...string) (parts [][]*point) {
	places := map[string]int{}
	for _, p := range points {
		id := p.identity(keys)
		if _, known := places[id]; !known {
			places[id], parts = len(parts), append(parts, nil)
		}
		parts[places[id]] = append(parts[places[id]], p)
	}
	return parts
}

// sorted is [partition] in the order of the keys' values.
func (g *grid) sorted(points []*point, keys ...string) [][]*point {
	parts := partition(points, keys...)
	slices.SortStableFunc(parts, func(a, b []*point) int {
		for _, key := range keys {
			if order := slices.Index(g.values[key], a[0].values[key]) - slices.Index(g.values[key], b[0].values[key]); order != 0 {
				return order
			}
		}
		return 0
	})
	return parts
}

// varied keeps those of some keys that the grid varies.
func (g *grid) varied(keys ...string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !slices.Contains(g.keys, key) })
}

// except lists the keys that the grid varies, other than some.
func (g *grid) except(keys ...string) []string {
	return slices.DeleteFunc(slices.Clone(g.keys), func(key string) bool { return slices.Contains(keys, key) })
}

func symbol(key string) string {
	return cmp.Or(map[string]string{"workers": "P", "schedule": "N", pairedKey: "method"}[key], key)
}

// describe writes "P = 4, N = 16", and leaves out the keys that the point lacks.
func (p *point) describe(keys ...string) string {
	return p.place(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(p.lacks, key) })...)
}

// place is [point.describe] for the panel or group that the point stands in.
func (p *point) place(keys ...string) string {
	parts := make([]string, len(keys))
	for i, key := range keys {
		parts[i] = fmt.Sprintf("%s = %s", symbol(key), p.values[key])
		if key == pairedKey {
			parts[i] = p.values[key]
		}
	}
	return strings.Join(parts, ", ")
}

// sound reports whether a setting can be judged. One that diverged for some seeds
// is not, since the mean of the others would flatter it.
func (p *point) sound() bool { return len(p.done) > 0 && p.diverged == 0 }

// state says why a setting is not sound.
func (p *point) state() string {
	switch {
	case p.diverged == 0:
		return "no result"
	case len(p.done) > 0:
		return fmt.Sprintf("%d of %d diverged", p.diverged, p.diverged+len(p.done))
	}
	return "diverged"
}

func (p *point) gaveUp() bool {
	return slices.ContainsFunc(p.done, func(r *sweepdir.Run) bool { return r.Summary.Converged != nil && !*r.Summary.Converged })
}

func (p *point) emulated() bool {
	return slices.ContainsFunc(p.done, func(r *sweepdir.Run) bool { return r.Summary.Oversubscribed })
}

// timed reports whether the setting's time may be ranked.
func (p *point) timed() bool { return !p.Outside && !p.emulated() }

// spread is a figure over repeats. It is NaN if there are none.
type spread struct{ mean, low, high, standardError float64 }

func spreadOf(values []float64) spread {
	if len(values) == 0 {
		return spread{mean: math.NaN(), low: math.NaN(), high: math.NaN()}
	}
	s := spread{low: slices.Min(values), high: slices.Max(values)}
	mean, deviation := stat.MeanStdDev(values, nil)
	s.mean = max(s.low, min(s.high, mean))
	if s.low < s.high { // rounding may put it outside
		s.standardError = stat.StdErr(deviation, float64(len(values)))
	}
	return s
}

func (p *point) overRuns(figure func(*sweepdir.Run) float64) spread {
	var values []float64
	for _, run := range p.done {
		if p.sound() {
			values = append(values, figure(run))
		}
	}
	return spreadOf(values)
}

func (p *point) over(figure func(*rundir.Summary) float64) spread {
	return p.overRuns(func(r *sweepdir.Run) float64 { return figure(r.Summary) })
}

func (p *point) quality(q *quality) spread {
	if q == aboveOptimum {
		return p.overRuns((*sweepdir.Run).Suboptimality)
	}
	return p.over(func(s *rundir.Summary) float64 { return q.of(final(s)) })
}

// trainingTime leaves out loading and evaluation, which are not the setting's doing.
func trainingTime(s *rundir.Summary) float64 { return s.Seconds.Compute + s.Seconds.Sync }

func (p *point) seconds() float64 { return p.over(trainingTime).mean }

func (p *point) rounds() float64 {
	return p.over(func(s *rundir.Summary) float64 { return float64(s.Rounds) }).mean
}

// least is the point with the lowest figure, or nil if none has one.
func least(points []*point, figure func(*point) float64) (best *point) {
	lowest := math.Inf(1)
	for _, p := range points {
		if value := figure(p); value < lowest {
			best, lowest = p, value
		}
	}
	return best
}

func keep(points []*point, wanted func(*point) bool) []*point {
	return slices.DeleteFunc(slices.Clone(points), func(p *point) bool { return !wanted(p) })
}
