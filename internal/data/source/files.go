package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"localsgd/collective"
	"localsgd/internal/data/source/delta"
	"localsgd/internal/data/source/workbook"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/kernels/rows/spill"
)

// File is one file of the input. Rank 0 finds its name, and one rank its contents.
type File struct {
	// Name is its path, and what messages call it.
	Name string
	// Argument is the path that the user gave: Name, or a directory above it.
	Argument string
	// Logged has the columns of the Delta table that it belongs to, if any.
	Logged []delta.Column
	Contents
	here *localFile
}

// Contents is what every rank must find in a file.
type Contents struct {
	Size int64
	// Sample is a checksum of bytes from all over the file.
	Sample uint32
	// Stream says that it must be decoded from its start; see [File.decode].
	Stream bool
	// A ZIP archive is a Workbook, or has its table in a Member, or else holds arrays.
	Workbook bool
	Member   string
}

// localFile is what one rank knows of a file.
type localFile struct {
	// path differs from the name for the copy of what came through a pipe.
	path string
	copy *os.File
	// encoding is nil for UTF-8.
	encoding encoding.Encoding
	// check returns the file's state when this rank first opened it, unless it then found other contents than the rest.
	check func() (fs.FileInfo, error)
	sheet func() (workbook.Sheet, error)
}

// open opens the file, once it is known to be the one that the other ranks see.
func (f File) open() (*os.File, error) {
	if _, err := f.here.check(); err != nil {
		return nil, err
	}
	return os.Open(f.here.path)
}

