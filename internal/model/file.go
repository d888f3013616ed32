package model

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
	"gonum.org/v1/gonum/mat"

	"localsgd/internal/fault"
	"localsgd/internal/pages"
	"localsgd/internal/store"
)

// format is the version of the model file.
const format = 1

// Write stores the model as an .npz archive: coef (outputs x features), intercept and meta.json.
func (m *Model) Write(w io.Writer) error {
	meta := m.Meta
	meta.Format = format
	text, err := json.MarshalIndent(meta, "", "  ")
	if err != nil {
		return err
	}
	outputs := m.Outputs()
	weights, intercept := m.Weights[:m.Features*outputs], m.Weights[m.Features*outputs:]
	coef := mat.NewDense(1, len(weights), weights)
	if outputs > 1 {
		coef = mat.DenseCopyOf(mat.NewDense(m.Features, outputs, weights).T())
	}
	archive := zip.NewWriter(w)
	if err := writeArray(archive, "coef.npy", coef); err != nil {
		return err
	}
	if err := writeArray(archive, "intercept.npy", intercept); err != nil {
		return err
	}
	if err := store.AddMember(archive, "meta.json", text); err != nil {
		return err
	}
	return archive.Close()
}

func writeArray(archive *zip.Writer, name string, array any) error {
	member, err := store.NewMember(archive, name)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(member, 1<<16)
	if err := npy.Write(buffered, array); err != nil {
		return err
	}
	return buffered.Flush()
}

// Load reads a model file.
func Load(path string) (*Model, error) {
	archive, err := zip.OpenReader(path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Input("%s: cannot read the model: %w", path, pathError.Err)
	}
	m := &Model{}
	if err == nil {
		defer archive.Close()
		err = m.read(&archive.Reader)
	}
	if m.Format > format {
		return nil, fault.Input("%s: the model has format %d, and this localsgd reads up to %d; use a later version", path, m.Format, format)
	}
	if err != nil {
		return nil, fault.Input("%s: this is not a localsgd model, or it is corrupt (%w); give the model.npz of a completed run", path, err)
	}
	return m, nil
}

func (m *Model) read(archive *zip.Reader) error {
	const largestMeta = 1 << 30
	text, err := store.ReadMember(archive, "meta.json", largestMeta)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &m.Meta); err != nil {
		return fmt.Errorf("meta.json: %w", err)
	}
	if err := m.validate(); err != nil {
		return fmt.Errorf("meta.json: %w", err)
	}
	outputs := m.Outputs()
	coef, byColumn, err := readArray(archive, "coef.npy", outputs, m.Features)
	if err != nil {
		return err
	}
	intercept, _, err := readArray(archive, "intercept.npy", outputs)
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

// readArray allocates nothing on the word of a header: the bytes must be there.
func readArray(archive *zip.Reader, name string, shape ...int) (values []float64, byColumn bool, err error) {
	const largestHeader = 1 << 16
	size := 8
	for _, n := range shape {
		size *= n
	}
	data, err := store.ReadMember(archive, name, size+largestHeader)
	if err != nil {
		return nil, false, err
	}
	array, err := npy.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", name, err)
	}
	described := array.Header.Descr
	if strings.Trim(described.Type, "'") != "<f8" || !slices.Equal(described.Shape, shape) || len(data) <= size {
		return nil, false, fmt.Errorf("%s holds %v of %s in %d bytes, not %v of float64", name, described.Shape, described.Type, len(data), shape)
	}
	values = make([]float64, size/8)
	copy(pages.Bytes(values), data[len(data)-size:])
	return values, described.Fortran, nil
}
