// Package rundir reads and writes a run directory: model.npz, trace.csv,
// checkpoint/ and, last of all, summary.json.
package rundir

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"localsgd/internal/scoring/inference"
	"localsgd/internal/scoring/metrics"
	"localsgd/internal/solver"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/sys/store"
)

// The names in a run directory.
const (
	ModelFile           = "model.npz"
	SummaryFile         = "summary.json"
	CrossValidationFile = "cv.csv"
	TraceFile           = "trace.csv"
	CheckpointFile      = "checkpoint/state.zip"
)

// format is that of a whole run directory.
var format = store.JSONFormat{
	Latest: 1, Subject: "the run has",
	Corrupt: "%s: the summary is corrupt (%w); train again with --force", Foreign: "%s: this is not the summary of a localsgd run",
}

// Summary is summary.json.
type Summary struct {
	Format int           `json:"format"`
	Status solver.Status `json:"status"`
	Method string        `json:"method"`
	// Converged is true only if the tolerance is proven or, with no penalty, met by Newton's
	// decrement. It is false for a run that gave up, and otherwise absent.
	Converged *bool `json:"converged,omitempty"`
	// GapBound is a proven upper bound on the objective over the optimum, less 1, or null.
	GapBound *float64 `json:"gap_bound"`

	Workers int   `json:"workers"`
	Ranks   int   `json:"ranks"`
	Rounds  int64 `json:"rounds"`
	// Steps are each worker's, and Gradients those of all.
	Steps     int64   `json:"steps"`
	Gradients int64   `json:"gradients"`
	StepSize  float64 `json:"step_size"`
	// Passes counts the training rows that all workers read after loading, over the number of rows.
	Passes float64 `json:"passes,omitempty"`
	// BytesSent is what rank 0 handed to MPI in training. Like the next, older summaries lack it.
	BytesSent *int64 `json:"bytes_sent,omitempty"`
	// WorkerBytes is what the mean worker sent in its rounds, as if each had a host of its own.
	WorkerBytes *int64 `json:"worker_bytes,omitempty"`
	// ModelledSeconds is the rounds' time on the cluster that --link and --stragglers describe. It is not measured.
	ModelledSeconds *float64 `json:"modelled_seconds,omitempty"`
	// NonzeroWeights leaves out the intercepts. Only a completed run has it.
	NonzeroWeights *int `json:"nonzero_weights,omitempty"`

	// Objective is null unless the run was completed.
	Objective  *float64       `json:"objective"`
	ExcessRisk *float64       `json:"excess_risk,omitempty"`
	Test       *solver.Scores `json:"test,omitempty"`

	LargestWeights []metrics.Effect   `json:"largest_weights,omitempty"`
	StdErrors      *inference.Summary `json:"std_errors,omitempty"`
	// Files names those of the directory that not every run has.
	Files []string `json:"files,omitempty"`

	// CrossValidation is set if the penalties were chosen, which Settings then hold.
	CrossValidation *crossval.Result `json:"cross_validation,omitempty"`

	Kernel string `json:"kernel"`
	// Seconds are means over the ranks.
	Seconds Seconds[float64] `json:"seconds"`
	Spread  Seconds[Spread]  `json:"seconds_spread"`
	// Oversubscribed says that workers shared cores, so the times are not a cluster's.
	Oversubscribed bool `json:"oversubscribed"`
	// Emulated says that workers shared ranks. Both marks stay when a run is resumed.
	Emulated bool `json:"emulated,omitempty"`

	Data *Data `json:"data,omitempty"`
	// Settings are as resolved, and Requested as given.
	Settings   Settings        `json:"settings"`
	Requested  solver.Identity `json:"requested"`
	Notes      []string        `json:"notes,omitempty"`
	Cautions   []string        `json:"cautions,omitempty"`
	Warnings   []string        `json:"warnings,omitempty"`
	Provenance Provenance      `json:"provenance"`
}

// Seconds says where the time went.
type Seconds[T any] struct {
	Load       T `json:"load"`
	Compute    T `json:"compute"`
	Sync       T `json:"sync"`
	Evaluate   T `json:"evaluate"`
	Checkpoint T `json:"checkpoint"`
	Total      T `json:"total"`
}

// Spread is a figure over the ranks.
type Spread struct {
	Min  float64 `json:"min"`
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

// Data describes the training data.
type Data struct {
	Paths    []string `json:"paths"`
	Rows     int64    `json:"rows"`
	TestRows int64    `json:"test_rows"`
	Features int      `json:"features"`
	Nonzeros int64    `json:"nonzeros"`
	Classes  int      `json:"classes"`
	// Storage is dense or sparse.
	Storage string `json:"storage"`
	Centred bool   `json:"centred"`
	// Shards has an entry for each worker, unless the rows were dealt at random.
	Shards []Shard `json:"shards,omitempty"`
}

// Settings holds the value that each flag came to have, by the flag's name with
// underscores for hyphens.
type Settings map[string]any

// Provenance says what made a run.
type Provenance struct {
	Version     string   `json:"version"`
	MPI         string   `json:"mpi"`
	BLAS        string   `json:"blas"`
	Hosts       []string `json:"hosts"`
	JobID       string   `json:"job_id,omitempty"`
	Fingerprint string   `json:"data_fingerprint,omitempty"`
	Command     []string `json:"command"`
	Finished    string   `json:"finished"`
}

// List adds files to those that the summary names.
func (s *Summary) List(files []File) {
	for _, file := range files {
		s.Files = append(s.Files, file.Name)
	}
}

// Write writes the summary as JSON.
func (s *Summary) Write(w io.Writer) error {
	s.Format = format.Latest
	return store.WriteJSON(w, s)
}

// ReadSummary reads a run directory's summary. If there is none, the error is [fs.ErrNotExist].
func ReadSummary(dir string) (*Summary, error) {
	path := filepath.Join(dir, SummaryFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var s Summary
	if err := format.Decode(path, text, &s, func() bool { return s.Status != "" }); err != nil {
		return nil, err
	}
	s.Method = cmp.Or(s.Method, "sgd") // the only one when summaries did not name it
	return &s, nil
}
