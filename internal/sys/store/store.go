// Package store writes files so that a crash never leaves half of one, and reads
// the members of zip archives without trusting their headers.
package store

import (
	"archive/zip"
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// PartialSuffix ends the name of a file that is still being written.
const PartialSuffix = ".partial"

// task sets this process's unfinished files apart. It is empty unless other tasks may write the same paths.
var task string

// SetTask lets the tasks of one launch write the same paths at once: each file is then
// wholly one task's. It must be called before anything is written.
func SetTask(number int) { task = fmt.Sprint(".task", number) }

func partial(path string) string { return path + task + PartialSuffix }

// WriteFile makes a file appear whole or not at all. One process at a time may write a path; but see [SetTask].
func WriteFile(path string, write func(io.Writer) error) error {
	if err := Prepare(path, write); err != nil {
		return err
	}
	return Commit(path)
}

// Prepare writes a file under a temporary name, and makes its directory if need be.
// Preparing several files before committing any keeps a full disk from mixing old and new.
func Prepare(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(partial(path))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	err = write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		Discard(path)
	}
	return err
}

// Commit gives a prepared file its name. If another task has already put the same bytes
// there, its file stays, since that task may be reading it by now.
func Commit(path string) error {
	if task != "" && (os.Link(partial(path), path) == nil || SameBytes(partial(path), path)) {
		Discard(path)
		return nil
	}
	return os.Rename(partial(path), path)
}

// SameBytes reports whether two files can be read, and hold the same.
func SameBytes(a, b string) bool {
	first, firstErr := digest(a)
	second, err := digest(b)
	return firstErr == nil && err == nil && first == second
}

func digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return string(hash.Sum(nil)), err
}

// Discard removes a prepared file, if there is one.
func Discard(path string) { _ = os.Remove(partial(path)) }

// AddMember adds an uncompressed member without a date, so that equal contents give equal archives.
func AddMember(archive *zip.Writer, name string, data []byte) error {
	w, err := NewMember(archive, name)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// NewMember is [AddMember] for contents that are written in parts.
func NewMember(archive *zip.Writer, name string) (io.Writer, error) {
	const firstDay = 1<<5 | 1 // 1980-01-01, the earliest date that zip has
	return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, ModifiedDate: firstDay})
}

// ReadMember reads a member of at most limit bytes, and verifies its checksum.
func ReadMember(archive *zip.Reader, name string, limit int) ([]byte, error) {
	member, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	data, err := io.ReadAll(io.LimitReader(member, int64(limit)+1))
	if err == nil && len(data) > limit {
		err = errors.New("it is too long")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
