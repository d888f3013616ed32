package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"localsgd/internal/sys/dirlock"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/internal/sys/store"
)

// Dir is a run directory that this process alone may write.
type Dir struct {
	Path string
	// Output writes the results, and is set by [Dir.Guard].
	Output store.Output
	lock   *os.File
	made   bool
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
	if fault.Code(err) == fault.BadInput { // a refusal has its own advice
		return err
	}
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

// Release unlocks the directory, and removes it if it is new and still empty.
func (d *Dir) Release() {
	if entries, _ := os.ReadDir(d.Path); d.made && len(entries) == 1 {
		_ = os.Remove(d.File(dirlock.File))
		_ = os.Remove(d.Path)
	}
	_ = d.lock.Close()
}
