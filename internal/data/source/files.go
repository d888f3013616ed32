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
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"localsgd/internal/sys/fault"
	"localsgd/kernels/rows/spill"
)

// File is one file of the input.
type File struct {
	// Name is what messages call it. It differs from Path for a pipe's copy.
	Name, Path string
	Size       int64
	// Sample is a checksum of bytes from all over the file.
	Sample uint32
	// Stream says that it must be decoded from its start; see [File.decode].
	Stream bool
	// copy holds what came through a pipe.
	copy *os.File
	// argument is the path that the user gave: Name, or a directory above it.
	argument string
	// opened is the file's state when it was first opened.
	opened fs.FileInfo
	// encoding is nil for UTF-8.
	encoding encoding.Encoding
}

func compareFiles(rank int, mine, roots []File) error {
	const remedy = "Put the data on a shared file system, or copy it to every node again"
	if len(mine) != len(roots) {
		return fault.Input("rank %d finds %d data files and rank 0 finds %d. %s", rank, len(mine), len(roots), remedy)
	}
	for i, f := range mine {
		if f.Size != roots[i].Size || f.Sample != roots[i].Sample {
			return fault.Input("%s: rank %d sees different contents from rank 0 (%d bytes against %d). %s",
				f.Name, rank, f.Size, roots[i].Size, remedy)
		}
	}
	return nil
}

func findFiles(paths []string, encodingName string, alone bool) (files []File, err error) {
	var text encoding.Encoding
	if encodingName != "" && encodingName != "utf-8" {
		if text, err = htmlindex.Get(encodingName); err != nil {
			return nil, fault.Input("the encoding %q is not known; name another with --encoding", encodingName)
		}
	}
	for _, path := range paths {
		names, err := List(path)
		if err != nil {
			return files, err
		}
		for _, name := range names {
			f, err := inspect(name, text, alone)
			f.argument = path
			files = append(files, f)
			if err != nil {
				return files, Unreadable(f.Name, err)
			}
		}
	}
	return files, nil
}

// Unreadable words an error from the system without the name of the call.
func Unreadable(name string, err error) error {
	if errors.Is(err, errNoCopy) {
		return fmt.Errorf("%s: %w", name, err) // the input is not at fault
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fault.Input("%s: cannot read it: %w", name, err)
}

// List gives the data files that a path stands for: itself, or all those in a directory and
// below it, in order of name and without those whose names start with . or _.
func List(path string) ([]string, error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // opening the file reports it
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, Unreadable(path, err)
	}
	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "_") {
			continue
		}
		inside, err := List(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		names = append(names, inside...)
	}
	if len(names) == 0 {
		return nil, fault.Input("%s: the directory holds no data files (names that start with . or _ are skipped)", path)
	}
	return names, nil
}

func inspect(name string, text encoding.Encoding, alone bool) (f File, err error) {
	f = File{Name: name, Path: name}
	if name == "-" {
		f = File{Name: "standard input"}
	}
	if info, statErr := os.Stat(name); name == "-" || statErr == nil && !info.Mode().IsRegular() {
		if !alone {
			return f, errors.New("a pipe can feed only one process; save the data to a file, or run without mpirun")
		}
		if f.copy, err = spool(name); err != nil {
			return f, err
		}
		f.Path = fmt.Sprint("/dev/fd/", f.copy.Fd())
	}
	handle, err := os.Open(f.Path)
	if err != nil {
		return f, err
	}
	defer handle.Close()
	if f.opened, err = handle.Stat(); err != nil {
		return f, err
	}
	f.Size = f.opened.Size()
	// Small files are compared whole. In large ones, evenly spaced blocks and the
	// last catch another version or an unfinished copy, at a fixed cost.
	const blocks, blockSize = 16, 64 << 10
	block := make([]byte, min(blockSize, f.Size))
	for offset := int64(0); offset < f.Size; offset += max(blockSize, (f.Size-blockSize)/blocks) {
		n, err := handle.ReadAt(block, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return f, err
		}
		if offset == 0 && !isBinary(block[:n]) {
			f.Stream, f.encoding = text != nil || needsDecoding(block[:n]), text
		}
		f.Sample = crc32.Update(f.Sample, crc32.IEEETable, block[:n])
	}
	return f, nil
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
