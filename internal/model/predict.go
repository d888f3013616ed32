package model

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/internal/dataset"
)

// Score writes a row's scores, of which there are Outputs.
func (m *Model) Score(scores []float64, row *dataset.Row) {
	outputs := len(scores)
	copy(scores, m.Weights[m.Features*outputs:])
	if outputs == 1 {
		sum := 0.0
		for k, feature := range row.Index {
			sum += row.Values[k] * m.Weights[feature]
		}
		scores[0] += sum
		return
	}
	for k, feature := range row.Index {
		floats.AddScaled(scores, row.Values[k], m.Weights[int(feature)*outputs:][:outputs])
	}
}

// Class is the place in Labels of the class that the scores favour.
func (m *Model) Class(scores []float64) int {
	if m.Task == dataset.Binary && scores[0] > 0 {
		return 1
	}
	return floats.MaxIdx(scores)
}
