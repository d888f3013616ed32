package modelfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"localsgd/internal/data/npz"
	"localsgd/internal/sys/fault"
)

// format is the latest version of the model file.
const format = 3

// Load reads a model file.
func Load(path string) (*Model, error) { return LoadPart(path, nil) }

// LoadPart is [Load] for just the features that keep accepts, or for all if it is nil.
func LoadPart(path string, keep func(feature uint32) bool) (*Model, error) {
	return read(path, keep, func() (*npz.Archive, error) { return npz.Open(path) })
}

// Parse reads the contents of a model file.
func Parse(data []byte) (*Model, error) {
	return read("the model's bytes", nil, func() (*npz.Archive, error) { return npz.OpenBytes(data) })
}

func read(path string, keep func(feature uint32) bool, open func() (*npz.Archive, error)) (*Model, error) {
	archive, err := open()
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Input("%s: cannot read the model: %w; give the model.npz of a completed run", path, pathError.Err)
	}
	m := &Model{}
	if err == nil {
		defer archive.Close()
		err = m.read(archive, keep)
	}
	if m.Format > format {
		return nil, fault.Input("%s: the model has format %d, and this localsgd reads up to %d; use a later version", path, m.Format,
			format)
	}
	if err != nil {
		return nil, corrupt(path, err)
	}
	return m, nil
}

func corrupt(path string, cause error) error {
	return fault.Input("%s: this is not a localsgd model, or it is corrupt (%w); give the model.npz of a completed run", path, cause)
}

func (m *Model) read(archive *npz.Archive, keep func(feature uint32) bool) error {
	text, err := archive.Meta()
	if err != nil {
		return err
	}
	// The format comes first, since a later one's other fields may not be readable.
	version := struct{ Format *int }{&m.Format}
	err = cmp.Or(json.Unmarshal(text, &version), json.Unmarshal(text, &m.Meta))
	if err == nil {
		err = m.validate()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", npz.MetaName, err)
	}
	if err := m.readMean(archive); err != nil {
		return err
	}
	return m.readWeights(archive, keep)
}
