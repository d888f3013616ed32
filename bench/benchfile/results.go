// Package benchfile holds what the benchmarks measure, as bench.json stores it, and
// the model that predicts a run's time from the costs of its parts.
//
// All times are in seconds unless their name says otherwise.
package benchfile

import (
	"io"
	"os"
	"path/filepath"
	"slices"

	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/store"
)

// File is the name of a benchmark's results in its directory.
const File = "bench.json"

var format = store.JSONFormat{
	Latest: 1, Subject: "the results have",
	Corrupt: "%s: the results are corrupt (%w); run the benchmark again", Foreign: "%s: these are not the results of a localsgd benchmark",
}

// Results is bench.json. It holds one of Kernels, Allreduce and Scaling.
type Results struct {
	Format int `json:"format"`
	// Benchmark is kernels, allreduce, strong or weak.
	Benchmark  string            `json:"benchmark"`
	Repeats    int               `json:"repeats"`
	Kernels    *Kernels          `json:"kernels,omitempty"`
	Allreduce  *Allreduce        `json:"allreduce,omitempty"`
	Scaling    *Scaling          `json:"scaling,omitempty"`
	Provenance rundir.Provenance `json:"provenance"`
}

// Sample is a figure over repeats.
type Sample struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// Summarise takes at least one value.
func Summarise(values []float64) Sample {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return Sample{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1]}
}

// Shape is the size of a table. Its rows are sparse if they have fewer non-zeros than features.
type Shape struct {
	Rows     int `json:"rows"`
	Features int `json:"features"`
	Nonzeros int `json:"nonzeros"`
	// Values is empty for floats, or else [Bytes] or [Ones].
	Values string `json:"values,omitempty"`
}

// The kinds of value that take less room than floats: whole numbers up to 255 in dense rows, and indicators in sparse ones.
const (
	Bytes = "bytes"
	Ones  = "ones"
)

// Sparse reports whether the rows are stored with their indices.
func (s Shape) Sparse() bool { return s.Nonzeros < s.Features }

// Kernels is the time of a local step on one core.
type Kernels struct {
	// CacheBytes is the size of the processor's largest cache, or 0 if it is not known.
	CacheBytes int           `json:"cache_bytes"`
	Tables     []KernelTable `json:"tables"`
}

// KernelTable is every tier on one table.
type KernelTable struct {
	Shape
	Bytes int `json:"bytes"`
	// Streaming is reading the same bytes in order, and doing nothing with them.
	Streaming Sample `json:"streaming_ns_per_row"`
	// Reading is reading the rows in the steps' order, and doing nothing with them. Earlier releases did not measure it.
	Reading *Sample      `json:"reading_ns_per_row,omitempty"`
	Tiers   []KernelTier `json:"tiers"`
}

// KernelTier is one implementation of the step.
type KernelTier struct {
	Tier string `json:"tier"`
	Step Sample `json:"ns_per_row"`
	// Loss is the mean loss of the model that the steps led to, which all tiers should agree on.
	Loss float64 `json:"loss"`
}

// Job says what a measurement ran on.
type Job struct {
	Ranks int      `json:"ranks"`
	Hosts []string `json:"hosts"`
	// Oversubscribed says that workers shared cores, so the times are not a cluster's.
	Oversubscribed bool `json:"oversubscribed"`
}

// Split says where a run's time went. Each part is given over the ranks.
type Split struct {
	// Compute is the local steps.
	Compute rundir.Spread `json:"compute"`
	// Waiting is time in the Allreduce until the slowest rank has entered it, and
	// Communication the rest of the Allreduce.
	Waiting       rundir.Spread `json:"waiting"`
	Communication rundir.Spread `json:"communication"`
	// Averaging is the passes over the model before and after the Allreduce.
	Averaging rundir.Spread `json:"averaging"`
}

// Allreduce puts a whole round beside the least that it could cost.
type Allreduce struct {
	Job
	// Latency is an Allreduce of one number.
	Latency  Sample    `json:"latency"`
	Messages []Message `json:"messages"`
}

// Message is the rounds of a model of one size.
type Message struct {
	Features int  `json:"features"`
	Sparse   bool `json:"sparse"`
	Bytes    int  `json:"bytes"`
	// Bare is an Allreduce of Bytes, and Pass is reading and writing them once.
	Bare Sample `json:"bare_allreduce"`
	Pass Sample `json:"pass"`
	// Round is all that the trainer does in a round apart from its one local Step.
	Round Sample `json:"round"`
	Step  Sample `json:"step"`
	// Ratio is Round over the sum of Bare and Pass, within each repeat.
	Ratio Sample `json:"ratio"`
	// Split is that of one round.
	Split Split `json:"split"`
}

// Write writes the results as JSON.
func (r *Results) Write(w io.Writer) error {
	r.Format = format.Latest
	return store.WriteJSON(w, r)
}

// Read reads a benchmark's directory. If it has no results, the error is [fs.ErrNotExist].
func Read(dir string) (*Results, error) {
	path := filepath.Join(dir, File)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Results
	whole := func() bool { return r.Kernels != nil || r.Allreduce != nil || r.Scaling != nil && r.Scaling.whole() }
	if err := format.Decode(path, text, &r, whole); err != nil {
		return nil, err
	}
	return &r, nil
}
