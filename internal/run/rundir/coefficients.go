package rundir

import (
	"encoding/csv"
	"fmt"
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
	lines, err := readCSV(path)
	if err != nil {
		return nil, err
	}
	class := len(inference.Header) - 1
	if len(lines) == 0 || !slices.Equal(lines[0], inference.Header) && !slices.Equal(lines[0], inference.Header[:class]) {
		return nil, fault.Input("%s: it does not have the columns %v", path, inference.Header[:class])
	}
	for n, cells := range lines[1:] {
		c := inference.Coefficient{Feature: cells[0], Class: append(cells, "")[class]}
		if err := parseCells(c.Numbers(), cells[1:], inference.Header[1:]); err != nil {
			return nil, fault.Input("%s:%d: %w", path, n+2, err)
		}
		coefficients = append(coefficients, c)
	}
	return coefficients, nil
}

func readCSV(path string) ([][]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, fault.Input("%s: %w", path, err)
	}
	return lines, nil
}

// parseCells takes an empty cell for NaN.
func parseCells(numbers []*float64, cells, names []string) (err error) {
	for i, number := range numbers {
		if cells[i] == "" {
			*number = math.NaN()
		} else if *number, err = strconv.ParseFloat(cells[i], 64); err != nil {
			return fmt.Errorf("%s is %q, not a number", names[i], cells[i])
		}
	}
	return nil
}