// findFiles has rank 0 list the files. Any rank opens only its share of them, and later those that it reads.
func findFiles(comm collective.Comm, paths []string, encodingName string) (files []File, err error) {
	var text encoding.Encoding
	if encodingName != "" && encodingName != "utf-8" {
		if text, err = htmlindex.Get(encodingName); err != nil {
			return nil, fault.Input("the encoding %q is not known; name another with --encoding", encodingName)
		}
	}
	err = cluster.OnRoot(comm, func() error {
		for _, path := range paths {
			listed, err := list(path)
			if files = append(files, listed...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	files = cluster.FromRoot(comm, files)
	for i := range files {
		files[i].here = &localFile{path: files[i].Name, encoding: text}
	}
	contents, err := describe(comm, files, func(i int) (Contents, error) { return files[i].inspectFirst(comm) })
	for i := range contents {
		f := &files[i]
		if f.Contents = contents[i]; f.here.check == nil {
			f.here.check = sync.OnceValues(func() (fs.FileInfo, error) { return f.compare(comm.Rank(), describer(comm, i, len(files))) })
		}
		f.here.sheet = sync.OnceValues(f.readSheet)
	}
	return files, err
}

// describer is the rank that describes file i of n. If the files are alike, it is one that reads it.
func describer(comm collective.Comm, i, n int) int { return i * comm.Size() / n }

// describe has one rank find out about each file, and tells all the ranks, which call it together.
func describe[T any](comm collective.Comm, files []File, find func(i int) (T, error)) ([]T, error) {
	return describeSome(comm, 0, len(files), len(files), find)
}

// describeSome is describe for the files from first to before end, of n.
func describeSome[T any](comm collective.Comm, first, end, n int, find func(i int) (T, error)) (all []T, err error) {
	var mine []T
	for i := first; i < end && err == nil; i++ {
		if describer(comm, i, n) == comm.Rank() {
			var found T
			found, err = find(i)
			mine = append(mine, found)
		}
	}
	if err := cluster.Agree(comm, err); err != nil {
		return nil, err
	}
	return slices.Concat(cluster.Gather(comm, mine)...), nil
}

func (f *File) inspectFirst(comm collective.Comm) (c Contents, err error) {
	if info, statErr := os.Stat(f.Name); f.Name == "-" || statErr == nil && !info.Mode().IsRegular() {
		if comm.Size() > 1 {
			err = errors.New("a pipe can feed only one process; save the data to a file, or run without mpirun")
		} else if f.here.copy, err = spool(f.Name); err == nil {
			f.here.path = fmt.Sprint("/dev/fd/", f.here.copy.Fd())
		}
		if f.Name == "-" {
			f.Name = "standard input"
		}
	}
	var opened fs.FileInfo
	if err == nil {
		c, opened, err = f.here.inspect()
	}
	if err != nil {
		return c, onRank(comm.Rank(), Unreadable(f.Name, err))
	}
	f.here.check = func() (fs.FileInfo, error) { return opened, nil }
	return c, nil
}

// onRank words the error of a rank that cannot read what rank 0 has listed.
func onRank(rank int, err error) error {
	if _, ok := errors.AsType[syscall.Errno](err); !ok || rank == 0 {
		return err
	}
	host, _ := os.Hostname()
	return fmt.Errorf("on rank %d (host %s): %w. Every rank must be able to read the data: put it on a shared file system", rank, host, err)
}

func (f *File) compare(rank, first int) (fs.FileInfo, error) {
	mine, opened, err := f.here.inspect()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, onRank(rank, failed.Err)
	}
	if mine != f.Contents {
		return nil, fault.Input("rank %d sees different contents from rank %d (%d bytes against %d). "+
			"Put the data on a shared file system, or copy it to every node again", rank, first, mine.Size, f.Size)
	}
	return opened, err
}

// named says which file an error is about.
func named(f File, err error) error { return fault.Input("%s: %w", f.Name, err) }

// Unreadable words an error from the system without the name of the call.
func Unreadable(name string, err error) error {
	if errors.Is(err, errNoCopy) {
		return fmt.Errorf("%s: %w", name, err) // the input is not at fault
	}
	if pathError, ok := err.(*fs.PathError); ok { //nolint:errorlint // one that is wrapped has been worded
		err = pathError.Err
	}
	return fault.Input("%s: cannot read it: %w", name, err)
}

func (here *localFile) inspect() (c Contents, opened fs.FileInfo, err error) {
	handle, err := os.Open(here.path)
	if err != nil {
		return c, nil, err
	}
	defer handle.Close()
	if opened, err = handle.Stat(); err != nil {
		return c, nil, err
	}
	c.Size = opened.Size()
	// Small files are compared whole. In large ones, evenly spaced blocks and the
	// last catch another version or an unfinished copy, at a fixed cost.
	const blocks, blockSize = 16, 64 << 10
	block, zipped := make([]byte, min(blockSize, c.Size)), false
	for offset := int64(0); offset < c.Size; offset += max(blockSize, (c.Size-blockSize)/blocks) {
		n, err := handle.ReadAt(block, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return c, nil, err
		}
		if offset == 0 {
			zipped, c.Stream = isZip(block[:n]), !isBinary(block[:n]) && (here.encoding != nil || needsDecoding(block[:n]))
		}
		c.Sample = crc32.Update(c.Sample, crc32.IEEETable, block[:n])
	}
	if zipped {
		err = c.lookInside(handle)
	}
	return c, opened, err
}

// spool copies a pipe to a temporary file, since loading may read it twice.
func spool(name string) (*os.File, error) {
	from := os.Stdin
	if name != "-" {
		var err error
		if from, err = os.Open(name); err != nil {
			return nil, err
		}
		defer from.Close()
	}
	noCopy := func(err error) error {
		return fmt.Errorf("%w in %s (%w); set TMPDIR to a directory with room, or give a file",
			errNoCopy, os.TempDir(), cmp.Or(errors.Unwrap(err), err))
	}
	to, err := spill.Nameless("")
	if err != nil {
		return nil, noCopy(err)
	}
	// The wrappers make it plain reads and writes, whose errors tell which side failed.
	_, err = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "write" {
		err = noCopy(err)
	}
	if err != nil {
		return nil, errors.Join(err, to.Close())
	}
	return to, nil
}

var errNoCopy = errors.New("cannot keep a copy")

func hasPrefix(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) })
}
