// Package model loads a model that localsgd trained, and scores new data with the rules
// of the predict command.
//
// It is pure Go: it needs neither cgo, MPI nor BLAS. A [Model] and a [Table] never change,
// and may be used from any number of goroutines.
package model

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/libsvm"
	"localsgd/internal/data/source/raw"
	stored "localsgd/internal/scoring/modelfile"
	"localsgd/internal/scoring/onnx"
	"localsgd/internal/sys/fault"
)

// Model is a trained linear model, with all that is needed to read new data as its
// training data was read.
type Model struct {
	stored          *stored.Model
	classes         []string
	vectors, libsvm *scorer
	// reasons is the number that a prediction gets, from the explainer.
	reasons   int
	explainer *stored.Explainer
}

// Prediction is what a model says of one row.
type Prediction struct {
	// Class is the predicted one of [Model.Classes], or empty for a regression.
	Class string
	// Value is the prediction of a regression, and otherwise 0. It is a mean or a quantile in the
	// label's units, also where the score is its logarithm or log-odds.
	Value float64
	// Probabilities has one for each of [Model.Classes]. It is nil if the model's loss gives none.
	Probabilities []float64
	// Scores are the linear scores: one for each class of a softmax model, and otherwise
	// just one, which is above 0 for the second class.
	Scores []float64
	// Missing counts the cells that were filled in. Unseen counts the categories and
	// features that the training data lacked, which were left out.
	Missing, Unseen int
	// Reasons is nil unless the model is from [Model.WithReasons].
	Reasons []Reason
}

// Reason is a column, and how far it moves a row's score from that of the training data's mean row.
// With softmax, the score is the predicted class's.
type Reason struct {
	// Column names a table's column or cross, or gives the index that a feature had in the training data.
	Column string
	Effect float64
}

// Load reads the model.npz of a run.
func Load(path string) (*Model, error) { return newModel(stored.Load(path)) }

// Parse is [Load] for the contents of that file, as go:embed or a database gives them.
func Parse(data []byte) (*Model, error) { return newModel(stored.Parse(data)) }

func newModel(file *stored.Model, err error) (*Model, error) {
	if err != nil {
		return nil, err
	}
	m := &Model{stored: file}
	for _, label := range file.Labels {
		m.classes = append(m.classes, label.String())
	}
	return m.withScorers(), nil
}

func (m *Model) withScorers() *Model {
	m.vectors = m.newScorer(raw.Header{Name: "the vector", Matrix: &raw.Matrix{Features: m.Features()}})
	m.libsvm = m.newScorer(raw.Header{Name: "the LIBSVM row"})
	return m
}

// WithReasons returns the same model, whose predictions also name the k columns that move the score
// most, the largest first, as predict --reasons does. There are fewer if fewer have any effect.
func (m *Model) WithReasons(k int) (*Model, error) {
	if k < 1 {
		return nil, fmt.Errorf("the number of reasons is %d; give 1 or more", k)
	}
	explainer, err := m.stored.NewExplainer()
	if err != nil {
		return nil, err
	}
	return (&Model{stored: m.stored, classes: m.classes, reasons: k, explainer: explainer}).withScorers(), nil
}

// Classes lists the labels of a classifier, as the training data had them. Of two, the
// second is the positive one. It is nil for a regression.
func (m *Model) Classes() []string { return slices.Clone(m.classes) }

// Features is the length of the vectors that [Model.Predict] takes.
func (m *Model) Features() int { return m.stored.Features }

// Predict scores a vector, whose features are in the order and the units of the training
// data. A model of a table with more than plain numbers needs [Model.Table] instead, and
// one of LIBSVM ids needs [Model.PredictLIBSVM].
func (m *Model) Predict(vector []float64) (Prediction, error) {
	if m.vectors.refusal == nil && len(vector) != m.Features() {
		return Prediction{}, fmt.Errorf("the vector has %d values and the model has %d features", len(vector), m.Features())
	}
	var record raw.Record
	record.Row.SetDense(vector, 1, len(vector), 0)
	if err := record.Row.CheckFinite(); err != nil {
		return Prediction{}, err
	}
	return m.vectors.predict(&record)
}

// PredictLIBSVM scores one line of a LIBSVM file, such as "1 3:0.5 7:1". The label may be left out.
func (m *Model) PredictLIBSVM(line string) (Prediction, error) {
	text := slices.Grow([]byte(strings.TrimSuffix(line, "\n")+"\n"), decimal.Slack)
	var record raw.Record
	rows := 0
	err := libsvm.Each(text, &record, func(*raw.Record) error {
		rows++
		return nil
	})
	if err != nil {
		return Prediction{}, err
	}
	if rows != 1 {
		return Prediction{}, fmt.Errorf("the text holds %d LIBSVM rows; give exactly one", rows)
	}
	return m.libsvm.predict(&record)
}

// Export writes the model for other tools, as the export command does. The format is
// "json", "csv", "liblinear", "onnx" or "onnx64". Nothing is written of a model that the format cannot hold.
func (m *Model) Export(w io.Writer, format string) error {
	export := map[string]func(io.Writer) error{
		"json": m.stored.ExportJSON, "csv": m.stored.ExportCSV, "liblinear": m.stored.ExportLIBLINEAR,
		"onnx":   func(w io.Writer) error { return onnx.Write(w, m.stored, false) },
		"onnx64": func(w io.Writer) error { return onnx.Write(w, m.stored, true) },
	}[format]
	if export == nil {
		return fault.Input("there is no export format %q; choose json, csv, liblinear, onnx or onnx64", format)
	}
	out := bufio.NewWriter(w)
	if err := export(out); err != nil {
		return err
	}
	return out.Flush()
}

// scorer takes records of one kind through the steps that the predict command takes.
type scorer struct {
	model     *Model
	decoder   *schema.Decoder
	conformer *schema.Conformer
	// refusal says why the model cannot read this kind of record.
	refusal error
}

func (m *Model) newScorer(header raw.Header) *scorer {
	decoder, _, err := schema.NewDecoder([]raw.Header{header}, schema.Request{Known: &m.stored.Schema})
	if err != nil {
		return &scorer{refusal: err}
	}
	return &scorer{model: m, decoder: decoder, conformer: decoder.Conformer(&m.stored.Schema)}
}

func (s *scorer) predict(record *raw.Record) (Prediction, error) {
	if s.refusal != nil {
		return Prediction{}, s.refusal
	}
	var row schema.Row
	if err := s.decoder.Decode(record, &row); err != nil {
		return Prediction{}, err
	}
	dropped, err := s.conformer.ForScoring(&row)
	if err != nil {
		return Prediction{}, err
	}
	m := s.model.stored
	p := Prediction{Scores: make([]float64, m.Outputs()), Missing: row.Missing, Unseen: row.Unseen + dropped}
	m.Score(p.Scores, &row.Row)
	if e := s.model.explainer; e != nil {
		for _, effect := range e.Reasons(nil, &row.Row, m.Output(p.Scores), s.model.reasons) {
			p.Reasons = append(p.Reasons, Reason{e.Name(effect.Term), effect.Size})
		}
	}
	if m.Task == schema.Regression {
		p.Value = m.Link.Mean(p.Scores[0])
		return p, nil
	}
	p.Class = s.model.classes[m.Class(p.Scores)]
	if m.HasProbabilities() {
		p.Probabilities = slices.Clone(p.Scores)
		if m.Task == schema.Binary { // the first class's log-odds are the second's, negated
			p.Probabilities = []float64{-p.Scores[0], p.Scores[0]}
		}
		m.ToProbabilities(p.Probabilities)
	}
	return p, nil
}
