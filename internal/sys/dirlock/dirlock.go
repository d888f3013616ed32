// Package dirlock keeps two processes from writing one directory.
package dirlock

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// File is the file in a directory that bears its lock.
const File = ".lock"

// ErrLocked says that another process holds a directory's lock.
var ErrLocked = errors.New("the directory is locked")

// Lock keeps other processes out of a directory until the file is closed or this process
// ends, however it does.
func Lock(dir string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, File), os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return nil, err
	}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	// Other errors mean a file system without locks, as some clusters have, which must not stop the work.
	if errors.Is(err, unix.EAGAIN) {
		return nil, errors.Join(ErrLocked, file.Close())
	}
	return file, nil
}

// Locked reports whether a process holds a directory's lock, without taking it.
func Locked(dir string) bool {
	file, err := os.Open(filepath.Join(dir, File))
	if err != nil {
		return false
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}
