package jobs

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"localsgd/internal/data/source"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// fileDigest recognises a data file, or a directory of them. The date only saves reading
// it again: a copy with another date is still the same data.
type fileDigest struct {
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified"`
	CRC32    uint32    `json:"crc32"`
	// Tree is set for a directory whose parts are those that train reads. An earlier
	// release took the files directly in it, and a sweep keeps the rule that it began with.
	Tree bool `json:"tree,omitempty"`

	path  string
	parts []string
}

func (s fileDigest) sameContents(other fileDigest) bool {
	return s.Bytes == other.Bytes && s.CRC32 == other.CRC32
}

// resolve gives the path of a file that the specification names.
func (m *manifest) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return m.Base + "/" + name // Join would undo a .. that follows a symbolic link
}

// addFile checks that a file named in the specification is there, without reading it.
func (m *manifest) addFile(name string) error {
	if _, seen := m.Files[name]; seen {
		return nil
	}
	path := m.resolve(name)
	s, err := statFiles(path, true)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.Input("there is no file %s; paths are relative to the specification, and ~, $ and * are not expanded", quote(path))
	case err != nil:
		return fault.Input("%w", err)
	}
	m.Files[name] = s
	return nil
}

// statFiles fills in all of a digest but its checksum.
func statFiles(path string, tree bool) (fileDigest, error) {
	info, err := os.Stat(path)
	if err != nil {
		return fileDigest{}, err
	}
	d := fileDigest{Modified: info.ModTime().UTC(), Tree: tree && info.IsDir(), path: path, parts: []string{path}}
	switch {
	case d.Tree:
		d.parts, err = listTree(path)
	case info.IsDir():
		d.parts, err = listTopLevel(path)
	}
	if err != nil {
		return d, err
	}
	for _, part := range d.parts {
		info, err := os.Stat(part)
		if err != nil {
			return d, err
		}
		if !info.Mode().IsRegular() {
			return d, fault.Input("%s is not a regular file, and every run must be able to read it", quote(part))
		}
		d.Bytes += info.Size()
		if info.ModTime().After(d.Modified) {
			d.Modified = info.ModTime().UTC()
		}
	}
	return d, nil
}

func listTree(dir string) ([]string, error) {
	dir, err := filepath.EvalSymlinks(dir) // since List joins paths
	if err != nil {
		return nil, err
	}
	return source.List(dir)
}

func listTopLevel(dir string) (parts []string, err error) {
	members, err := os.ReadDir(dir)
	for _, member := range members {
		part := dir + "/" + member.Name()
		if info, err := os.Stat(part); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(member.Name(), ".") {
			parts = append(parts, part)
		}
	}
	return parts, err
}

// inputs are the files that the runs read.
func (m *manifest) inputs() (inputs store.Inputs) {
	for _, s := range m.Files {
		inputs.Add(s.parts...)
	}
	return inputs
}

// sumFiles gives every fileDigest its checksum, reading the files that are new or look changed.
func (m *manifest) sumFiles(known map[string]fileDigest) error {
	for name, s := range m.Files {
		was, ok := known[name]
		if ok && s.Tree && !was.Tree {
			var err error
			s, err = statFiles(s.path, false)
			if err != nil {
				return fault.Input("%w", err)
			}
		}
		if ok && was.Bytes == s.Bytes && was.Modified.Equal(s.Modified) {
			m.Files[name] = was
			continue
		}
		sum := crc32.NewIEEE()
		for _, part := range s.parts {
			file, err := os.Open(part)
			if err != nil {
				return fault.Input("%w", err)
			}
			_, err = io.Copy(sum, file)
			err = errors.Join(err, file.Close())
			if err != nil {
				return err
			}
		}
		s.CRC32 = sum.Sum32()
		m.Files[name] = s
	}
	return nil
}

// checkFiles finds data that changed while the runs waited. Files that are gone, as
// on a machine to which only the results were copied, prove nothing.
func (m *manifest) checkFiles() error {
	now := &manifest{Manifest: m.Manifest, Files: map[string]fileDigest{}}
	for name := range m.Files {
		_ = now.addFile(name)
	}
	if err := now.sumFiles(m.Files); err != nil {
		return err
	}
	for name, s := range now.Files {
		if !s.sameContents(m.Files[name]) {
			return fault.Input("%s has changed since the sweep began, so the runs may not all have read the same data; "+
				"compare their data_fingerprint in %s", quote(name), resultsFile)
		}
	}
	return nil
}
