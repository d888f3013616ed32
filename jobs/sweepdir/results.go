package sweepdir

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

// Results is a sweep's runs so far.
type Results struct {
	*Manifest
	// Runs are in the order of the manifest, and those from outside follow. Settings groups them.
	Runs     []*Run
	Settings []*Setting
	// Curves gathers the settings that differ only in the keys that are tuned.
	Curves [][]*Setting
	// Unusable says why traces from outside were left out.
	Unusable []error

	optima map[string]*Optimum
}

// Setting is one point of the grid, with its repeats. It lacks a value for a key that its method does not have.
type Setting struct {
	Values  map[string]string
	Name    string
	Outside bool
	Runs    []*Run
	// Best says for which goals it is the best of its curve, and Edge for which a better one may lie beyond the grid.
	Best, Edge [goals]bool
}

// Run is an entry with its result.
type Run struct {
	*Entry
	Setting *Setting
	// Summary is nil until the run has completed or diverged, or if Err says why it cannot be read.
	Summary *rundir.Summary
	Err     error
	// Optimum is nil unless that of the run's objective is proven.
	Optimum *Optimum
	// Reached is a completed run's first evaluation at or below the target, or nil.
	Reached *Point

	// read gives the trace, less its suboptimality.
	read func() ([]Point, error)
}

// Read reads the results of the sweep in dir.
func Read(dir string) (*Results, error) {
	m := &Manifest{}
	if err := m.Decode(dir, m); err != nil {
		return nil, err
	}
	return m.Results(dir), nil
}

// Results reads those of the manifest's runs that have ended.
func (m *Manifest) Results(dir string) *Results {
	r := &Results{Manifest: m, optima: map[string]*Optimum{}}
	for _, e := range m.Runs {
		run := &Run{Entry: e}
		run.read = func() ([]Point, error) { return run.readTrace(filepath.Join(dir, e.Dir)) }
		run.Summary, run.Err = e.Result(dir)
		if o := r.readOptimum(dir, e.Optimum); !run.Completed() || o.suits(*run.Summary.Objective) {
			run.Optimum = o
		}
		r.Runs = append(r.Runs, run)
	}
	r.group(r.Runs, false)
	for _, o := range m.Outside {
		runs, err := r.readOutside(dir, o)
		if err != nil {
			r.Unusable = append(r.Unusable, err)
		}
		r.Runs = append(r.Runs, runs...)
		r.group(runs, true)
	}
	for _, run := range r.Runs {
		if m.Target > 0 && run.Completed() {
			run.reach(m.Target)
		}
	}
	r.tune()
	return r
}

// Result returns a run's summary if that is final.
func (e *Entry) Result(dir string) (*rundir.Summary, error) {
	summary, err := rundir.ReadSummary(filepath.Join(dir, e.Dir))
	if errors.Is(err, fs.ErrNotExist) || err == nil && summary.Status == solver.Interrupted {
		return nil, nil
	}
	return summary, err
}

func (r *Results) group(runs []*Run, outside bool) {
	known := map[string]*Setting{}
	for _, run := range runs {
		id := Identity(run.Values, r.Grid)
		if known[id] == nil {
			known[id] = &Setting{Values: run.Values, Name: run.Name, Outside: outside}
			r.Settings = append(r.Settings, known[id])
		}
		run.Setting = known[id]
		run.Setting.Runs = append(run.Setting.Runs, run)
	}
}

// Identity is the same for settings that agree on some keys.
func Identity(values map[string]string, keys []string) string {
	var id strings.Builder
	for _, key := range keys {
		id.WriteString(strconv.Quote(values[key]))
	}
	return id.String()
}

// Completed reports whether the run ended with a model.
func (r *Run) Completed() bool {
	return r.Summary != nil && r.Summary.Status == solver.Completed && r.Summary.Objective != nil
}

// Suboptimality is F - F* at the end, or NaN if that is not known.
func (r *Run) Suboptimality() float64 {
	if !r.Completed() {
		return math.NaN()
	}
	return r.above(solver.Evaluation{Objective: *r.Summary.Objective, ExcessRisk: r.Summary.ExcessRisk})
}

// Mean is that of a figure over the completed repeats. It is NaN if there are none, or if one
// diverged, since the mean of the others would flatter the setting.
func (s *Setting) Mean(figure func(*Run) float64) float64 {
	var sum, count float64
	for _, run := range s.Runs {
		if run.Completed() {
			sum, count = sum+figure(run), count+1
		} else if run.Summary != nil {
			return math.NaN()
		}
	}
	return sum / count
}
