package jobs

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/run"
	"localsgd/internal/run/settings"
	"localsgd/internal/sys/fault"
)

// routeFlags, like the settings of Local SGD, change how a run nears its optimum or what
// it tells on the way, but not the optimum.
var routeFlags = []string{"seed", "method", "tol", "workers", "partition", "eval-every", "test", "std-errors", "link", "stragglers",
	"start"}

// planOptima lists a Newton run for each objective, from which the report measures the others.
// An objective gets none if there is nothing to prove it with, or if its one setting proves itself.
func (n *session) planOptima() error {
	m := n.manifest
	users := map[string][]*entry{}
	for _, e := range m.Runs {
		args := objectiveArgs(slices.Concat(m.Train, gridArgs(m.Grid, e.Values)))
		if mentions(args, "holdout") { // whose rows the seed chooses
			args = append(args, fmt.Sprintf("--seed=%d", e.Seed))
		}
		dir := optimumDir(args)
		if users[dir] == nil {
			m.Optima = append(m.Optima, &entry{Dir: dir, Args: append(args, "--method=newton", fmt.Sprint("--tol=", run.OptimumTol))})
		}
		users[dir] = append(users[dir], e)
	}
	if m.Target > 0 && !mentions(m.Train, "synthetic") && !slices.Contains(m.Grid, "synthetic") &&
		slices.ContainsFunc(m.Optima, func(o *entry) bool { return !provable(o) }) {
		return fault.Input("%s has a target, but F* can be proven only under a fixed penalty; give --l2 or --l1 a number above 0", n.spec.path)
	}
	needed := m.Target > 0 || m.Outside != nil
	m.Optima = slices.DeleteFunc(m.Optima, func(o *entry) bool { return !provable(o) || !needed && n.proveThemselves(users[o.Dir]) })
	for _, o := range m.Optima {
		o.Job = n.jobs[o.Dir]
		for _, e := range users[o.Dir] {
			e.Optimum, o.Workers = o.Dir, max(o.Workers, e.Workers)
		}
	}
	return nil
}

// optimumDir names an optimum after its arguments, less the one that sweeps of format 2 were begun without.
func optimumDir(args []string) string {
	sorted := slices.DeleteFunc(slices.Sorted(slices.Values(args)), func(arg string) bool { return arg == "--data-rules=2" })
	return path.Join(optimaDir, fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(sorted, "\x00")))))
}

// objectiveArgs keeps those of train's arguments that say what is minimised.
func objectiveArgs(words []string) (kept []string) {
	args, _ := splitArgs(words) // every point has been checked
	ofRoute := slices.Concat(routeFlags, harmlessFlags, settings.Names(settings.OfSGD))
	for _, a := range args {
		// The column that names the clients is no feature.
		if !slices.Contains(ofRoute, a.name) || a.name == "partition" && strings.HasPrefix(a.value, "column:") {
			kept = append(kept, a.word)
		}
	}
	return kept
}

// provable is false for a synthetic problem, whose optimum is known, for penalties that
// are yet to be chosen, and without a penalty, on which the proof rests.
func provable(o *entry) bool {
	_, flags, err := plan(o.Args)
	if err != nil || flags["synthetic"] != "" {
		return false
	}
	penalised := flags["l2"] == "" // by default
	for _, name := range []string{"l1", "l2", "anchor"} {
		penalty, err := strconv.ParseFloat(flags[name], 64)
		perRow := flags[name] == settings.PerRow
		if err != nil && flags[name] != "" && !perRow {
			return false
		}
		penalised = penalised || penalty > 0 || perRow
	}
	return penalised
}

// proveThemselves reports whether some runs are the repeats of one setting of Newton rounds.
func (n *session) proveThemselves(runs []*entry) bool {
	own := gridArgs(n.manifest.Grid, runs[0].Values)
	if slices.ContainsFunc(runs, func(e *entry) bool { return !slices.Equal(gridArgs(n.manifest.Grid, e.Values), own) }) {
		return false
	}
	job, _, err := plan(slices.Concat(n.manifest.Train, own))
	return err == nil && job.Config.Method == settings.Newton
}

// optimumArgs is the command of an optimum's run, but for --out.
func (n *session) optimumArgs(o *entry) []string {
	return slices.Concat([]string{n.Program, "train"}, o.Args, everyRun)
}
