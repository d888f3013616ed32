package modelfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"math"
	"slices"

	"localsgd/internal/data/npz"
	"localsgd/internal/sys/pages"
)

// Mean describes the mean row of the training data, from which a row's score is explained.
type Mean struct {
	// Terms is set for a table. It has what each column, and then each cross, adds to each score of the mean row.
	Terms []float64
	// Of other data, these are the mean row's own non-zeros. The features ascend.
	Features []uint32
	Values   []float64
}

// The members of a model file that hold its [Mean].
const meanTerms, meanIndices, meanValues = "mean_terms", "mean_indices", "mean_values"

func (m *Model) writeMean(archive *zip.Writer) error {
	switch outputs := m.Outputs(); {
	case m.Mean == nil:
		return nil
	case m.Table != nil:
		return writeArray(archive, meanTerms, npz.Float64, pages.Bytes(m.Mean.Terms), len(m.Mean.Terms)/outputs, outputs)
	}
	var indices []byte
	for _, feature := range m.Mean.Features {
		indices = npz.Int64.AppendNumber(indices, float64(feature))
	}
	if err := writeArray(archive, meanIndices, npz.Int64, indices, len(m.Mean.Features)); err != nil {
		return err
	}
	return writeArray(archive, meanValues, npz.Float64, pages.Bytes(m.Mean.Values), len(m.Mean.Values))
}

// readMean leaves Mean nil if the file has none.
func (m *Model) readMean(archive *npz.Archive) error {
	first, err := archive.Array(meanTerms, meanIndices)
	if err != nil || first == nil {
		return err
	}
	mean := &Mean{}
	if m.Table != nil {
		mean.Terms, err = readArray(archive, meanTerms, int64(len(m.Table.Terms())), int64(m.Outputs()))
	} else {
		err = mean.readRow(archive, min(first.Len(), int64(m.Features)), m.Features)
	}
	if slices.ContainsFunc(mean.Terms, notFinite) || slices.ContainsFunc(mean.Values, notFinite) {
		return errors.New("a mean is not finite")
	}
	m.Mean = mean
	return err
}

func (mean *Mean) readRow(archive *npz.Archive, n int64, features int) error {
	indices, err := readArray(archive, meanIndices, n)
	if err != nil {
		return err
	}
	for i, index := range indices {
		if !(index >= 0 && index < float64(features)) || index != math.Trunc(index) || i > 0 && index <= indices[i-1] {
			return fmt.Errorf("the array %s does not list features in order", meanIndices)
		}
		mean.Features = append(mean.Features, uint32(index))
	}
	mean.Values, err = readArray(archive, meanValues, n)
	return err
}
