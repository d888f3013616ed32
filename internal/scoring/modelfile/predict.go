package modelfile

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
)

// Score writes a row's scores, of which there are Outputs. A regression's prediction is
// the mean that its link gives for the score.
func (m *Model) Score(scores []float64, row *raw.Row) {
	outputs := len(scores)
	copy(scores, m.Weights[len(m.Weights)-outputs:])
	if outputs == 1 {
		sum := 0.0
		for k, feature := range row.Index {
			if place := m.Place(feature); place >= 0 {
				sum += row.Values[k] * m.Weights[place]
			}
		}
		scores[0] += sum + row.Offset
		return
	}
	for k, feature := range row.Index {
		if place := m.Place(feature); place >= 0 {
			floats.AddScaled(scores, row.Values[k], m.Weights[place*outputs:][:outputs])
		}
	}
}

// Class is the place in Labels of the class that the scores favour.
func (m *Model) Class(scores []float64) int {
	if m.Task == schema.Binary && scores[0] > 0 {
		return 1
	}
	return floats.MaxIdx(scores)
}

// HasProbabilities reports whether the scores are log-odds: that is, whether the model was
// trained with its task's cross-entropy. Any other loss gives scores and classes alone.
func (m *Model) HasProbabilities() bool {
	return m.Task == schema.Binary && m.Loss == "logistic" || m.Task == schema.Multiclass && m.Loss == "softmax"
}

// ToProbabilities replaces a row's scores: by the positive class's probability for a
// binary task, and otherwise by each class's.
func (m *Model) ToProbabilities(scores []float64) {
	if m.Task == schema.Binary {
		for k, score := range scores {
			scores[k] = 1 / (1 + math.Exp(-score))
		}
		return
	}
	total := floats.LogSumExp(scores)
	for k, score := range scores {
		scores[k] = math.Exp(score - total)
	}
}
