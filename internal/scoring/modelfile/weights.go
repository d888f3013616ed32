package modelfile

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"localsgd/internal/data/npz"
	"localsgd/internal/sys/subset"
)

// Place is where a feature's weights lie in Weights, in units of Outputs, or -1 if it has none but 0.
func (m *Model) Place(feature uint32) int {
	switch {
	case m.Listed == nil:
		return int(feature)
	case m.Listed.Has(feature):
		return m.Listed.Place(feature)
	}
	return -1
}

// Held lists the features that Weights holds.
func (m *Model) Held() []uint32 {
	if m.Listed != nil {
		return m.Listed.Members()
	}
	features := make([]uint32, m.Features)
	for i := range features {
		features[i] = uint32(i)
	}
	return features
}

// Intercepts has one for each output.
func (m *Model) Intercepts() []float64 { return m.Weights[len(m.Weights)-m.Outputs():] }

// Dense is the same model with a place for every feature.
func (m *Model) Dense() *Model {
	if m.Listed == nil {
		return m
	}
	outputs := m.Outputs()
	weights := make([]float64, (m.Features+1)*outputs)
	for place, feature := range m.Held() {
		copy(weights[int(feature)*outputs:], m.Weights[place*outputs:][:outputs])
	}
	copy(weights[m.Features*outputs:], m.Intercepts())
	return &Model{Meta: m.Meta, Mean: m.Mean, Weights: weights}
}

// readOutput is [Source.Read].
func (m *Model) readOutput(weights []float64, first, output int) {
	for i := range weights {
		weights[i] = m.weight(uint32(first+i), output)
	}
}

func (m *Model) weight(feature uint32, output int) float64 {
	if place := m.Place(feature); place >= 0 {
		return m.Weights[place*m.Outputs()+output]
	}
	return 0
}

// coefficients are the weights of one output, without its intercept.
func (m *Model) coefficients(output int) []float64 {
	weights := make([]float64, m.Features)
	m.readOutput(weights, 0, output)
	return weights
}

func notFinite(weight float64) bool { return math.IsNaN(weight) || math.IsInf(weight, 0) }

// storedWeight is one that a file holds.
type storedWeight struct {
	feature, output uint32
	value           float64
}

// readWeights sets Weights and Listed. It never holds more of the file than a stretch and the non-zeros
// of the features that keep accepts, which are all if it is nil.
func (m *Model) readWeights(archive *npz.Archive, keep func(feature uint32) bool) error {
	outputs, listed := m.Outputs(), subset.New(m.Features)
	coef, err := openArray(archive, "coef", int64(outputs), int64(m.Features))
	if err != nil {
		return err
	}
	var stretches [][]storedWeight
	var found []storedWeight
	err = coef.Each(stretch, func(first int, values []float64) {
		found = found[:0]
		for i, value := range values {
			if math.Float64bits(value) == 0 {
				continue
			}
			w := storedWeight{uint32((first + i) % m.Features), uint32((first + i) / m.Features), value}
			if coef.Fortran {
				w.feature, w.output = uint32((first+i)/outputs), uint32((first+i)%outputs)
			}
			if keep == nil || keep(w.feature) {
				found = append(found, w)
				listed.Add(w.feature)
			}
		}
		stretches = append(stretches, slices.Clone(found))
	})
	if err != nil {
		return err
	}
	intercepts, err := readArray(archive, "intercept", int64(outputs))
	if err != nil {
		return err
	}
	held := m.Features
	if listed.Number(); keep != nil || compressed(m.Features*outputs, listed.Len()*outputs) {
		m.Listed, held = listed, listed.Len()
	}
	m.Weights = append(make([]float64, held*outputs, (held+1)*outputs), intercepts...)
	for _, weights := range stretches {
		for _, w := range weights {
			m.Weights[m.Place(w.feature)*outputs+int(w.output)] = w.value
		}
	}
	if slices.ContainsFunc(m.Weights, notFinite) {
		return errors.New("a weight is not finite")
	}
	return nil
}

func readArray(archive *npz.Archive, name string, shape ...int64) ([]float64, error) {
	array, err := openArray(archive, name, shape...)
	if err != nil {
		return nil, err
	}
	return array.ReadAll()
}

func openArray(archive *npz.Archive, name string, shape ...int64) (*npz.Array, error) {
	array, err := archive.Array(name)
	switch {
	case err != nil:
		return nil, err
	case array == nil:
		return nil, fmt.Errorf("it has no array %s", name)
	case !slices.Equal(array.Shape, shape):
		return nil, fmt.Errorf("the array %s has the shape %v, not %v", name, array.Shape, shape)
	}
	return array, nil
}
