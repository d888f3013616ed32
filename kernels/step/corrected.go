package step

import (
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// CorrectedStepper is a [Stepper] whose gradient has two more terms: a constant correction,
// and Pull times the distance from the model at which [CorrectedStepper.Correct] was called. Their
// constant part is a dense vector h.
//
// The weights are scale*v + drift*h, and the sum of the iterates is u + scaleSum*v + driftSum*h.
// So a step costs only its rows' non-zeros, and one more product with each row.
type CorrectedStepper struct {
	rowWork
	config Config
	pull   float64

	v, u, h                                 []float64
	scale, drift, scaleSum, driftSum        float64
	intercept, interceptSum, interceptTerms []float64

	// These hold a number for each output of each row that is being visited.
	withV, withH, onV, onU []float64
}

// NewCorrected returns a stepper at zero, with no correction.
func NewCorrected(shard *rows.Shard, config Config, pull float64) *CorrectedStepper {
	config.Batch = max(1, config.Batch)
	t := &CorrectedStepper{rowWork: newRowWork(shard, config), config: config, pull: pull, scale: 1}
	m := t.m
	three := func(n int) (_, _, _ []float64) {
		return pages.Make[float64](n), pages.Make[float64](n), pages.Make[float64](n)
	}
	t.v, t.u, t.h = three(m.Len)
	t.intercept, t.interceptSum, t.interceptTerms = three(m.Outputs)
	t.withV, t.onV, t.onU = three(m.Outputs * max(config.Batch, simd.BlockRows))
	t.withH = pages.Make[float64](len(t.withV))
	return t
}

// Correct sets the correction, which is laid out as a model and may be nil, and pulls
// towards the present model. It must follow SetModel.
func (t *CorrectedStepper) Correct(correction []float64) {
	floats.ScaleTo(t.h, -t.pull, t.v)
	floats.ScaleTo(t.interceptTerms, -t.pull*t.config.InterceptRate, t.intercept)
	if correction != nil {
		weights := t.eachWeight(func(i, k int) { t.h[k] += correction[i] })
		floats.Add(t.interceptTerms, correction[weights:])
	}
}

func (t *CorrectedStepper) keep(rate float64) float64 { return 1 - rate*(t.config.L2+t.pull) }

// Step is [Stepper.Step], with the two further terms.
func (t *CorrectedStepper) Step(visits []Visit, rates []float64) {
	batch, outputs := t.config.Batch, t.m.Outputs
	for len(rates) > 0 {
		steps := t.stepsAtOnce(rates)
		now := visits[:steps*batch]
		t.prefetch(visits, len(now))
		t.multiply(t.withH, now, t.h)
		if steps > 1 {
			t.multiplyBlock(now)
		} else {
			t.multiply(t.withV, now, t.v)
		}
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

// multiplyBlock sets withV for one block of dense rows, and leaves their products with each other in the block.
func (t *CorrectedStepper) multiplyBlock(visits []Visit) {
	t.eachBlock(visits, func(_, rows, output, values int) {
		at := output * t.m.OutputStep
		t.block.OnV, t.block.OnU = [simd.BlockRows]float64{}, [simd.BlockRows]float64{}
		t.m.Routines.Step(&t.v[at], &t.u[at], values, &t.block)
		for i := range rows {
			t.withV[i*t.m.Outputs+output] = t.block.Dots[i]
		}
	})
}

// stepsAtOnce lets single dense rows share their passes over the model, unless a fold comes between them.
func (t *CorrectedStepper) stepsAtOnce(rates []float64) int {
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

// step finds the factors on v and u of one step's rows, whose numbers start at first.
func (t *CorrectedStepper) step(visits []Visit, first int, rate float64) {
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
		t.intercept[k] -= rate * (interceptRate*slope + t.interceptTerms[k])
		t.interceptSum[k] += t.intercept[k]
	}
	t.scaleSum, t.driftSum = t.scaleSum+t.scale, t.driftSum+t.drift
}

// Model is [Stepper.Model].
func (t *CorrectedStepper) Model(dst []float64, share float64, add bool) {
	if !add {
		clear(dst)
	}
	onV, onH := share*t.scale, share*t.drift
	weights := t.eachWeight(func(i, k int) { dst[i] += onV*t.v[k] + onH*t.h[k] })
	floats.AddScaled(dst[weights:], share, t.intercept)
}

// SetModel is [Stepper.SetModel]. It keeps h.
func (t *CorrectedStepper) SetModel(model []float64) (squaredNorm float64) {
	weights := t.eachWeight(func(i, k int) {
		t.u[k] += t.scaleSum*t.v[k] + t.driftSum*t.h[k]
		t.v[k] = model[i]
	})
	t.scale, t.drift, t.scaleSum, t.driftSum = 1, 0, 0, 0
	copy(t.intercept, model[weights:])
	return floats.Dot(t.v, t.v)
}

// AddSum is [Stepper.AddSum].
func (t *CorrectedStepper) AddSum(dst []float64) {
	weights := t.eachWeight(func(i, k int) { dst[i] += t.u[k] + t.scaleSum*t.v[k] + t.driftSum*t.h[k] })
	floats.Add(dst[weights:], t.interceptSum)
}

// ClearSum is [Stepper.ClearSum].
func (t *CorrectedStepper) ClearSum() {
	clear(t.u)
	clear(t.interceptSum)
	t.scaleSum, t.driftSum = 0, 0
}

// State returns all that Restore needs to continue bit for bit, in an order that is the same for every layout.
func (t *CorrectedStepper) State() []float64 {
	state := slices.Concat([]float64{t.scale, t.drift, t.scaleSum, t.driftSum}, t.intercept, t.interceptSum, t.interceptTerms)
	state = slices.Grow(state, 3*t.m.Features*t.m.Outputs)
	t.eachWeight(func(_, k int) { state = append(state, t.v[k], t.u[k], t.h[k]) })
	return state
}

// Restore returns to a state from State.
func (t *CorrectedStepper) Restore(state []float64) {
	t.scale, t.drift, t.scaleSum, t.driftSum, state = state[0], state[1], state[2], state[3], state[4:]
	for _, numbers := range [][]float64{t.intercept, t.interceptSum, t.interceptTerms} {
		state = state[copy(numbers, state):]
	}
	t.eachWeight(func(i, k int) { t.v[k], t.u[k], t.h[k] = state[3*i], state[3*i+1], state[3*i+2] })
}
