package rundir

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"localsgd/internal/scoring/inference"
	"localsgd/internal/sys/fault"
)

// CoefficientsFile is written by a run with standard errors.
const CoefficientsFile = "coefficients.csv"

// ReadCoefficients reads a run directory's. A name keeps any apostrophe that guards it.
func ReadCoefficients(dir string) (coefficients []inference.Coefficient, err error) {
	path := filepath.Join(dir, CoefficientsFile)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, fault.Input("%s: %w", path, err)
	}
	class := len(inference.Header) - 1
	if len(lines) == 0 || !slices.Equal(lines[0], inference.Header) && !slices.Equal(lines[0], inference.Header[:class]) {
		return nil, fault.Input("%s: it does not have the columns %v", path, inference.Header[:class])
	}
	for n, cells := range lines[1:] {
		c := inference.Coefficient{Feature: cells[0], Class: append(cells, "")[class]}
		for i, number := range c.Numbers() {
			if cell := cells[1+i]; cell == "" {
				*number = math.NaN()
			} else if *number, err = strconv.ParseFloat(cell, 64); err != nil {
				return nil, fault.Input("%s:%d: %s is %q, not a number", path, n+2, inference.Header[1+i], cell)
			}
		}
		coefficients = append(coefficients, c)
	}
	return coefficients, nil
}
