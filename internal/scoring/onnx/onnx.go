// Package onnx writes a model as an ONNX graph that holds the encoding of its columns.
// It restates the rules of package schema, and the end-to-end tests hold it to them.
//
// All arithmetic is in 64 bits: weights are in the data's own units, where a year or a
// timestamp cancels most of the intercept's digits.
package onnx

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/fault"
)

// Write encodes the model, or names what ONNX cannot express. With wide, the input of an
// all-numeric model has 64 bits even where 32 seem to be enough.
func Write(w io.Writer, m *modelfile.Model, wide bool) error {
	encoded, err := encode(m, wide)
	if err != nil {
		return fault.Input("ONNX cannot express this model: %w; score it with the Go package localsgd/model, or with predict", err)
	}
	_, err = w.Write(encoded)
	return err
}

// exporter builds the graph of one model.
type exporter struct {
	graph
	model *modelfile.Model
	// terms add up to the scores, less the intercepts.
	terms []string
	// properties are the model's metadata, in JSON.
	properties [][2]string
}

func encode(m *modelfile.Model, wide bool) (message, error) {
	if err := checkExpressible(&m.Schema); err != nil {
		return nil, err
	}
	m = m.Dense()
	e := &exporter{graph: graph{taken: map[string]bool{}}, model: m}
	if m.Table == nil || m.Table.NeedsCells() == "" {
		e.addMatrix(wide)
	} else if err := e.addTable(); err != nil {
		return nil, err
	}
	scores := e.constant(doubles(e.weights(m.Features), m.Outputs()))
	for _, term := range e.terms {
		scores = e.op("Add", scores, term)
	}
	e.addOutputs(e.finite(scores))
	doc := fmt.Sprintf("A linear model that localsgd fitted with the %s loss. The doc string of each input says what it must hold.", m.Loss)
	encoded := modelProto(e.fields, e.hasText, doc, e.properties)
	if len(encoded) > math.MaxInt32 {
		return nil, errors.New("it is larger than the 2 GiB of an ONNX file")
	}
	return encoded, nil
}

func checkExpressible(s *schema.Schema) error {
	if s.IDs != nil {
		return errors.New("its features are sparse or hashed LIBSVM ids, which have no place in a dense input")
	}
	if s.Table == nil {
		return nil
	}
	for _, c := range s.Table.Spans() {
		switch {
		case c.Role == schema.RoleWords:
			return fmt.Errorf("the column %q is free text, and no operator hashes words", c.Name)
		case c.HashBits > 0:
			return fmt.Errorf("the column %q is hashed, and no operator hashes text", c.Name)
		case c.Of != nil && !c.IsInteraction() &&
			(c.Case != "" || s.Table.Columns[c.Of[0]].Case != "" || s.Table.Columns[c.Of[1]].Case != ""):
			return fmt.Errorf("the cross %q tells letter cases apart, which --case ignore would not", c.Name)
		}
	}
	return nil
}

// weights has a feature's weight for each output. After the last feature come the intercepts.
func (e *exporter) weights(feature int) []float64 {
	outputs := e.model.Outputs()
	return e.model.Weights[feature*outputs:][:outputs]
}

// addProduct adds the term of a matrix of values, given a row of weights for each of its columns.
func (e *exporter) addProduct(values string, weights []float64) {
	outputs := e.model.Outputs()
	e.terms = append(e.terms, e.op("MatMul", values, e.constant(doubles(weights, len(weights)/outputs, outputs))))
}

func (e *exporter) addProperty(name string, value any) {
	text, _ := json.Marshal(value) // names and labels always can be
	e.properties = append(e.properties, [2]string{name, string(text)})
}

// finite fails the run where predict refuses a row, since a NaN score would still give a
// label. ONNX has no assertion, but an index out of bounds is an error that names its node.
func (e *exporter) finite(scores string) string {
	const complaint = "an input is infinite, or is NaN where no mean stands in, " +
		"or is an exposure that is not above 0, or a Unix time in another unit"
	bad := e.cast(e.op("IsNaN", e.op("Sub", scores, scores)), int64Type)
	return e.op("Add", scores, e.named(complaint, "Gather", e.constant(doubles([]float64{0}, 1)), bad))
}

func (e *exporter) addOutputs(scores string) {
	m := e.model
	if m.Task == schema.Regression {
		mean := scores
		switch m.Link {
		case schema.LogLink:
			mean = e.op("Exp", scores)
		case schema.LogitLink:
			mean = e.op("Reciprocal", e.op("Add", e.double(1), e.op("Exp", e.op("Neg", scores))))
		}
		e.output("prediction", mean, float64Type, "The predicted mean, in the label's units.", 1)
	} else {
		e.addClasses(scores)
	}
	e.output("scores", scores, float64Type, "The linear scores: one for each class with softmax, and otherwise one.", m.Outputs())
}

func (e *exporter) addClasses(scores string) {
	m := e.model
	if m.Task == schema.Binary { // the first class has the score 0, and wins a tie
		scores = e.op("Mul", scores, e.constant(doubles([]float64{0, 1}, 2)))
	}
	labels, of := labelTensor(&m.Schema)
	best := e.opWith("ArgMax", []string{scores}, intAttribute("axis", 1), intAttribute("keepdims", 0))
	e.output("label", e.op("Gather", e.constant(labels), best), of, "The predicted class.")
	if m.HasProbabilities() {
		e.output("probabilities", e.op("Softmax", scores), float64Type, "One for each class, in the order of the metadata's classes.",
			len(m.Labels))
	}
	e.addProperty("classes", m.Labels)
}

// labelTensor holds integers if all the labels are, and otherwise spells them as predict does.
func labelTensor(s *schema.Schema) (tensor, elementType) {
	if slices.ContainsFunc(s.Labels, func(l schema.Label) bool {
		return l.Text != "" || l.Number != math.Trunc(l.Number) || math.Abs(l.Number) > 1<<53
	}) {
		return texts(s.ClassNames(), len(s.Labels)), stringType
	}
	var numbers []int
	for _, label := range s.Labels {
		numbers = append(numbers, int(label.Number))
	}
	return int64s(numbers, len(numbers)), int64Type
}
