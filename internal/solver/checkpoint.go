package solver

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"localsgd/collective"
	"localsgd/internal/sys/blocks"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/store"
)

// Checkpoints says where and how often a run is saved.
type Checkpoints struct {
	// Path is one file: the ranks' blocks, with their workers and their parts of spread vectors,
	// and then a zip archive with state.json, the blocks' index and the whole vectors.
	Path string
	// Output writes it, on rank 0.
	Output store.Output
	// Every is the time between checkpoints; 0 saves only when the run is stopped.
	Every time.Duration
	// Resume continues from Path, if it exists.
	Resume bool
	// Identity names the data and settings. A run resumes only with the same.
	Identity Identity
	// Data, if not nil, gives the data's schema and scaling as JSON, for [CheckpointData]. Only rank 0 calls it.
	Data func() ([]byte, error)
	// BytesSent, if not nil, is a count of the run's traffic that is saved and restored with
	// it. A checkpoint's own messages are taken off again.
	BytesSent *int64
	// Sharing, if not nil, is saved with the run, and gains what the checkpoint has.
	Sharing *Sharing
	// Failed, if set, hears of a periodic checkpoint that could not be written. The run
	// goes on, and it is told again only after one has succeeded.
	Failed func(error)

	failing bool
}

// Sharing says what the workers had to share in any part of a run, since its times cover all parts.
type Sharing struct {
	// Cores says that there were fewer cores than workers, and Ranks fewer ranks.
	Cores bool `json:"cores"`
	Ranks bool `json:"ranks"`
}

// tolerate takes the result of a periodic checkpoint.
func (c *Checkpoints) tolerate(err error) {
	if err != nil && !c.failing && c.Failed != nil {
		c.Failed(err)
	}
	c.failing = err != nil
}

// Identity maps the names of settings to their values.
type Identity map[string]string

// Differences lists what has changed since an earlier run, for a message.
func (now Identity) Differences(before Identity) string {
	var changes []string
	// A name that the earlier run lacks belongs to a setting that did not exist yet.
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if value, ok := now[name]; ok && value != before[name] {
			changes = append(changes, fmt.Sprintf("%s was %q and is now %q", name, before[name], value))
		}
	}
	return strings.Join(changes, "; ")
}

// Format 2 adds the name of the method, and 3 the data's schema and scaling, and the blocks.
const firstFormat, checkpointFormat = 1, 3

const dataMember, indexMember, largestJSON = "data.json", "blocks.json", 1 << 30

// Snapshot is what a method saves, or has restored.
type Snapshot struct {
	Method string
	// State and Schedule are stored as JSON, and must be pointers to be restored.
	// Schedule may be nil.
	State, Schedule any
	// Vectors are the same on all ranks. A nil one is not saved. One that is nil
	// when it is to be restored is allocated with the size for its name.
	Vectors    map[string]*[]float64
	VectorSize func(name string) int
	// Parts, if set, gives this rank's parts of the vectors that are spread over the ranks, under the same names
	// on all. In restoring it is called once State is filled. A name may be a part in one run and a vector in the next.
	Parts func() map[string]Part
	// Workers is zero if they keep nothing between rounds.
	Workers WorkerStates
	// BeforeSaving, if set, is called by all ranks together.
	BeforeSaving func()
}

// WorkerStates are this rank's workers, which start at first of count in all.
type WorkerStates struct {
	Count, First int
	// Steps are those that each has taken.
	Steps []int64
	Each  []Stateful
}

// manifest is state.json.
type manifest struct {
	Format   int      `json:"format"`
	Method   string   `json:"method,omitempty"`
	Identity Identity `json:"identity"`
	Workers  int      `json:"workers"`
	State    any      `json:"state"`
	// Schedule is the state of the settings' schedule.
	Schedule any `json:"schedule"`
	// Steps are those that each worker has taken.
	Steps   []int64  `json:"worker_steps"`
	Vectors []string `json:"vectors"`
	// Spread are the vectors that lie in blocks.
	Spread map[string]shape `json:"spread,omitempty"`
	// BytesSent is rank 0's.
	BytesSent int64    `json:"bytes_sent"`
	Sharing   *Sharing `json:"sharing,omitempty"`
}

func workerMember(worker int) string { return fmt.Sprintf("worker-%d", worker) }

func (s Snapshot) parts() map[string]Part {
	if s.Parts == nil {
		return nil
	}
	return s.Parts()
}

