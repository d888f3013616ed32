package jobs

import (
	"maps"
	"slices"
	"strings"

	"localsgd/jobs/sweepdir"
)

// mostExtensions is how many times a grid is extended, each time by one value at each edge where a curve is best.
const mostExtensions = 10

// budgetKeys say how much a run may spend, so that more is always better.
var budgetKeys = []string{"workers", "steps", "epochs", "tol"}

// checkTune follows [expansion.checkKeys].
func (x expansion) checkTune() error {
	tune := x.spec.tune
	for _, name := range tune.values {
		key := strings.TrimLeft(strings.ToLower(strings.ReplaceAll(name, "_", "-")), "-")
		switch {
		case slices.Contains(slices.Concat(sweepdir.ObjectiveKeys, sweepdir.ProblemKeys, sweepdir.ConditionKeys, budgetKeys), key):
			return tune.errorf("has %s, which poses the problem or sets its budget; tune only what a method may choose, such as step", key)
		case key == "method" || key == "seed":
			return tune.errorf("has %s, whose values are to be compared; tune only what a method may choose, such as step", key)
		case !slices.Contains(x.Grid, key):
			return tune.errorf("has %s, which is in neither [grid] nor [[runs]]; give it values to start from there%s",
				quote(key), suggestion(key, x.Grid))
		case !slices.Contains(x.Tune, key):
			x.Tune, x.Spec = append(x.Tune, key), x.spec.text
		}
	}
	return nil
}

// extend adds runs beyond each edge of the grid at which a finished curve is best. It starts
// from the specification and retraces earlier extensions, so a sweep that is stopped, or that moves between this
// machine and SLURM, comes to the same grid.
func (n *session) extend() {
	m := n.manifest
	for m.Tune != nil {
		known := len(m.Runs)
		for _, curve := range m.Results(n.Dir).Curves {
			if !curve[0].Outside && n.finished(curve) {
				n.extendCurve(curve)
			}
		}
		if len(m.Runs) == known {
			return
		}
		fresh := slices.DeleteFunc(n.lacking(m.Runs[known:]), n.isOld)
		if len(fresh) > 0 {
			n.note("tune adds %s, since the best %s lies at the edge of the grid", count(len(fresh), "run"), strings.Join(m.Tune, " or "))
		}
	}
}

// isOld is false for a run that tune has just added.
func (n *session) isOld(e *entry) bool {
	_, listed := n.jobs[e.Dir]
	return listed || e.Extension == 0
}

// finished reports whether all that decides a curve's best value is in.
func (n *session) finished(curve []*sweepdir.Setting) bool {
	return !slices.ContainsFunc(curve, func(s *sweepdir.Setting) bool {
		return slices.ContainsFunc(s.Runs, func(r *sweepdir.Run) bool {
			return r.Summary == nil || n.manifest.Target > 0 && r.Entry.Optimum != "" && r.Optimum == nil
		})
	})
}

// extendCurve crosses each new value of a key with the curve's values of the other keys that are tuned.
func (n *session) extendCurve(curve []*sweepdir.Setting) {
	m, generation := n.manifest, 0
	for _, s := range curve {
		generation = max(generation, s.Runs[0].Extension)
	}
	added := map[string]bool{}
	for _, key := range m.Tune {
		for _, value := range sweepdir.Beyond(curve, key) {
			for _, s := range curve {
				values := maps.Clone(s.Values)
				values[key] = value
				id := sweepdir.Identity(values, m.Grid)
				if added[id] || generation == mostExtensions || len(m.Runs)+len(s.Runs) > maxRuns {
					continue
				}
				if _, _, err := plan(slices.Concat(m.Train, gridArgs(m.Grid, values))); err != nil {
					continue // the report marks the edge
				}
				added[id] = true
				for _, r := range s.Runs {
					e := *r.Entry
					e.Dir, e.Values, e.Extension = runDir(values, e.Seed), values, generation+1
					e.Job = n.jobs[e.Dir]
					m.Runs = append(m.Runs, &e)
				}
			}
		}
	}
}

// Extend queues the runs that tune adds to the sweep in Dir, by the specification that was last given.
// It queues nothing while an earlier run lacks a result, so that a sweep that was cancelled stays so.
func (s Sweep) Extend() error {
	old, err := readManifest(s.Dir)
	if err != nil || old.Spec == "" {
		return err
	}
	s.Spec = "the specification"
	spec, err := parseSpec(s.Spec, []byte(old.Spec))
	if err != nil {
		return err
	}
	spec.base = old.Base
	n, err := s.openWith(spec)
	if err != nil {
		return err
	}
	defer n.close()
	if len(n.missing) == 0 || slices.ContainsFunc(n.missing, n.isOld) {
		return nil
	}
	return n.submitMissing()
}
