package step

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
)

// point is a model whose weights are in the layout of package matrix.
type point struct{ weights, intercept []float64 }

func (t *rowWork) newPoint() point {
	numbers := pages.Make[float64](t.m.Len + t.m.Outputs)
	return point{numbers[:t.m.Len], numbers[t.m.Len:]}
}

func (t *rowWork) setPoint(p point, model []float64) {
	if t.m.Outputs == 1 {
		copy(p.weights, model[:t.m.Features])
	} else {
		t.eachWeight(func(i, k int) { p.weights[k] = model[i] })
	}
	copy(p.intercept, model[t.m.Features*t.m.Outputs:])
}

// addPoint adds multiples of a point's weights and intercepts to a model.
func (t *rowWork) addPoint(model []float64, p point, onWeights, onIntercept float64) {
	weights := t.m.Features * t.m.Outputs
	if t.m.Outputs == 1 {
		floats.AddScaled(model[:weights], onWeights, p.weights[:weights])
	} else {
		t.eachWeight(func(i, k int) { model[i] += onWeights * p.weights[k] })
	}
	for k, intercept := range p.intercept {
		model[weights+k] += onIntercept * intercept
	}
}

func (t *rowWork) modelOf(p point) []float64 {
	model := make([]float64, (t.m.Features+1)*t.m.Outputs)
	t.addPoint(model, p, 1, 1)
	return model
}

// differentiate turns a visit's scores into a share of the derivatives of its weighted loss.
func (t *rowWork) differentiate(config *Config, scores []float64, visit Visit, share float64) {
	row := &t.shard.Info[visit.Row]
	config.Loss.Gradient(scores, row.Label)
	for k := range scores {
		scores[k] *= share * row.Weight * float64(visit.Gain)
	}
}
