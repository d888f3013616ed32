package modelfile

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"localsgd/internal/data/npz"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/store"
)

// format is the latest version of the model file.
const format = 3

// Write stores the model as an .npz archive: coef (outputs x features), intercept and meta.json.
func (m *Model) Write(w io.Writer) error {
	meta := m.Meta
	meta.Format = format
	text, err := json.MarshalIndent(meta, "", "  ")
	if err != nil {
		return err
	}
	outputs := int64(m.Outputs())
	archive := zip.NewWriter(w)
	coef, err := npz.Create(archive, "coef", npz.Header{Type: npz.Float64, Shape: []int64{outputs, int64(m.Features)}})
	for k := 0; k < m.Outputs() && err == nil; k++ {
		_, err = coef.Write(pages.Bytes(m.coefficients(k)))
	}
	if err != nil {
		return err
	}
	intercept, err := npz.Create(archive, "intercept", npz.Header{Type: npz.Float64, Shape: []int64{outputs}})
	if err != nil {
		return err
	}
	if _, err := intercept.Write(pages.Bytes(m.intercepts())); err != nil {
		return err
	}
	if err := store.AddMember(archive, npz.MetaName, text); err != nil {
		return err
	}
	return archive.Close()
}

// coefficients are the weights of output k, without its intercept.
func (m *Model) coefficients(k int) []float64 {
	outputs := m.Outputs()
	if outputs == 1 {
		return m.Weights[:m.Features]
	}
	return mat.Col(nil, k, mat.NewDense(m.Features, outputs, m.Weights[:m.Features*outputs]))
}

func (m *Model) intercepts() []float64 { return m.Weights[m.Features*m.Outputs():] }

// Load reads a model file.
func Load(path string) (*Model, error) {
	return read(path, func() (*npz.Archive, error) { return npz.Open(path) })
}

// Parse reads the contents of a model file.
func Parse(data []byte) (*Model, error) {
	return read("the model's bytes", func() (*npz.Archive, error) { return npz.OpenBytes(data) })
}

func read(path string, open func() (*npz.Archive, error)) (*Model, error) {
	archive, err := open()
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Input("%s: cannot read the model: %w; give the model.npz of a completed run", path, pathError.Err)
	}
	m := &Model{}
	if err == nil {
		defer archive.Close()
		err = m.read(archive)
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

func (m *Model) read(archive *npz.Archive) error {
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
	outputs := m.Outputs()
	coef, byColumn, err := readArray(archive, "coef", int64(outputs), int64(m.Features))
	if err != nil {
		return err
	}
	intercept, _, err := readArray(archive, "intercept", int64(outputs))
	if err != nil {
		return err
	}
	if outputs > 1 && !byColumn {
		coef = mat.DenseCopyOf(mat.NewDense(outputs, m.Features, coef).T()).RawMatrix().Data
	}
	m.Weights = slices.Concat(coef, intercept)
	if slices.ContainsFunc(m.Weights, func(w float64) bool { return math.IsNaN(w) || math.IsInf(w, 0) }) {
		return errors.New("a weight is not finite")
	}
	return nil
}

func readArray(archive *npz.Archive, name string, shape ...int64) (values []float64, byColumn bool, err error) {
	array, err := archive.Array(name)
	switch {
	case err != nil:
		return nil, false, err
	case array == nil:
		return nil, false, fmt.Errorf("it has no array %s", name)
	case !slices.Equal(array.Shape, shape):
		return nil, false, fmt.Errorf("the array %s has the shape %v, not %v", name, array.Shape, shape)
	}
	values, err = array.ReadAll()
	return values, array.Fortran, err
}
