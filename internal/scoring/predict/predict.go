// Package predict writes a model's prediction for each row of some files, and measures the
// model on the rows that have labels.
package predict

import (
	"bufio"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// Job says what to predict, and how to write it.
type Job struct {
	Model *modelfile.Model
	// Loss is the value of the model's loss.
	Loss    func(scores []float64, label float64) float64
	Paths   []string
	Columns schema.Choice
	Dialect raw.Dialect
	Threads int

	// Keep names the columns to copy. With any, the output is CSV with a header.
	Keep  []string
	Proba bool
	// Scores asks for the linear scores, before any link.
	Scores bool
	// Threshold, unless it is 0, is the probability above which a row is positive.
	Threshold float64
	// Reasons is the number of columns to name for each row. With any, the output is CSV with a header.
	Reasons   int
	explainer *modelfile.Explainer
}

// Result is what rank 0 has found.
type Result struct {
	Figures *modelfile.Figures
	// Cautions are those of the notes which say that data was lost.
	Notes, Cautions []string
}

// Check refuses what the model, which has the given name, cannot do.
func (j *Job) Check(name string) error {
	m := j.Model
	if j.Reasons > 0 {
		var err error
		if j.explainer, err = m.NewExplainer(); err != nil {
			return fault.Input("%s: %w, or leave out --reasons", name, err)
		}
		j.Reasons = min(j.Reasons, j.explainer.Len())
	}
	if j.Scores && (j.Proba || j.Threshold > 0) {
		return fault.Input("--scores prints the scores in place of labels or probabilities; leave out --proba and --threshold")
	}
	j.Proba = j.Proba && m.Link != schema.LogitLink // whose predictions are probabilities already
	switch {
	case j.Proba && !m.HasProbabilities():
		return fault.Input("%s was trained with the %s loss, which gives no probabilities; leave out --proba, "+
			"or train with --loss logistic or softmax", name, m.Loss)
	case j.Threshold == 0:
	case j.Proba:
		return fault.Input("--threshold chooses labels, and --proba prints probabilities in their place; give one or the other")
	case !m.HasProbabilities() || len(m.Labels) != 2:
		return fault.Input("--threshold needs the probability of one class against another, "+
			"and %s was trained with the %s loss on %d classes; leave it out, or train with --loss logistic",
			name, m.Loss, len(m.Labels))
	}
	return nil
}

// batch is the lines of some rows, and how the labelled ones have fared.
type batch struct {
	Text     []byte
	Outcomes []modelfile.Outcome
}

// Run writes the lines to out, which only rank 0 uses. All ranks call it together, and get the same error.
func (j *Job) Run(comm collective.Comm, out io.Writer) (*Result, error) {
	result, lines := &Result{Figures: j.Model.NewFigures(j.Loss)}, bufio.NewWriterSize(out, 1<<16)
	stream := load.Stream[batch]{
		Paths: j.Paths, Columns: j.Columns, Dialect: j.Dialect, Schema: &j.Model.Schema, FirstUnused: j.Model.FirstUnused(), Keep: j.Keep,
		Threads: j.Threads,
		Begin: func(kept []string) error {
			_, err := lines.Write(j.header(kept))
			return err
		},
		NewAdder: func() func(*batch, *load.StreamRow) { return j.newAdder(result.Figures) },
		Take: func(b *batch) error {
			for _, outcome := range b.Outcomes {
				result.Figures.Count(outcome)
			}
			_, err := lines.Write(b.Text)
			return err
		},
	}
	var err error
	result.Notes, err = stream.Run(comm)
	result.Cautions = stream.Cautions
	// The rows before a bad one keep their predictions, and no line is left half written.
	if flushErr := cluster.OnRoot(comm, lines.Flush); err == nil {
		err = flushErr
	}
	if j.Proba && !j.hasHeader() {
		result.Notes = append(result.Notes, "each line holds the probability of "+strings.Join(j.scoredClasses(), ", "))
	}
	return result, err
}

func (j *Job) classes() (names []string) {
	for _, label := range j.Model.Labels {
		names = append(names, strings.NewReplacer("\n", " ", "\r", " ").Replace(label.String())) // an array's label may hold any text
	}
	return names
}

// scoredClasses are those that have a probability printed.
func (j *Job) scoredClasses() []string { return j.classes()[len(j.Model.Labels)-j.Model.Outputs():] }

func (j *Job) hasHeader() bool { return len(j.Keep) > 0 || j.explainer != nil }

func (j *Job) header(kept []string) (line []byte) {
	if !j.hasHeader() {
		return nil
	}
	own := []string{"prediction"}
	ofClasses := func(prefix string) (names []string) {
		for _, class := range j.scoredClasses() {
			names = append(names, prefix+class)
		}
		return names
	}
	switch {
	case j.Proba:
		own = ofClasses("probability_")
	case j.Scores && j.Model.Task == schema.Regression:
		own = []string{"score"}
	case j.Scores:
		own = ofClasses("score_")
	}
	for k := range j.Reasons {
		own = append(own, "reason_"+strconv.Itoa(k+1), "effect_"+strconv.Itoa(k+1))
	}
	for _, name := range slices.Concat(kept, own) {
		line = append(appendCell(line, []byte(name)), ',')
	}
	return append(line[:len(line)-1], '\n')
}

func (j *Job) newAdder(figures *modelfile.Figures) func(*batch, *load.StreamRow) {
	m := j.Model
	scores, classes := make([]float64, m.Outputs()), j.classes()
	for i, name := range classes {
		classes[i] = string(appendCell(nil, []byte(name)))
	}
	var reasons []modelfile.Effect
	return func(b *batch, row *load.StreamRow) {
		m.Score(scores, &row.Row.Row)
		if j.Reasons > 0 {
			reasons = j.explainer.Reasons(reasons, &row.Row.Row, m.Output(scores), j.Reasons)
		}
		class := m.Class(scores)
		var outcome modelfile.Outcome
		if row.Known {
			outcome = figures.Judge(scores, row.Target, row.Weight)
		}
		if j.Proba || j.Threshold > 0 {
			m.ToProbabilities(scores)
		} else if !j.Scores {
			scores[0] = m.Link.Mean(scores[0])
		}
		if j.Threshold > 0 {
			class = 0
			if scores[len(scores)-1] > j.Threshold {
				class = 1
			}
			outcome.Right = class == outcome.Class
		}
		if row.Known {
			b.Outcomes = append(b.Outcomes, outcome)
		}
		for _, text := range row.Kept {
			b.Text = append(appendCell(b.Text, text), ',')
		}
		if j.Proba || j.Scores || m.Task == schema.Regression {
			b.Text = appendNumbers(b.Text, scores)
		} else {
			b.Text = append(b.Text, classes[class]...)
		}
		b.Text = append(j.appendReasons(b.Text, reasons), '\n')
	}
}

// appendReasons leaves the cells empty where fewer columns move the score than were asked for.
func (j *Job) appendReasons(line []byte, reasons []modelfile.Effect) []byte {
	for _, reason := range reasons {
		line = appendCell(append(line, ','), []byte(j.explainer.Name(reason.Term)))
		line = appendNumbers(append(line, ','), []float64{reason.Size})
	}
	for range j.Reasons - len(reasons) {
		line = append(line, ",,"...)
	}
	return line
}

// appendCell writes a cell of CSV that a spreadsheet will not run.
func appendCell(line, text []byte) []byte {
	safe := string(text)
	if safe != "" && strings.IndexByte("=+-@\t\r\n ", safe[0]) >= 0 {
		safe = store.Cell(safe)
	}
	// Spreadsheets in many countries cut cells at semicolons and tabs too.
	if strings.ContainsAny(safe, "\",;\t\r\n") {
		safe = `"` + strings.ReplaceAll(safe, `"`, `""`) + `"`
	}
	return append(line, safe...)
}

func appendNumbers(text []byte, numbers []float64) []byte {
	for k, number := range numbers {
		if k > 0 {
			text = append(text, ',')
		}
		// Large values are written out, as a spreadsheet would show them.
		notation := byte('g')
		if size := math.Abs(number); size >= 1 && size < 1e21 {
			notation = 'f'
		}
		text = strconv.AppendFloat(text, number, notation, -1, 64)
	}
	return text
}
