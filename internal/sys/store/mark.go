package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// markName is the extended attribute that says which command wrote a file. Predictions and made-up data look like
// any user's, so nothing else could tell.
const markName = "user.localsgd"

// markOf has the size and the time, so that a file which has been edited since is the user's.
func markOf(info fs.FileInfo, command string) string {
	return fmt.Sprintf("%s %d %d", command, info.Size(), info.ModTime().UnixNano())
}

func mark(file *os.File, command string) {
	if info, err := file.Stat(); err == nil && command != "" {
		_ = unix.Fsetxattr(int(file.Fd()), markName, []byte(markOf(info, command)), 0) // without it, replacing the file takes --force
	}
}

func isMarked(path string, info fs.FileInfo, command string) bool {
	want := markOf(info, command)
	found := make([]byte, len(want))
	_, err := unix.Getxattr(path, markName, found)
	return err == nil && string(found) == want
}

// canMark is false for a file on a file system without extended attributes, as many clusters have.
func canMark(path string) bool {
	_, err := unix.Getxattr(path, markName, nil)
	return !errors.Is(err, unix.ENOTSUP)
}
