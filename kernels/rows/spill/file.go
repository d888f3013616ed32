// Package spill keeps rows that memory cannot hold in files without names, which go with
// the process however it ends.
//
// A [File] is written once and then mapped. Its [Mapping] bounds how much of it is resident,
// and [Shuffle] orders random visits so that they stay within a few blocks at a time.
package spill

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Dir is the directory that a flag's value stands for.
func Dir(given string) string { return cmp.Or(given, os.TempDir()) }

// Nameless makes a temporary file in a directory, or in $TMPDIR if that is empty.
func Nameless(dir string) (*os.File, error) {
	if f, err := os.OpenFile(Dir(dir), os.O_RDWR|neverNamed, 0o600); err == nil {
		return f, nil
	}
	// NFS, among others, can only remove the name afterwards.
	f, err := os.CreateTemp(dir, ".localsgd-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

// Room is the free space of a directory, and says whether its files are themselves held in memory.
func Room(dir string) (bytes float64, inMemory bool, err error) {
	var info unix.Statfs_t
	if err := unix.Statfs(Dir(dir), &info); err != nil {
		return 0, false, err
	}
	const tmpfs = 0x01021994
	return float64(info.Bavail) * float64(info.Bsize), info.Type == tmpfs, nil
}

// File may be used from many goroutines. It keeps its first error, so that loops over rows need no check.
type File struct {
	file *os.File
	size atomic.Int64
	err  atomic.Pointer[error]
	// written says that some writes may not have reached the disk.
	written atomic.Bool
}

// Create makes an empty file.
func Create(dir string) (*File, error) {
	file, err := Nameless(dir)
	return &File{file: file}, withoutPath(err)
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Reserve sets aside n bytes at the end, and returns where they start.
func (f *File) Reserve(n int) int64 { return f.size.Add(int64(n)) - int64(n) }

// Write writes a block at a time, so that the kernel caches the file in no larger units.
func (f *File) Write(data []byte, offset int64) {
	for len(data) > 0 && f.Err() == nil {
		n := min(len(data), BlockBytes-int(offset%BlockBytes))
		_, err := f.file.WriteAt(data[:n], offset)
		f.written.Store(true)
		f.keep(err)
		data, offset = data[n:], offset+int64(n)
	}
}

// Read reports whether it could fill data.
func (f *File) Read(data []byte, offset int64) bool {
	f.settle()
	_, err := f.file.ReadAt(data, offset)
	f.keep(err)
	return f.Err() == nil
}

func (f *File) keep(err error) {
	if err != nil {
		f.err.CompareAndSwap(nil, new(withoutPath(err)))
	}
}

// settle waits for the writes to reach the disk, since NFS may report a full one no sooner.
func (f *File) settle() {
	if f.written.Swap(false) {
		f.keep(f.file.Sync())
	}
}

// Err is the first error of any read or write.
func (f *File) Err() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Close gives the space back, once any mapping has gone too.
func (f *File) Close() {
	f.settle()
	f.keep(f.file.Close())
}

// Writer joins neighbouring writes.
type Writer struct {
	File *File
	// Limit is the most that it holds back.
	Limit   int
	offset  int64
	waiting []byte
}

// Write may keep the data until [Writer.Flush].
func (w *Writer) Write(data []byte, offset int64) {
	if offset != w.offset+int64(len(w.waiting)) {
		w.Flush()
		w.offset = offset
	}
	w.waiting = append(w.waiting, data...)
	if whole := len(w.waiting) - int((w.offset+int64(len(w.waiting)))%BlockBytes); whole > 0 {
		w.File.Write(w.waiting[:whole], w.offset)
		w.waiting, w.offset = w.waiting[:copy(w.waiting, w.waiting[whole:])], w.offset+int64(whole)
	} else if len(w.waiting) >= w.Limit {
		w.Flush()
	}
}

// Flush writes what is waiting.
func (w *Writer) Flush() {
	w.File.Write(w.waiting, w.offset)
	w.waiting, w.offset = w.waiting[:0], w.offset+int64(len(w.waiting))
}
