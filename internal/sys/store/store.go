// Package store is the one way in which files are written: under a temporary name and then into place, whole or not at
// all, and never over what the user would miss. It also has the parts that stored formats share: versioned JSON, members
// of zip archives, and cells that a spreadsheet will not run.
package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"localsgd/internal/sys/fault"
)

// Output writes the files of one command. It never replaces an input, and replaces another file only if that is
// empty, is the command's own, or Force is set.
type Output struct {
	Inputs Inputs
	Force  bool
	// Command, unless it is empty, marks each file, which then counts as that command's own until something changes it.
	Command string
	// Owns, if set, knows the command's own files where they bear no mark.
	Owns func(path string) bool
	// Shared says that other tasks of a launch may write the same paths. A file that already has the right bytes
	// then stays, since they may be reading it.
	Shared bool
}

// File is a name, and what writes its contents.
type File struct {
	Name  string
	Write func(io.Writer) error
}

// WriteFile writes a file in a directory that is the program's own, such as a sweep's.
func WriteFile(path string, write func(io.Writer) error) error {
	return Output{Force: true}.WriteFile(path, write)
}

// Check refuses, before any work is done, the paths that may not be written.
func (o Output) Check(paths ...string) error {
	for _, path := range paths {
		early := o
		early.Force = o.Force || o.goesByBytes(path)
		if err := early.check(path); err != nil {
			return err
		}
	}
	return nil
}

// goesByBytes says that only the finished bytes can tell the command's own file from a stranger's.
func (o Output) goesByBytes(path string) bool { return o.Shared || o.Command != "" && !canMark(path) }

func (o Output) check(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // there is nothing to lose, and writing reports any other cause
	case info.IsDir():
		return fault.Input("%s is a directory; choose another --out", path)
	case o.Inputs.holds(info):
		return fault.Input("%s is one of the files to read; choose another --out", path)
	case o.Force, !info.Mode().IsRegular(), info.Size() == 0, isMarked(path, info, o.Command), o.Owns != nil && o.Owns(path):
		return nil
	}
	if _, isStream, _ := resolve(path); isStream {
		return nil
	}
	return fault.Input("%s exists; replace it with --force, or choose another --out", path)
}

// WriteFile makes a file appear whole or not at all, and makes its directory if need be. A link is followed, and a device
// or a pipe is written in place.
func (o Output) WriteFile(path string, write func(io.Writer) error) error {
	return o.WriteAll("", File{path, write})
}

// WriteAll writes files into a directory. None is replaced until all are on the disk.
func (o Output) WriteAll(dir string, files ...File) error {
	partials, err := o.Prepare(dir, files...)
	if err != nil {
		return err
	}
	return o.Commit(partials...)
}

// Prepare is the first half of [Output.WriteAll]: it puts the files on the disk, under temporary names.
func (o Output) Prepare(dir string, files ...File) (partials []*Partial, err error) {
	for _, file := range files {
		p, err := o.Create(join(dir, file.Name))
		if err == nil {
			partials, err = append(partials, p), p.Finish(file.Write)
		}
		if err != nil {
			Discard(partials)
			return nil, err
		}
	}
	return partials, nil
}

// Commit gives finished files their names, in order.
func (o Output) Commit(partials ...*Partial) error {
	defer Discard(partials)
	var moves []*Partial
	for _, p := range partials {
		name := p.File.Name()
		if p.target == "" || o.Shared && os.Link(name, p.target) == nil || o.goesByBytes(p.path) && SameBytes(name, p.target) {
			continue
		}
		if err := o.check(p.path); err != nil { // writing may have taken long
			return err
		}
		moves = append(moves, p)
	}
	if err := rename(moves); err != nil {
		return err
	}
	synced := map[string]bool{}
	for _, p := range moves {
		if dir := filepath.Dir(p.target); !synced[dir] {
			synced[dir] = true
			syncDir(dir)
		}
	}
	return nil
}

// Discard removes those of the files that have not been committed.
func Discard(partials []*Partial) {
	for _, p := range partials {
		p.Discard()
	}
}

// Probe finds out before the work whether a file of some size could be written. A quota shows only then.
func Probe(path string, size int) error {
	partials, err := Output{Force: true}.Prepare("", File{path, func(w io.Writer) error {
		_, err := w.Write(make([]byte, size))
		return err
	}})
	Discard(partials)
	return err
}

// Remove removes a file that is out of date, if it is there and is no input.
func (o Output) Remove(path string) error {
	if info, err := os.Stat(path); err == nil && o.Inputs.holds(info) {
		return nil
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// syncDir puts a directory's names on the disk, so that a power cut cannot undo them but keep a later removal.
func syncDir(dir string) {
	if handle, err := os.Open(dir); err == nil {
		_ = handle.Sync() // some file systems refuse this for a directory
		_ = handle.Close()
	}
}

// join does not clean the path, since ".." after a link is the kernel's to resolve.
func join(dir, name string) string {
	if dir == "" || os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
}

// Unwritable words a system call's error in the path that the user gave.
func Unwritable(path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "cannot write", Path: path, Err: cmp.Or(errors.Unwrap(err), err)}
}
