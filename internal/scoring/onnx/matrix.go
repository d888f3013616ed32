package onnx

import (
	"fmt"
	"math"

	"localsgd/internal/data/schema"
)

// addMatrix adds the one input of an all-numeric model.
func (e *exporter) addMatrix(wide bool) {
	m, means := e.model, e.model.FeatureMeans()
	doc := fmt.Sprintf("The features in the training data's order and units; column 0 is LIBSVM's index %d.", m.FirstIndex)
	if m.Table != nil {
		doc = "The columns that the metadata's features name, in that order and in the training data's units."
		e.addProperty("features", m.FeatureNames())
	}
	if means != nil {
		doc += " NaN is a missing value."
	}
	of := float32Type
	if wide || e.cancels(means) {
		of = float64Type
	}
	x := e.cast(e.input(e.unique("X"), of, m.Features, doc), float64Type)
	if means != nil {
		x = e.op("Where", e.op("IsNaN", x), e.constant(doubles(means, len(means))), x)
	}
	e.addProduct(x, m.Weights[:m.Features*m.Outputs()])
}

// cancels reports whether rounding a typical row to 32 bits could move its prediction by half
// of 1e-5. Without the features' means, the intercept shows how large the other terms are on average.
func (e *exporter) cancels(means []float64) bool {
	const rounding, tolerance = 0x1p-24, 5e-6
	m := e.model
	for k, intercept := range e.weights(m.Features) {
		score, size, unit := intercept, 0.0, 1.0
		for feature, mean := range means {
			term := mean * e.weights(feature)[k]
			score, size = score+term, size+math.Abs(term)
		}
		if means == nil {
			size = math.Abs(intercept)
		} else if m.Task == schema.Regression && m.Link == "" {
			unit = max(1, math.Abs(score))
		}
		if rounding*(size+m.TermSpread) > tolerance*unit {
			return true
		}
	}
	return false
}
