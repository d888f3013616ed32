package rundir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/sys/dirlock"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/internal/sys/store"
)

// Dir is a run directory that this process alone may write.
type Dir struct {
	Path string
	lock *os.File
	made bool
}

// Claim makes and locks a run directory. An empty path asks for a new one under runs/.
func Claim(path string) (*Dir, error) {
	d := &Dir{Path: path}
	err := d.make()
	if err == nil {
		d.lock, err = dirlock.Lock(d.Path)
	}
	if errors.Is(err, dirlock.ErrLocked) {
		return nil, fault.Input("%s is in use by another run; wait for it, or choose another --out", d.Path)
	} else if err != nil {
		return nil, unwritable(d.Path, err)
	}
	return d, nil
}

func (d *Dir) make() error {
	if d.Path != "" {
		_, err := os.Stat(d.Path)
		d.made = err != nil
		return os.MkdirAll(d.Path, 0o777)
	}
	stem := filepath.Join("runs", time.Now().Format("20060102-150405"))
	d.Path, d.made = stem, true
	if err := os.MkdirAll("runs", 0o777); err != nil {
		return err
	}
	for n := 2; ; n++ {
		if err := os.Mkdir(d.Path, 0o777); !errors.Is(err, fs.ErrExist) {
			return err
		}
		d.Path = fmt.Sprintf("%s-%d", stem, n)
	}
}

func unwritable(dir string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	advice := "choose another --out"
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		advice = "make room there, or " + advice
	}
	return fmt.Errorf("cannot write to %s: %w; %s", dir, err, advice)
}

// File is the path of a name in the directory.
func (d *Dir) File(name string) string { return filepath.Join(d.Path, name) }

// Has reports whether the directory holds a name.
func (d *Dir) Has(name string) bool {
	_, err := os.Stat(d.File(name))
	return err == nil
}

// CheckRoom finds out before training that the results could not be written.
func (d *Dir) CheckRoom(modelBytes int) error {
	const records = 32 << 10
	err := store.Probe(d.File("probe"), records)
	var disk unix.Statfs_t
	if err == nil && unix.Statfs(d.Path, &disk) == nil && disk.Blocks > 0 {
		if free, needed := float64(disk.Bavail)*float64(disk.Bsize), float64(modelBytes+records); free < needed {
			err = fmt.Errorf("%w: the results need %s and %s is free", unix.ENOSPC, memory.Format(needed), memory.Format(free))
		}
	}
	if err != nil {
		return unwritable(d.Path, err)
	}
	return nil
}

// File is one that not every run has.
type File = store.File

// Save writes a run's results; trained is nil if it has no model. Nothing that the
// directory held is touched until all the new files are on the disk.
func (d *Dir) Save(summary *Summary, trace []solver.Point, trained *modelfile.Model, others ...File) error {
	files := slices.Clone(others)
	if trained != nil {
		files = append(files, File{Name: ModelFile, Write: trained.Write})
	}
	files = append(files, File{Name: TraceFile, Write: func(w io.Writer) error { return writeTrace(w, trace) }},
		File{Name: SummaryFile, Write: summary.Write})
	output := store.Output{Force: true}
	partials, err := output.Prepare(d.Path, files...)
	if err != nil {
		return unwritable(d.Path, err)
	}
	defer store.Discard(partials)
	// A summary vouches for the files beside it, so the old one goes first.
	stale := []string{SummaryFile}
	if trained == nil {
		stale = append(stale, ModelFile)
	}
	if old, err := ReadSummary(d.Path); err == nil {
		stale = append(stale,
			slices.DeleteFunc(old.Files, func(name string) bool { return name != filepath.Base(name) || filepath.Ext(name) != ".csv" })...)
	}
	for _, name := range stale {
		if err == nil {
			err = removeIfThere(d.File(name))
		}
	}
	if err == nil {
		err = output.Commit(partials...)
	}
	if err == nil && summary.Status != solver.Interrupted {
		err = d.removeCheckpoint()
	}
	if err != nil {
		return unwritable(d.Path, err)
	}
	return nil
}

// SaveOrRescue is [Dir.Save], except that a model which does not fit here is saved in a new
// directory elsewhere. The error then says where.
func (d *Dir) SaveOrRescue(summary *Summary, trace []solver.Point, trained *modelfile.Model, others ...File) error {
	err := d.Save(summary, trace, trained, others...)
	if err == nil || trained == nil {
		return err
	}
	// The temporary directory comes last, since clusters empty it when the job ends.
	working, _ := os.Getwd()
	home, _ := os.UserHomeDir()
	places := slices.DeleteFunc([]string{working, home, os.TempDir()}, func(place string) bool { return place == "" })
	for _, place := range places {
		path, makeErr := os.MkdirTemp(place, "localsgd-rescued-")
		if makeErr != nil {
			continue
		}
		if (&Dir{Path: path}).Save(summary, trace, trained, others...) == nil {
			host, _ := os.Hostname()
			return fmt.Errorf("%w. The model and its records were saved in %s instead, on %s", err, path, host)
		}
		_ = os.RemoveAll(path)
	}
	return fmt.Errorf("%w. Nor could the model be saved under %s; --resume continues from the last checkpoint", err,
		strings.Join(places, ", "))
}

func (d *Dir) removeCheckpoint() error {
	path := d.File(CheckpointFile)
	store.RemovePartials(filepath.Dir(path), filepath.Base(path))
	defer os.Remove(filepath.Dir(path)) // fails, rightly, if the user keeps something there
	return removeIfThere(path)
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Release unlocks the directory, and removes it if it is new and still empty.
func (d *Dir) Release() {
	if entries, _ := os.ReadDir(d.Path); d.made && len(entries) == 1 {
		_ = os.Remove(d.File(dirlock.File))
		_ = os.Remove(d.Path)
	}
	_ = d.lock.Close()
}
