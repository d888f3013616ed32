package matrix

import (
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels"
	"localsgd/kernels/simd"
)

// Tilted is a [kernels.Stepper] whose gradient has two more terms: a constant correction,
// and Pull times the distance from the model at which [Tilted.Correct] was called. Their
// constant part is a dense vector h, the tilt.
//
// The weights are scale*v + drift*h, and the sum of the iterates is u + scaleSum*v + driftSum*h.
// So a step costs only its rows' non-zeros, and one more product with each row.
type Tilted struct {
	m      *Matrix
	shard  *Shard
	config kernels.Config
	pull   float64

	v, u, h                                 []float64
	scale, drift, scaleSum, driftSum        float64
	intercept, interceptSum, interceptTilts []float64

	// These hold a number for each output of each row that is being visited.
	withV, withH, onV, onU []float64
	group                  []float64
	block                  simd.Block
}

// NewTilted returns a stepper at zero, with no correction.
func NewTilted(rows *kernels.Rows, config kernels.Config, pull float64) *Tilted {
	config.Batch = max(1, config.Batch)
	m := New(rows.Layout(), config.Loss.Outputs(), config.Tier)
	t := &Tilted{m: m, shard: Open(rows), config: config, pull: pull, scale: 1, group: pages.Make[float64](m.featureStep)}
	three := func(n int) (_, _, _ []float64) {
		return pages.Make[float64](n), pages.Make[float64](n), pages.Make[float64](n)
	}
	t.v, t.u, t.h = three(m.Len)
	t.intercept, t.interceptSum, t.interceptTilts = three(m.Outputs)
	t.withV, t.onV, t.onU = three(m.Outputs * max(config.Batch, simd.BlockRows))
	t.withH = pages.Make[float64](len(t.withV))
	return t
}

// eachWeight visits the weights' places in a model and in a vector.
func (t *Tilted) eachWeight(visit func(inModel, inVector int)) (weights int) {
	for feature := range t.m.Features {
		for output := range t.m.Outputs {
			visit(weights, t.m.Index(feature, output))
			weights++
		}
	}
	return weights
}

// Correct sets the correction, which is laid out as a model and may be nil, and pulls
// towards the present model. It must follow SetModel.
func (t *Tilted) Correct(correction []float64) {
	floats.ScaleTo(t.h, -t.pull, t.v)
	floats.ScaleTo(t.interceptTilts, -t.pull*t.config.InterceptRate, t.intercept)
	if correction != nil {
		weights := t.eachWeight(func(i, k int) { t.h[k] += correction[i] })
		floats.Add(t.interceptTilts, correction[weights:])
	}
}

// smallestScale bounds the cancellation in the sum of the iterates.
const smallestScale = 1e-4

func needsFold(scale float64) bool {
	return math.Abs(scale) < smallestScale || math.Abs(scale) > 1/smallestScale
}

func (t *Tilted) keep(rate float64) float64 { return 1 - rate*(t.config.L2+t.pull) }

// Step is [kernels.Stepper.Step], with the two further terms.
func (t *Tilted) Step(visits []kernels.Visit, rates []float64) {
	batch, outputs := t.config.Batch, t.m.Outputs
	for len(rates) > 0 {
		steps := t.stepsAtOnce(rates)
		now := visits[:steps*batch]
		t.prefetch(visits, len(now))
		t.multiply(now, steps > 1)
		for j, rate := range rates[:steps] {
			if j > 0 { // the earlier rows of the block have yet to be added to v
				for i, product := range t.block.Gram[j*(j-1)/2:][:j] {
					for k := range outputs {
						t.withV[j*outputs+k] += product * t.onV[i*outputs+k]
					}
				}
			}
			t.step(now[j*batch:][:batch], j*batch*outputs, rate)
		}
		t.addRows(t.v, now, t.onV)
		t.addRows(t.u, now, t.onU)
		visits, rates = visits[len(now):], rates[steps:]
	}
	runtime.KeepAlive(t.shard)
}

// stepsAtOnce lets single dense rows share their passes over the model, unless a fold comes between them.
func (t *Tilted) stepsAtOnce(rates []float64) int {
	if t.m.Sparse || t.config.Batch > 1 {
		return 1
	}
	scale, steps := t.scale, min(len(rates), simd.BlockRows)
	for j, rate := range rates[:steps] {
		scale *= t.keep(rate)
		if needsFold(scale) {
			return max(1, j)
		}
	}
	return steps
}

