package rundir

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/scoring/metrics"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// The files of an evaluation. A run with held-out rows has the curves too.
const (
	EvaluationFile = "evaluation.json"
	ThresholdsFile = "test_thresholds.csv"
	ResidualsFile  = "test_residuals.csv"
)

// Evaluation is evaluation.json. Its format is also that of the curves beside it.
type Evaluation struct {
	Format int `json:"format"`
	metrics.Figures
	// Threshold is set if one was given.
	Threshold      float64          `json:"threshold,omitempty"`
	LargestWeights []metrics.Effect `json:"largest_weights,omitempty"`
}

// Write writes the evaluation as JSON.
func (e *Evaluation) Write(w io.Writer) error {
	e.Format = 1
	return store.WriteJSON(w, e)
}

// Files are the evaluation and its curves.
func (e *Evaluation) Files() []File {
	return append([]File{{Name: EvaluationFile, Write: e.Write}}, CurveFiles(e.Curves)...)
}

// EvaluationFiles are the names of all that an evaluation may have.
var EvaluationFiles = []string{EvaluationFile, ThresholdsFile, ResidualsFile}

// IsEvaluations knows a file of an evaluation by its contents.
func IsEvaluations(path string) bool {
	text, _ := os.ReadFile(path)
	switch filepath.Base(path) {
	case ThresholdsFile:
		return bytes.HasPrefix(text, []byte(strings.Join(thresholdsHeader, ",")+"\n"))
	case ResidualsFile:
		return bytes.HasPrefix(text, []byte(strings.Join(residualsHeader, ",")+"\n")) &&
			IsEvaluations(filepath.Join(filepath.Dir(path), EvaluationFile))
	}
	var e Evaluation
	return json.Unmarshal(text, &e) == nil && e.Format > 0 && e.Rows > 0
}

var (
	thresholdsHeader = []string{"threshold", "recall", "false_positive_rate", "precision"}
	residualsHeader  = []string{"prediction", "label"}
)

// CurveFiles lists the files for those of the curves that have points.
func CurveFiles(curves metrics.Curves) (files []File) {
	var cuts, sample [][]float64
	for _, c := range curves.Cuts {
		cuts = append(cuts, []float64{c.Threshold, c.Recall, c.FalsePositiveRate, c.Precision})
	}
	for _, o := range curves.Sample {
		sample = append(sample, []float64{o.Prediction, o.Label})
	}
	if cuts != nil {
		files = append(files, numbersFile(ThresholdsFile, thresholdsHeader, cuts))
	}
	if sample != nil {
		files = append(files, numbersFile(ResidualsFile, residualsHeader, sample))
	}
	return files
}

func numbersFile(name string, header []string, rows [][]float64) File {
	return File{Name: name, Write: func(w io.Writer) error {
		lines := [][]string{header}
		for _, row := range rows {
			cells := make([]string, len(row))
			for i := range row {
				cells[i] = formatCell(&row[i])
			}
			lines = append(lines, cells)
		}
		return csv.NewWriter(w).WriteAll(lines)
	}}
}

// ReadCurves reads those that a run's summary lists.
func ReadCurves(dir string, s *Summary) (curves metrics.Curves, err error) {
	if slices.Contains(s.Files, ThresholdsFile) {
		err = readNumbers(filepath.Join(dir, ThresholdsFile), thresholdsHeader, func(row []float64) {
			curves.Cuts = append(curves.Cuts, metrics.Cut{Threshold: row[0], Recall: row[1], FalsePositiveRate: row[2], Precision: row[3]})
		})
	} else if slices.Contains(s.Files, ResidualsFile) {
		err = readNumbers(filepath.Join(dir, ResidualsFile), residualsHeader, func(row []float64) {
			curves.Sample = append(curves.Sample, metrics.Outcome{Prediction: row[0], Label: row[1]})
		})
	}
	if err != nil {
		return metrics.Curves{}, err
	}
	return curves, nil
}

// readNumbers visits the rows of a table that starts with some columns.
func readNumbers(path string, header []string, visit func(row []float64)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Input("%s is gone", path)
	} else if err != nil {
		return err
	}
	defer file.Close()
	lines, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return fault.Input("%s: %w", path, err)
	}
	if len(lines) == 0 || !slices.Equal(lines[0][:min(len(header), len(lines[0]))], header) {
		return fault.Input("%s: it does not start with the columns %v", path, header)
	}
	row := make([]float64, len(header))
	for n, cells := range lines[1:] {
		for i := range row {
			if row[i], err = strconv.ParseFloat(cells[i], 64); err != nil {
				return fault.Input("%s:%d: %s is %q, not a number", path, n+2, header[i], cells[i])
			}
		}
		visit(row)
	}
	return nil
}
