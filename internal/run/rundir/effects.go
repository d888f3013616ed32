package rundir

import (
	"encoding/csv"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"localsgd/internal/scoring/effects"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// EffectsFile is written by a run on a table.
const EffectsFile = "effects.csv"

var effectsHeader = []string{"column", "series", "variable", "level", "value", "share", "effect", "low", "high"}

func numbersOf(p *effects.Point) []*float64 {
	return []*float64{&p.Value, &p.Share, &p.Effect, &p.Low, &p.High}
}

// Effects is the file of some points.
func Effects(points []effects.Point) File {
	return File{Name: EffectsFile, Write: func(w io.Writer) error {
		lines := [][]string{effectsHeader}
		for _, p := range points {
			cells := []string{store.Cell(p.Column), store.Cell(p.Series), store.Cell(p.Variable), store.Cell(p.Level)}
			for _, number := range numbersOf(&p) {
				cell := ""
				if !math.IsNaN(*number) {
					cell = strconv.FormatFloat(*number, 'g', -1, 64)
				}
				cells = append(cells, cell)
			}
			lines = append(lines, cells)
		}
		return csv.NewWriter(w).WriteAll(lines)
	}}
}

// ReadEffects reads a run directory's.
func ReadEffects(dir string) (points []effects.Point, err error) {
	path := filepath.Join(dir, EffectsFile)
	lines, err := readCSV(path)
	if err != nil {
		return nil, err
	} else if len(lines) == 0 || !slices.Equal(lines[0], effectsHeader) {
		return nil, fault.Input("%s: it does not have the columns %v", path, effectsHeader)
	}
	for n, cells := range lines[1:] {
		p := effects.Point{
			Column: store.Uncell(cells[0]), Series: store.Uncell(cells[1]), Variable: store.Uncell(cells[2]), Level: store.Uncell(cells[3]),
		}
		if err := parseCells(numbersOf(&p), cells[4:], effectsHeader[4:]); err != nil {
			return nil, fault.Input("%s:%d: %w", path, n+2, err)
		}
		points = append(points, p)
	}
	return points, nil
}