// save is called by all ranks together.
func (c *Checkpoints) save(comm collective.Comm, take func() Snapshot) error {
	var sent int64
	if c.BytesSent != nil {
		sent = *c.BytesSent
		defer func() { *c.BytesSent = sent }()
	}
	s := take()
	if s.BeforeSaving != nil {
		s.BeforeSaving()
	}
	m := manifest{Format: checkpointFormat, Method: s.Method, Identity: c.Identity, State: s.State, Schedule: s.Schedule, BytesSent: sent}
	workers := s.Workers
	m.Sharing = c.Sharing
	m.Workers, m.Steps = workers.Count, slices.Concat(cluster.Gather(comm, workers.Steps)...)
	parts := s.parts()
	m.Spread = map[string]shape{}
	for name, part := range parts {
		m.Spread[name] = shape{part.features, part.size}
	}
	own := func(yield func(string, []byte) bool) {
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			if !parts[name].eachBlock(func(data []byte) bool { return yield(name, data) }) {
				return
			}
		}
		for i, w := range workers.Each {
			if !yield(workerMember(workers.First+i), pages.Bytes(w.State())) {
				return
			}
		}
	}
	output := c.Output
	output.Force = true
	err := blocks.Write(comm, output, c.Path, own, func(w io.Writer, end int64, all []blocks.Block) error {
		archive := zip.NewWriter(w)
		archive.SetOffset(end)
		return c.writeArchive(archive, m, s.Vectors, all)
	})
	if err != nil {
		return fmt.Errorf("cannot save a checkpoint (any earlier one is still good): %w", err)
	}
	return nil
}

func (c *Checkpoints) writeArchive(archive *zip.Writer, m manifest, vectors map[string]*[]float64, all []blocks.Block) error {
	if c.Data != nil {
		text, err := c.Data()
		if err := errors.Join(err, store.AddMember(archive, dataMember, text)); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(vectors)) {
		if vector := *vectors[name]; vector != nil {
			m.Vectors = append(m.Vectors, name)
			if err := store.AddMember(archive, name, pages.Bytes(vector)); err != nil {
				return err
			}
		}
	}
	index, indexErr := json.Marshal(all)
	text, err := json.Marshal(m)
	return cmp.Or(indexErr, err, store.AddMember(archive, indexMember, index), store.AddMember(archive, "state.json", text), archive.Close())
}

// CheckpointIdentity reads the identity of a checkpoint, or nil if there is none.
func CheckpointIdentity(path string) (Identity, error) {
	archive, text, err := openCheckpoint(path)
	if archive == nil {
		return nil, err
	}
	defer archive.Close()
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, Corrupt(path, err)
	}
	return m.Identity, nil
}

// CheckpointData reads what [Checkpoints.Data] gave, or nil if there is no checkpoint or it holds none.
func CheckpointData(path string) ([]byte, error) {
	archive, _, err := openCheckpoint(path)
	if archive == nil {
		return nil, err
	}
	defer archive.Close()
	text, err := store.ReadMember(&archive.Reader, dataMember, largestJSON)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, Corrupt(path, err)
	}
	return text, nil
}

// openCheckpoint returns nothing if the file does not exist.
func openCheckpoint(path string) (archive *zip.ReadCloser, manifestText []byte, err error) {
	archive, err = zip.OpenReader(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, Corrupt(path, err)
	}
	var version struct{ Format int }
	manifestText, err = store.ReadMember(&archive.Reader, "state.json", largestJSON)
	if err == nil {
		err = json.Unmarshal(manifestText, &version)
	}
	if err != nil {
		err = Corrupt(path, err)
	} else if version.Format < firstFormat || version.Format > checkpointFormat {
		err = fault.Input("%s: the checkpoint has format %d, and this localsgd reads formats up to %d; use the version that wrote it, "+
			"or a later one", path, version.Format, checkpointFormat)
	}
	if err != nil {
		return nil, nil, errors.Join(err, archive.Close())
	}
	return archive, manifestText, nil
}

// Corrupt is the error for a checkpoint that cannot be used.
func Corrupt(path string, err error) error {
	return fault.Input("%s: the checkpoint is corrupt or unreadable (%w); restore it from a copy, "+
		"or start again with --force in place of --resume", path, err)
}

// WithVectors saves a vector of each worker behind its state.
func (w *WorkerStates) WithVectors(vectors [][]float64) {
	for i, vector := range vectors {
		w.Each[i] = stateAndVector{w.Each[i], vector}
	}
}

// Stateful is a worker, as a checkpoint sees it.
type Stateful interface {
	State() []float64
	Restore(state []float64)
}

type stateAndVector struct {
	Stateful
	vector []float64
}

func (s stateAndVector) State() []float64 { return append(s.Stateful.State(), s.vector...) }

func (s stateAndVector) Restore(state []float64) {
	own := len(state) - len(s.vector)
	s.Stateful.Restore(state[:own])
	copy(s.vector, state[own:])
}
