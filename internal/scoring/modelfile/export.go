package modelfile

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// ExportJSON writes the model file's contents as one JSON object.
func (m *Model) ExportJSON(w io.Writer) error {
	exported := struct {
		Meta
		Positive     *schema.Label `json:"positive_class,omitempty"`
		FeatureNames []string      `json:"feature_names,omitempty"`
		Intercepts   []float64     `json:"intercept"`
		Coef         [][]float64   `json:"coef"`
	}{Meta: m.Meta, Positive: m.PositiveClass(), FeatureNames: m.FeatureNames(), Intercepts: m.Intercepts()}
	for k := range m.Outputs() {
		exported.Coef = append(exported.Coef, m.coefficients(k))
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(exported)
}

// ExportCSV writes a row for the intercept and for each feature, and a column for each output.
// An offset is a last row, with the weight 1.
func (m *Model) ExportCSV(w io.Writer) error {
	m = m.Dense()
	out, outputs := csv.NewWriter(w), m.Outputs()
	cells := []string{"feature", "weight"}
	if outputs > 1 {
		cells = cells[:1]
		for _, label := range m.Labels {
			cells = append(cells, store.Cell(label.String()))
		}
	}
	_ = out.Write(cells) // Error reports it
	write := func(name string, weights []float64) {
		cells = append(cells[:0], name)
		for _, weight := range weights {
			cells = append(cells, strconv.FormatFloat(weight, 'g', -1, 64))
		}
		_ = out.Write(cells)
	}
	write("(intercept)", m.Intercepts())
	names := m.FeatureNames()
	for feature := range m.Features {
		name := strconv.Itoa(feature + m.FirstIndex)
		if names != nil {
			name = store.Cell(names[feature])
		}
		write(name, m.Weights[feature*outputs:][:outputs])
	}
	if m.Table.Offset() != nil {
		for _, c := range m.Table.Columns {
			if c.Role == schema.RoleOffset {
				write(store.Cell(c.Name), []float64{1})
			}
			if c.Role == schema.RoleExposure {
				write("log("+c.Name+")", []float64{1})
			}
		}
	}
	out.Flush()
	return out.Error()
}

// ExportLIBLINEAR writes a file that LIBLINEAR's predict reads, or refuses a model that
// it cannot hold. The caller should buffer w.
func (m *Model) ExportLIBLINEAR(w io.Writer) error {
	if err := m.fitsLIBLINEAR(); err != nil {
		return fault.Input("LIBLINEAR's format cannot hold this model: %w; export it as json or csv", err)
	}
	solver, labels, weights, outputs := "L2R_LR", slices.Clone(m.Labels), m.Dense().Weights, m.Outputs()
	switch {
	case m.Task == schema.Regression:
		solver = "L2R_L2LOSS_SVR"
	case m.Loss == "hinge":
		solver = "L2R_L1LOSS_SVC_DUAL"
	case m.Task == schema.Binary && !m.HasProbabilities():
		solver = "L2R_L2LOSS_SVC"
	case outputs > 2:
		// This solver also takes the largest score, and LIBLINEAR gives no probabilities
		// for it. Those of L2R_LR would not be softmax's.
		solver = "MCSVM_CS"
	case outputs == 2:
		// Softmax over two classes is logistic in the difference of the scores.
		weights = append(floats.SubTo(make([]float64, m.Features), m.coefficients(1), m.coefficients(0)),
			m.Intercepts()[1]-m.Intercepts()[0])
		outputs = 1
	}
	text := fmt.Appendf(nil, "solver_type %s\nnr_class %d\n", solver, max(2, len(labels)))
	if len(labels) == 2 {
		slices.Reverse(labels) // a score above 0 means the first label listed
	}
	if len(labels) > 0 {
		text = append(text, "label"...)
		for _, label := range labels {
			text = fmt.Appendf(text, " %s", label)
		}
		text = append(text, '\n')
	}
	bias := 1
	if !m.Intercept {
		bias, weights = -1, weights[:len(weights)-outputs]
	}
	text = fmt.Appendf(text, "nr_feature %d\nbias %d\nw\n", m.Features, bias)
	for row := range slices.Chunk(weights, outputs) {
		for _, weight := range row {
			text = append(strconv.AppendFloat(text, weight, 'g', -1, 64), ' ')
		}
		if _, err := w.Write(append(text, '\n')); err != nil {
			return err
		}
		text = text[:0]
	}
	return nil
}

func (m *Model) fitsLIBLINEAR() error {
	if m.Link != "" {
		return fmt.Errorf("it would predict scores, and not the means that the %s link gives", m.Link)
	}
	if c := m.Table.Offset(); c != nil {
		return fmt.Errorf("it has no place for the %s column %q", c.Role, c.Name)
	}
	for _, label := range m.Labels {
		if label.Text != "" || label.Number != math.Trunc(label.Number) || math.Abs(label.Number) > math.MaxInt32 {
			return fmt.Errorf("its labels must be 32-bit integers, and one is %q", label)
		}
	}
	if m.IDs != nil {
		return errors.New("its features count from 1, and those of the training data were ids")
	}
	if m.FirstIndex == 0 {
		return fmt.Errorf("its features count from 1, and those of the training data counted from %d", m.FirstIndex)
	}
	if m.Table != nil {
		if what := m.Table.NeedsCells(); what != "" {
			return fmt.Errorf("it reads only numbers, and the model has %s", what)
		}
	}
	return nil
}
