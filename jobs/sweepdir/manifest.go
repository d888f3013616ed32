// Package sweepdir reads a sweep's directory: the list of its runs, their results, and what follows
// from those, such as F - F*, the cost of reaching a target and the best step of each curve.
//
// Package jobs extends grids and writes its tables from these figures, and the report draws
// the same ones, so that the three cannot disagree.
package sweepdir

import (
	"os"
	"path/filepath"
	"slices"

	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// ManifestFile is the name of a sweep's list of runs.
const ManifestFile = "sweep.json"

// Format is that of sweep.json. Under 1, a run that names no method takes Local SGD. From 2 on, a run
// may lack some of the grid's keys. Under 3, runs have the defaults of release 0.3.0.
var Format = store.JSONFormat{
	Latest: 3, Subject: "the sweep has",
	Corrupt: "%s is corrupt (%w); restore it, or sweep into another directory", Foreign: "%s is not the manifest of a localsgd sweep",
}

// Manifest is the part of sweep.json that says what the results mean.
type Manifest struct {
	Format int `json:"format"`
	// Base is the directory in which the runs start, and Train the arguments that they share.
	Base  string   `json:"base"`
	Train []string `json:"train"`
	Grid  []string `json:"grid"`
	// Paired lists those of the grid's keys that come from [[runs]], and Tune those of which a curve takes its best value.
	Paired []string `json:"paired,omitempty"`
	Tune   []string `json:"tune,omitempty"`
	// Target is a value of F - F* to reach, or 0.
	Target float64  `json:"target,omitempty"`
	Runs   []*Entry `json:"runs"`
	// Optima are the Newton runs that the others are measured from.
	Optima  []*Entry  `json:"optima,omitempty"`
	Outside []Outside `json:"outside,omitempty"`
}

// Entry is one run.
type Entry struct {
	// Dir is relative to the sweep's directory.
	Dir    string            `json:"dir"`
	Values map[string]string `json:"values,omitzero"`
	Seed   int64             `json:"seed"`
	// Name is that of its table in [[runs]], and Optimum the directory of its objective's optimum.
	Name    string `json:"name,omitempty"`
	Optimum string `json:"optimum,omitempty"`
	// Extension counts the times that tune had extended the run's curve when it added the run. It is 0 within the grid.
	Extension int `json:"extension,omitempty"`
	// Args are all the arguments of an optimum's run. Other runs have none of their own.
	Args []string `json:"args,omitempty"`
	// Job is the array task that was last given the run, as in 1234_5.
	Job string `json:"job,omitempty"`
	// Workers is known only while a sweep is planned.
	Workers int `json:"-"`
}

// Decode reads sweep.json into a value that holds m. The error is [fs.ErrNotExist] if dir is not a sweep's.
func (m *Manifest) Decode(dir string, holder any) error {
	path := filepath.Join(dir, ManifestFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return fault.Input("%w; name the directory that was given to sweep as --out", err)
	}
	return Format.Decode(path, text, holder, func() bool {
		astray := func(e *Entry) bool { return e == nil || !filepath.IsLocal(e.Dir) }
		return len(m.Runs) > 0 && !slices.ContainsFunc(slices.Concat(m.Runs, m.Optima), astray)
	})
}

// The grid's keys that pose a problem, and are never tuned.
var (
	// ObjectiveKeys change what is minimised, but leave the test figure comparable.
	ObjectiveKeys = []string{
		"l2", "loss", "scale", "class-weight", "huber-delta", "tweedie-power", "weight", "ignore", "l1", "anchor",
		"offset", "exposure", "categorical", "numeric", "text", "log", "cross", "hash", "min-count", "missing", "mark-missing", "case",
		"no-mark-missing", "monotone", "bounds", "smooth", "no-intercept",
	}
	// ProblemKeys change the question, so that no figure is comparable.
	ProblemKeys = []string{"label", "quantile", "test", "holdout", "group", "time", "synthetic", "dim", "spectrum", "noise", "optimum"}
	// ConditionKeys leave the objective as it is, but make it easier or harder to minimise. A method does not choose them.
	ConditionKeys = []string{"partition", "start", "init", "link", "stragglers"}
)
