package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"localsgd/internal/report"
	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/scoring/metrics"
)

// printTest gives the figures of a run's held-out rows, if it has any. The first line is the
// one that scripts have always read.
func printTest(w io.Writer, test *metrics.Figures) {
	if test == nil {
		return
	}
	switch {
	case test.Accuracy != nil:
		line(w, "test", "accuracy %.2f%%, loss %.6g", 100**test.Accuracy, test.Loss)
	case test.Coverage != nil:
		line(w, "test", "coverage %.2f%%, loss %.6g", 100**test.Coverage, test.Loss)
	case test.RMSE != nil:
		line(w, "test", "RMSE %.6g, loss %.6g", *test.RMSE, test.Loss)
	default:
		line(w, "test", "RMSE too large for a 64-bit number, loss %.6g", test.Loss)
	}
	var parts []string
	for _, part := range []struct {
		format string
		figure *float64
	}{
		{"AUC %.4f", test.AUC}, {"PR-AUC %.4f", test.PRAUC}, {"MAE %.6g", test.MAE}, {"R² %.4f", test.R2}, {"deviance %.6g", test.Deviance},
		{"loss of the best constant %.6g", test.BaselineLoss},
	} {
		if part.figure != nil {
			parts = append(parts, fmt.Sprintf(part.format, *part.figure))
		}
	}
	if parts != nil {
		line(w, "", "%s", strings.Join(parts, ", "))
	}
	if test.MeanPrediction != nil && test.MeanLabel != nil {
		line(w, "", "mean prediction %.5g, mean label %.5g", *test.MeanPrediction, *test.MeanLabel)
	}
}

// printCoefficients leaves a long table to its file.
func printCoefficients(w io.Writer, dir string, found *inference.Result) {
	if found == nil {
		return
	}
	line(w, "table", "%s, with %s", filepath.Join(dir, rundir.CoefficientsFile), counted(len(found.Coefficients), "coefficient"))
	if table := report.CoefficientTable(&found.Summary, found.Coefficients); !table.Folded {
		fmt.Fprint(w, "\n", table)
	}
}
