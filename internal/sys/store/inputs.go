package store

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Inputs are the files that a command reads. None is replaced, and no output is more readable than any of them.
type Inputs struct {
	files map[fileID]bool
	// private holds the permissions that no output may give. Where it spares the group's, those are for group alone.
	private fs.FileMode
	group   uint32
}

type fileID struct{ device, inode uint64 }

const groupBits, otherBits fs.FileMode = 0o070, 0o007

func system(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func idOf(info fs.FileInfo) fileID { return fileID{system(info).Dev, system(info).Ino} }

// Add adds files, of which "-" is standard input. One that is missing is left for its reader to report.
func (in *Inputs) Add(paths ...string) {
	if in.files == nil {
		in.files = map[fileID]bool{}
	}
	for _, path := range paths {
		if info := in.restrictTo(path); info != nil {
			in.files[idOf(info)] = true
		}
	}
}

// AddReplaceable adds a file that the command may bring up to date, as training does the model that it starts from.
func (in *Inputs) AddReplaceable(path string) { in.restrictTo(path) }

// restrictTo returns nil unless path is a regular file.
func (in *Inputs) restrictTo(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if path == "-" {
		info, err = os.Stdin.Stat()
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	const groupReads, othersRead = 0o040, 0o004
	if info.Mode()&othersRead == 0 {
		if info.Mode()&groupReads == 0 || in.private != 0 && in.group != system(info).Gid {
			in.private |= groupBits
		}
		in.private, in.group = in.private|otherBits, system(info).Gid
	}
	return info
}

func (in Inputs) holds(info fs.FileInfo) bool { return in.files[idOf(info)] }

// creationMode is that of a file while it is written. old is the file that it will replace, or nil.
func (in Inputs) creationMode(old fs.FileInfo) fs.FileMode {
	if old != nil || in.private != 0 {
		return 0o600
	}
	return 0o666
}

// setAccess gives a written file the owner, group and mode of the one that it replaces, less what the inputs forbid.
// Where the system refuses a step, the file stays the more private for it.
func (in Inputs) setAccess(file *os.File, old fs.FileInfo) {
	var mode fs.FileMode
	var group uint32
	switch {
	case old != nil:
		mode, group = old.Mode().Perm(), system(old).Gid
		_ = file.Chown(int(system(old).Uid), -1) // only root may
		if in.private != 0 && group != in.group {
			mode &^= groupBits
		}
	case in.private != 0:
		mode, group = 0o666&^umask, in.group
	default:
		return
	}
	mode &^= in.private
	if file.Chown(-1, int(group)) != nil {
		mode &^= groupBits
	}
	_ = file.Chmod(mode)
}

// MakeDir makes a directory, if there is none, that keeps whatever other programs write in it as private as the inputs.
func (in Inputs) MakeDir(path string) error {
	if _, err := os.Stat(path); err == nil || in.private == 0 {
		return os.MkdirAll(path, 0o777)
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(filepath.Clean(path)), 0o777), os.MkdirAll(path, 0o777&^in.private)); err != nil {
		return err
	}
	if in.private&groupBits == 0 && os.Chown(path, -1, int(in.group)) != nil {
		return os.Chmod(path, 0o700)
	}
	return nil
}

// umask can be read only by setting it, so that is done before any file is made.
var umask = func() fs.FileMode {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.FileMode(mask)
}()
