package jobs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"localsgd/internal/report"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
	"localsgd/jobs/sweepdir"
)

// manifest is sweep.json.
type manifest struct {
	sweepdir.Manifest
	// BegunAs is the earlier format in which the sweep was begun, if any, whose defaults its runs keep.
	BegunAs int `json:"begun_as,omitempty"`
	// Settings, Data and Files are what all the results in the directory have in common.
	Settings map[string]string     `json:"settings"`
	Data     []string              `json:"data"`
	Files    map[string]fileDigest `json:"files"`
	// User owns the SLURM jobs, of which Collector is the last.
	User      string `json:"user,omitempty"`
	Collector string `json:"collector,omitempty"`
	// Cluster holds them, if sbatch was sent to one by name.
	Cluster string `json:"cluster,omitempty"`
	// Spec is the text of a specification with tune, from which the collector extends the grid.
	Spec string `json:"spec,omitempty"`
}

type entry = sweepdir.Entry

func (m *manifest) save(dir string) error {
	m.Format = sweepdir.Format.Latest
	return store.WriteFile(filepath.Join(dir, sweepdir.ManifestFile), func(w io.Writer) error { return store.WriteJSON(w, m) })
}

// readManifest returns an error that is [fs.ErrNotExist] if dir is not a sweep's.
func readManifest(dir string) (*manifest, error) {
	var m manifest
	if err := m.Decode(dir, &m); err != nil {
		return nil, err
	}
	if m.Format < 3 {
		m.BegunAs = m.Format
	}
	return &m, nil
}

// reconcile sets the plan beside what the directory already holds. Points and
// repeats may come and go; nothing else may change once there are results.
func (n *session) reconcile() error {
	old, err := readManifest(n.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{runsDir, optimaDir, scriptsDir, resultsFile, tracesFile, report.PageFile, rundir.SummaryFile} {
			if exists(n.Dir, name) {
				return fault.Input("%s holds %s but is not a sweep's directory; choose another --out", n.Dir, name)
			}
		}
		return n.manifest.sumFiles(nil)
	}
	if err != nil {
		return err
	}
	n.queue, err = readQueue(n.Dir, old)
	if err != nil {
		return err
	}
	if err := n.manifest.sumFiles(old.Files); err != nil {
		return err
	}
	n.begun = holdsResults(n.Dir) || old.waits(n.queue)
	if !n.begun { // so the data may have changed since any optimum was found
		return os.RemoveAll(filepath.Join(n.Dir, optimaDir))
	}
	if changes := n.manifest.changesFrom(old); len(changes) > 0 {
		return fault.Input("%s was begun with another specification: %s. Only the grid's values, repeats, tune, target, [[outside]] "+
			"and [slurm] may change; undo the rest, or choose another --out",
			n.Dir, strings.Join(changes, "; "))
	}
	n.inherit(old)
	return nil
}

func (n *session) inherit(old *manifest) {
	m := n.manifest
	m.User, m.Collector, m.Cluster, m.BegunAs = old.User, old.Collector, old.Cluster, old.BegunAs
	// A sweep is finished under the defaults that it began with, or it would mix two methods.
	m.Train = slices.Concat(settings.SweepFlags(m.BegunAs), m.Train)
	// A file that leaves the grid may return to it.
	for name, s := range old.Files {
		if _, used := m.Files[name]; !used {
			m.Files[name] = s
		}
	}
	for _, e := range slices.Concat(old.Runs, old.Optima) {
		n.jobs[e.Dir] = e.Job
	}
	added, specified := 0, map[string]bool{}
	for _, e := range m.Runs {
		var known bool
		if e.Job, known = n.jobs[e.Dir]; !known {
			added++
		}
		specified[e.Dir] = true
	}
	if added > 0 {
		n.note("the specification has gained %s", count(added, "run"))
	}
	if dropped := len(slices.DeleteFunc(old.Runs, func(e *entry) bool { return e.Extension > 0 || specified[e.Dir] })); dropped > 0 {
		n.note("the specification has lost %s, which will be left out of %s and the report; nothing is deleted",
			count(dropped, "run"), resultsFile)
	}
}

// waits reports whether the queue holds any of the runs.
func (m *manifest) waits(q queue) bool {
	return slices.ContainsFunc(m.Runs, func(e *entry) bool { return q.holds(e.Job) })
}

func (m *manifest) changesFrom(old *manifest) []string {
	var changes []string
	differ := func(what, was, is string) {
		if was != is {
			changes = append(changes, fmt.Sprintf("%s was %s and is now %s", what, was, is))
		}
	}
	list := func(words []string) string { return "[" + quoteAll(words) + "]" }
	setting := func(given map[string]string, flag string) string {
		if value, set := given[flag]; set {
			return quote(value)
		}
		return "not set"
	}
	differ("the set of grid keys", list(slices.Sorted(slices.Values(old.Grid))), list(slices.Sorted(slices.Values(m.Grid))))
	differ("the set of keys in [[runs]]", list(slices.Sorted(slices.Values(old.Paired))), list(slices.Sorted(slices.Values(m.Paired))))
	differ("the list of files", list(old.Data), list(m.Data))
	flags := slices.AppendSeq(slices.Collect(maps.Keys(old.Settings)), maps.Keys(m.Settings))
	slices.Sort(flags)
	for _, flag := range slices.Compact(flags) {
		differ("--"+flag, setting(old.Settings, flag), setting(m.Settings, flag))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		if was, known := old.Files[name]; known && !was.sameContents(m.Files[name]) {
			changes = append(changes, "the contents of "+quote(name)+" have changed")
		}
	}
	return changes
}

// holdsResults looks at runs that have left the grid too, since they may return.
func holdsResults(dir string) bool {
	runs, _ := os.ReadDir(filepath.Join(dir, runsDir)) // a new sweep has none
	return slices.ContainsFunc(runs, func(run fs.DirEntry) bool {
		return exists(dir, runsDir, run.Name(), rundir.SummaryFile) || exists(dir, runsDir, run.Name(), rundir.CheckpointFile)
	})
}

func exists(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
