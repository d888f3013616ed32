package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

// grid is a sweep's results so far.
type grid struct {
	// keys are those that take more than one value, and values lists them in rising order.
	keys   []string
	values map[string][]string
	points []*point
	// train is what all runs were given.
	train                     []string
	runs, completed, diverged int
	unreadable                []error
	// optima holds those that were looked for, by their directories.
	optima map[string]*optimum
	// shared is a sentence with the settings that the labels of [[runs]] leave out, or empty.
	shared string
}

// point is one setting of the grid, with its repeats.
type point struct {
	values map[string]string
	// name is that of its table in [[runs]].
	name     string
	planned  int
	diverged int
	// done holds the completed repeats, dirs their directories and optima their optima, or nil.
	done   []*rundir.Summary
	optima []*optimum
	dirs   []string
	// any is a repeat that has ended, one way or the other, or nil.
	any *rundir.Summary
}

func readGrid(dir string) (*grid, error) {
	path := filepath.Join(dir, SweepFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	var manifest struct {
		Grid, Paired, Train []string
		Runs                []struct {
			Dir, Name, Optimum string
			Values             map[string]string
		}
	}
	stored := rundir.SweepFormat
	stored.Corrupt, stored.Foreign = "%s is corrupt (%w); restore it, or repeat the sweep", "%s does not list the runs of a localsgd sweep"
	if err := stored.Decode(path, text, &manifest, func() bool { return len(manifest.Runs) > 0 }); err != nil {
		return nil, err
	}
	g, known := &grid{optima: map[string]*optimum{}, values: map[string][]string{}, train: manifest.Train, runs: len(manifest.Runs)},
		map[string]*point{}
	for _, run := range manifest.Runs {
		if !filepath.IsLocal(run.Dir) {
			return nil, fault.Input("%s: the run %q is outside the sweep's directory", path, run.Dir)
		}
		p := &point{values: map[string]string{}, name: run.Name}
		maps.Copy(p.values, run.Values)
		if id := p.identity(manifest.Grid); known[id] != nil {
			p = known[id]
		} else {
			known[id], g.points = p, append(g.points, p)
		}
		g.readRun(p, filepath.Join(dir, run.Dir), g.readOptimum(dir, run.Optimum))
	}
	for _, key := range g.joinPaired(manifest.Grid, manifest.Paired) {
		for _, part := range partition(g.points, key) {
			g.values[key] = append(g.values[key], part[0].values[key])
		}
		slices.SortStableFunc(g.values[key], func(a, b string) int { return cmp.Compare(magnitude(a), magnitude(b)) })
		if len(g.values[key]) > 1 {
			g.keys = append(g.keys, key)
		}
	}
	return g, nil
}

func (g *grid) readRun(p *point, dir string, o *optimum) {
	p.planned++
	switch s, err := rundir.ReadSummary(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		g.unreadable = append(g.unreadable, err)
	case s.Status == solver.Diverged:
		p.diverged, p.any, g.diverged = p.diverged+1, cmp.Or(p.any, s), g.diverged+1
	case s.Status == solver.Completed && s.Objective != nil:
		if !o.suits(s) {
			o = nil
		}
		p.optima = append(p.optima, o)
		p.done, p.dirs, p.any, g.completed = append(p.done, s), append(p.dirs, dir), s, g.completed+1
	}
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

func (p *point) identity(keys []string) string {
	var id strings.Builder
	for _, key := range keys {
		id.WriteString(strconv.Quote(p.values[key]))
	}
	return id.String()
}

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
			if order := cmp.Compare(magnitude(a[0].values[key]), magnitude(b[0].values[key])); order != 0 {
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
	return cmp.Or(map[string]string{"workers": "P", "schedule": "N", pairedKey: "run"}[key], key)
}

// describe writes "P = 4, N = 16".
func (p *point) describe(keys ...string) string {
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
	return slices.ContainsFunc(p.done, func(s *rundir.Summary) bool { return s.Converged != nil && !*s.Converged })
}

func (p *point) emulated() bool {
	return slices.ContainsFunc(p.done, func(s *rundir.Summary) bool { return s.Oversubscribed })
}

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

func (p *point) over(figure func(*rundir.Summary) float64) spread {
	var values []float64
	for _, s := range p.done {
		if p.sound() {
			values = append(values, figure(s))
		}
	}
	return spreadOf(values)
}

func (p *point) quality(q *quality) spread {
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
