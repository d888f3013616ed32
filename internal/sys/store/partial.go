package store

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
)

// Partial is a file under its temporary name, which lies beside the target that its path leads to.
type Partial struct {
	File   *os.File
	output Output
	path   string
	// target is empty for a stream, which is written in place.
	target string
}

// partialName starts with a dot, so that a directory of data is read without it.
func partialName(target string) string {
	const longest = 200 // of the 255 bytes that a name may have
	dir, base := filepath.Split(target)
	return dir + "." + strings.ToValidUTF8(base[:min(len(base), longest)], "") + "." + rand.Text()[:12] + ".partial"
}

var isPartialSuffix = regexp.MustCompile(`^\.[A-Z2-7]{12}\.partial$`).MatchString

// unfinished holds the names of this process's partial files.
var unfinished = struct {
	sync.Mutex
	names map[string]bool
}{names: map[string]bool{}}

// Create begins a file, and makes its directory if need be. [Partial.Discard] must follow, with or without a commit.
func (o Output) Create(path string) (*Partial, error) {
	if err := o.Check(path); err != nil {
		return nil, err
	}
	target, isStream, err := resolve(path)
	p := &Partial{output: o, path: path}
	if err == nil && isStream {
		p.File, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	} else if err == nil {
		old, _ := os.Stat(target) // nil if there is none
		p.target = target
		p.File, err = createPartial(partialName(target), o.Inputs.creationMode(old))
	}
	if err != nil {
		return nil, Unwritable(path, err)
	}
	return p, nil
}

func createPartial(name string, mode fs.FileMode) (*os.File, error) {
	unfinished.Lock()
	defer unfinished.Unlock()
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		unfinished.names[name] = true
	}
	return file, err
}

// Finish writes the rest of the file, puts it on the disk and closes it.
func (p *Partial) Finish(write func(io.Writer) error) error {
	if err := fill(p.File, p.path, write); err != nil {
		return err
	}
	if p.target != "" {
		if err := p.File.Sync(); err != nil {
			return Unwritable(p.path, err)
		}
		old, _ := os.Stat(p.target)
		mark(p.File, p.output.Command)
		p.output.Inputs.setAccess(p.File, old)
	}
	return Unwritable(p.path, p.File.Close())
}

// Discard removes the file, unless it has been committed.
func (p *Partial) Discard() {
	_ = p.File.Close() // Finish has reported what matters
	unfinished.Lock()
	defer unfinished.Unlock()
	if name := p.File.Name(); unfinished.names[name] {
		_ = os.Remove(name)
		delete(unfinished.names, name)
	}
}

// rename is not cut short by [Abandon].
func rename(partials []*Partial) error {
	unfinished.Lock()
	defer unfinished.Unlock()
	for _, p := range partials {
		if err := os.Rename(p.File.Name(), p.target); err != nil {
			return Unwritable(p.path, err)
		}
		delete(unfinished.names, p.File.Name())
	}
	return nil
}

// Abandon removes this process's partial files, and lets it make no more. It is for a process that is about to end.
func Abandon() {
	unfinished.Lock()
	for name := range unfinished.names {
		_ = os.Remove(name)
	}
}

// Leftovers lists the partial files of a path. If no process is writing it, a kill left them.
func Leftovers(path string) (names []string) {
	dir, base := filepath.Split(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		dir, base = filepath.Split(target)
	}
	entries, _ := os.ReadDir(cmp.Or(dir, "."))
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), "."+base); ok && isPartialSuffix(rest) {
			names = append(names, dir+entry.Name())
		}
	}
	return names
}

// fill reports a failed write even if the writer overlooks it, since a buffer keeps its first error.
func fill(file *os.File, path string, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(namedWriter{file, path}, 1<<16)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

type namedWriter struct {
	file *os.File
	path string
}

func (w namedWriter) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	return n, Unwritable(w.path, err)
}

// resolve follows links to a file that need not exist, and makes its directory. A stream is what cannot be
// replaced: a device, a pipe, or an open file such as /dev/stdout.
func resolve(path string) (target string, isStream bool, err error) {
	const mostLinks = 40
	for range mostLinks {
		dir, base := filepath.Split(path)
		if err := os.MkdirAll(dir+".", 0o777); err != nil {
			return "", false, err
		}
		if dir, err = filepath.EvalSymlinks(dir + "."); err != nil {
			return "", false, err
		}
		path = filepath.Join(dir, base)
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, false, nil
		case err != nil:
			return "", false, err
		case info.Mode()&fs.ModeSymlink == 0 || strings.HasPrefix(dir, "/proc/"):
			return path, !info.Mode().IsRegular(), nil
		}
		if path, err = os.Readlink(path); err != nil {
			return "", false, err
		} else if !filepath.IsAbs(path) {
			path = join(dir, path)
		}
	}
	return "", false, syscall.ELOOP
}

// SameBytes reports whether two files can be read, and hold the same.
func SameBytes(a, b string) bool {
	first, firstErr := digest(a)
	second, err := digest(b)
	return firstErr == nil && err == nil && bytes.Equal(first, second)
}

func digest(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}