// prefetch asks for the n rows that come a little later, and for the addresses of later ones still.
func (t *Tilted) prefetch(visits []kernels.Visit, n int) {
	const ahead = 4
	for i := 0; i < n && i+2*ahead < len(visits); i++ {
		t.shard.prefetch(&t.shard.Info[visits[i+ahead].Row], t.m.itemBytes)
		simd.Prefetch(infoAddress(&t.shard.Info[visits[i+2*ahead].Row]), 1)
	}
}

// step finds the factors on v and u of one step's rows, whose numbers start at first.
func (t *Tilted) step(visits []kernels.Visit, first int, rate float64) {
	outputs, interceptRate := t.m.Outputs, t.config.InterceptRate
	gradients := t.withV[first:][:len(visits)*outputs]
	for i, visit := range visits {
		row, scores := &t.shard.Info[visit.Row], gradients[i*outputs:][:outputs]
		for k := range scores {
			scores[k] = t.scale*scores[k] + t.drift*t.withH[first+i*outputs+k] + t.intercept[k]
		}
		t.config.Loss.Gradient(scores, row.Label)
		for k := range scores {
			scores[k] *= row.Weight * float64(visit.Gain) / float64(len(visits))
		}
	}
	t.scale, t.drift = t.keep(rate)*t.scale, t.keep(rate)*t.drift-rate
	if needsFold(t.scale) {
		floats.AddScaled(t.u, t.scaleSum, t.v)
		floats.Scale(t.scale, t.v)
		t.scale, t.scaleSum = 1, 0
	}
	onV := -rate / t.scale
	for k := range outputs {
		slope := t.pull * t.intercept[k]
		for i := k; i < len(gradients); i += outputs {
			slope += gradients[i]
			t.onV[first+i], t.onU[first+i] = onV*gradients[i], -t.scaleSum*onV*gradients[i]
		}
		t.intercept[k] -= rate * (interceptRate*slope + t.interceptTilts[k])
		t.interceptSum[k] += t.intercept[k]
	}
	t.scaleSum, t.driftSum = t.scaleSum+t.scale, t.driftSum+t.drift
}

// Model is [kernels.Stepper.Model].
func (t *Tilted) Model(dst []float64, share float64, add bool) {
	if !add {
		clear(dst)
	}
	onV, onH := share*t.scale, share*t.drift
	weights := t.eachWeight(func(i, k int) { dst[i] += onV*t.v[k] + onH*t.h[k] })
	floats.AddScaled(dst[weights:], share, t.intercept)
}

// SetModel is [kernels.Stepper.SetModel]. It keeps the tilt.
func (t *Tilted) SetModel(model []float64) (squaredNorm float64) {
	weights := t.eachWeight(func(i, k int) {
		t.u[k] += t.scaleSum*t.v[k] + t.driftSum*t.h[k]
		t.v[k] = model[i]
	})
	t.scale, t.drift, t.scaleSum, t.driftSum = 1, 0, 0, 0
	copy(t.intercept, model[weights:])
	return floats.Dot(t.v, t.v)
}

// AddSum is [kernels.Stepper.AddSum].
func (t *Tilted) AddSum(dst []float64) {
	weights := t.eachWeight(func(i, k int) { dst[i] += t.u[k] + t.scaleSum*t.v[k] + t.driftSum*t.h[k] })
	floats.Add(dst[weights:], t.interceptSum)
}

// ClearSum is [kernels.Stepper.ClearSum].
func (t *Tilted) ClearSum() {
	clear(t.u)
	clear(t.interceptSum)
	t.scaleSum, t.driftSum = 0, 0
}

// State returns all that Restore needs to continue bit for bit, in an order that is the same for every layout.
func (t *Tilted) State() []float64 {
	state := slices.Concat([]float64{t.scale, t.drift, t.scaleSum, t.driftSum}, t.intercept, t.interceptSum, t.interceptTilts)
	state = slices.Grow(state, 3*t.m.Features*t.m.Outputs)
	t.eachWeight(func(_, k int) { state = append(state, t.v[k], t.u[k], t.h[k]) })
	return state
}

// Restore returns to a state from State.
func (t *Tilted) Restore(state []float64) {
	t.scale, t.drift, t.scaleSum, t.driftSum, state = state[0], state[1], state[2], state[3], state[4:]
	for _, numbers := range [][]float64{t.intercept, t.interceptSum, t.interceptTilts} {
		state = state[copy(numbers, state):]
	}
	t.eachWeight(func(i, k int) { t.v[k], t.u[k], t.h[k] = state[3*i], state[3*i+1], state[3*i+2] })
}
