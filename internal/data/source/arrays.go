package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"localsgd/collective"
	"localsgd/internal/data/npz"
	"localsgd/internal/data/source/raw"
)

// arrays is the format of NumPy's .npz archives.
type arrays struct {
	files    []File
	rows     []int64
	matrices []raw.Header
}

// ArraysFormat is the latest version of the files that convert writes.
const ArraysFormat = 3

// ArraysMeta is the meta.json of a converted file. A model's has the same fields, and more.
type ArraysMeta struct {
	// Format is 0 for an archive that has no meta.json.
	Format     int             `json:"format"`
	Features   int             `json:"features"`
	FirstIndex int             `json:"first_index"`
	Weighted   bool            `json:"label_weights,omitempty"`
	Table      json.RawMessage `json:"table,omitempty"`
	IDs        json.RawMessage `json:"ids,omitempty"`
	// Means have stood in for NaN in the original matrix.
	Means []float64 `json:"means,omitempty"`
}

// fromLIBSVM says that the columns stand for indices from FirstIndex on, so that the
// file is read just as its text was.
func (m *ArraysMeta) fromLIBSVM() bool { return m.Format > 0 && m.Table == nil && m.IDs == nil }

func (f *arrays) headers() []raw.Header { return f.matrices }

func openArrays(comm collective.Comm, threads int, files []File) (format, error) {
	type shape struct {
		Rows   int64
		Matrix raw.Matrix
	}
	shapes, err := describe(comm, files, func(i int) (shape, error) {
		m, err := openMatrix(files[i])
		if err != nil {
			return shape{}, named(files[i], err)
		}
		m.close()
		return shape{m.rows, raw.Matrix{
			Features: int(m.features), Dense: m.dense != nil, Labelled: m.labels != nil, FromLIBSVM: m.meta.fromLIBSVM(),
			LabelWeights: m.meta.Weighted, Table: m.meta.Table, IDs: m.meta.IDs, Means: m.meta.Means,
		}}, nil
	})
	if err != nil {
		return nil, err
	}
	f := &arrays{files: files}
	for i, s := range shapes {
		f.rows, f.matrices = append(f.rows, s.Rows), append(f.matrices, raw.Header{Name: files[i].Name, Matrix: &s.Matrix})
	}
	return f, f.verify(comm, threads)
}

func (f File) openArchive() (*npz.Archive, error) {
	if _, err := f.here.check(); err != nil {
		return nil, err
	}
	return npz.Open(f.here.path)
}

// matrix is the arrays of one archive.
type matrix struct {
	archive        *npz.Archive
	meta           ArraysMeta
	rows, features int64
	// There is either dense, or the three arrays of compressed sparse rows.
	dense, values, indices, starts *npz.Array
	// byColumns says that those are compressed sparse columns instead.
	byColumns bool
	// These may be nil.
	labels, weights *npz.Array
}

// firstIndex is the index of column 0.
func (m *matrix) firstIndex() uint32 {
	if m.meta.fromLIBSVM() {
		return uint32(m.meta.FirstIndex)
	}
	return 0
}

func (m *matrix) close() { m.archive.Close() }

