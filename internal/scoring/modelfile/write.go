package modelfile

import (
	"archive/zip"
	"encoding/json"
	"io"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/npz"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/store"
)

// stretch is the number of weights that are written or read at a time.
const stretch = 1 << 18

// Source gives the weights of a model that is being written, a stretch at a time.
type Source struct {
	// Nonzeros counts the weights that are not 0.
	Nonzeros int
	// Read fills weights with those of one output, for the features from first on.
	Read func(weights []float64, first, output int)
}

// A wide model's weights are compressed if few of them are not 0. NumPy reads them the same either way.
const fewestCompressed, mostlyZeros = 1 << 20, 8

func compressed(weights, nonzeros int) bool {
	return weights >= fewestCompressed && nonzeros <= weights/mostlyZeros
}

// Bytes is about the most that a file needs for so many weights, of which at most nonzeros are not 0.
func Bytes(weights, nonzeros int) int {
	const bytesEach, zerosInAByte = 24, 32
	if compressed(weights, nonzeros) {
		return bytesEach*nonzeros + weights/zerosInAByte
	}
	return 8 * weights
}

// Write stores the model as an .npz archive: coef (outputs x features), intercept, the [Mean] and meta.json.
func (m *Model) Write(w io.Writer) error {
	meta := m.Meta
	meta.Format = format
	text, err := json.MarshalIndent(meta, "", "  ")
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	if err := m.writeWeights(archive); err != nil {
		return err
	}
	if err := writeArray(archive, "intercept", npz.Float64, pages.Bytes(m.Intercepts()), m.Outputs()); err != nil {
		return err
	}
	if err := m.writeMean(archive); err != nil {
		return err
	}
	if err := store.AddMember(archive, npz.MetaName, text); err != nil {
		return err
	}
	return archive.Close()
}

func writeArray(archive *zip.Writer, name string, of npz.Type, data []byte, shape ...int) error {
	header := npz.Header{Type: of}
	for _, size := range shape {
		header.Shape = append(header.Shape, int64(size))
	}
	member, err := npz.Create(archive, name, header)
	if err == nil {
		_, err = member.Write(data)
	}
	return err
}

func (m *Model) writeWeights(archive *zip.Writer) error {
	source, newMember := m.source(), store.NewMember
	if compressed(m.Features*m.Outputs(), source.Nonzeros) {
		newMember = store.NewCompressedMember
	}
	coef, err := newMember(archive, "coef.npy")
	if err == nil {
		err = npz.Header{Type: npz.Float64, Shape: []int64{int64(m.Outputs()), int64(m.Features)}}.Write(coef)
	}
	buffer := make([]float64, min(stretch, m.Features))
	for output := range m.Outputs() {
		for first := 0; first < m.Features && err == nil; first += stretch {
			weights := buffer[:min(stretch, m.Features-first)]
			source.Read(weights, first, output)
			_, err = coef.Write(pages.Bytes(weights))
		}
	}
	return err
}

func (m *Model) source() *Source {
	if m.Source != nil {
		return m.Source
	}
	return &Source{floats.Count(func(weight float64) bool { return weight != 0 }, m.Weights[:len(m.Weights)-m.Outputs()]), m.readOutput}
}