func openMatrix(file File) (*matrix, error) {
	archive, err := file.openArchive()
	if err != nil {
		return nil, err
	}
	m := &matrix{archive: archive}
	m.meta, err = ReadArraysMeta(archive)
	if err == nil {
		err = m.findArrays()
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

// ReadArraysMeta reads and checks an archive's meta.json, if it has one.
func ReadArraysMeta(archive *npz.Archive) (meta ArraysMeta, err error) {
	text, err := archive.Meta()
	if errors.Is(err, fs.ErrNotExist) {
		return meta, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &meta)
	}
	switch {
	case meta.Format > ArraysFormat:
		return meta, fmt.Errorf("the file has format %d, and this localsgd reads up to %d; use a later version, or convert the data again",
			meta.Format, ArraysFormat)
	case err == nil && (meta.Format < 1 || meta.FirstIndex < 0 || meta.FirstIndex > 1):
		err = errors.New("its format or first_index is out of range")
	case string(meta.Table) == "null":
		meta.Table = nil
	}
	if err != nil {
		return meta, fmt.Errorf("%s is damaged: %w", npz.MetaName, err)
	}
	return meta, nil
}

func (m *matrix) findArrays() (err error) {
	open := func(names ...string) (array *npz.Array) {
		if err == nil {
			array, err = m.archive.Array(names...)
		}
		return array
	}
	m.labels, m.weights = open("y", "Y", "arr_1"), open("sample_weight")
	m.dense = open("X", "x", "arr_0")
	if m.dense != nil {
		if len(m.dense.Shape) != 2 {
			return fmt.Errorf("the array %s has the shape %v, and needs a row for each example and a column for each feature; reshape it",
				m.dense.Name, m.dense.Shape)
		}
		m.rows, m.features = m.dense.Shape[0], m.dense.Shape[1]
		return nil
	}
	layout := open("format")
	if err == nil && layout != nil && layout.IsText() && layout.Len() == 1 {
		data, _ := layout.Read(nil, 0, 1)
		m.byColumns = layout.Text(data) == "csc"
		if !m.byColumns && layout.Text(data) != "csr" {
			return fmt.Errorf("the sparse matrix has the format %q; save it after .tocsr()", layout.Text(data))
		}
	}
	m.values, m.indices, m.starts = open("data"), open("indices"), open("indptr")
	shape := open("shape")
	if err != nil {
		return err
	}
	if m.values == nil || m.indices == nil || m.starts == nil || shape == nil || shape.Len() != 2 {
		names := m.archive.Names()
		return fmt.Errorf("the archive holds %q, and needs X and y, or SciPy's data, indices, indptr and shape and y",
			strings.Join(names[:min(8, len(names))], ", "))
	}
	sizes, err := shape.ReadAll()
	if err == nil {
		m.rows, m.features = int64(sizes[0]), int64(sizes[1])
	}
	return err
}

func (m *matrix) check() error {
	for _, x := range []*npz.Array{m.dense, m.values, m.indices, m.starts, m.weights} {
		if x != nil && (x.IsText() || x.Kind == 'f' && (x == m.indices || x == m.starts)) {
			return fmt.Errorf("the array %s has the type %s, which does not suit it; save it with .astype(float), "+
				"or .astype(int) for indices", x.Name, x.Type)
		}
	}
	for _, x := range []*npz.Array{m.labels, m.weights} {
		if x != nil && (x.Len() != m.rows || len(x.Shape) == 0 || x.Shape[0] != m.rows) {
			return fmt.Errorf("the array %s has the shape %v, and needs one value for each of the %d rows", x.Name, x.Shape, m.rows)
		}
	}
	switch {
	case m.features < 1 || m.features >= raw.MaxFeatures:
		return fmt.Errorf("the matrix has %d columns, and the limits are 1 and %d", m.features, raw.MaxFeatures-1)
	case m.meta.Format > 0 && int64(m.meta.Features) != m.features:
		return fmt.Errorf("%s speaks of %d features and the matrix has %d; convert the data again",
			npz.MetaName, m.meta.Features, m.features)
	case m.dense != nil && m.features > maxRowValues:
		return errLongRow
	case m.byColumns && (m.rows < 0 || m.labels == nil && m.rows > maxRowValues || m.starts.Len() != m.features+1 ||
		m.values.Len() != m.indices.Len()):
		return fmt.Errorf("a CSC matrix of %d rows and %d columns cannot be read from %d in indptr, %d in indices and %d in data; "+
			"save it after .tocsr()",
			m.rows, m.features, m.starts.Len(), m.indices.Len(), m.values.Len())
	case m.dense == nil && !m.byColumns && (m.rows < 0 || m.starts.Len() != m.rows+1 || m.values.Len() != m.indices.Len()):
		return fmt.Errorf("a sparse matrix of %d rows cannot have %d in indptr, %d in indices and %d in data; save it after .tocsr(), "+
			"or with format=A.format",
			m.rows, m.starts.Len(), m.indices.Len(), m.values.Len())
	}
	return nil
}

// maxRowValues is the array's counterpart of MaxLineBytes.
const maxRowValues = MaxLineBytes / 8

var errLongRow = fmt.Errorf("a row has more than %d values, the limit", maxRowValues)
