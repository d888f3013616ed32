package step

import (
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// weights holds a stepper's v and u, arranged for the way rows touch them.
//
// Dense rows sweep each output's whole vector:
//
//	v[output 0] .. v[output K-1]   u[output 0] .. u[output K-1]     stride numbers each
//
// Sparse rows touch a few features, so all that belongs to one lies together:
//
//	v[0,:] u[0,:]   v[1,:] u[1,:]   ...                             groupSize(K) numbers each
type weights struct {
	data              []float64
	features, outputs int
	// v[feature, output] is at feature*featureStep + output*outputStep, and u is toU further on.
	featureStep, outputStep, toU int
}

func newWeights(layout rows.Layout, outputs int) weights {
	w := weights{features: layout.Features, outputs: outputs}
	if layout.Sparse {
		w.featureStep, w.outputStep, w.toU = 2*groupSize(outputs), 1, groupSize(outputs)
		w.data = pages.Make[float64](w.featureStep * max(1, layout.Features))
	} else {
		w.featureStep, w.outputStep, w.toU = 1, layout.Stride(), outputs*layout.Stride()
		w.data = pages.Make[float64](2 * w.toU)
	}
	return w
}

// groupSize pads several outputs with zeros to whole vectors.
func groupSize(outputs int) int {
	if outputs == 1 {
		return 1
	}
	return (outputs + simd.GroupLanes - 1) / simd.GroupLanes * simd.GroupLanes
}

// each visits v and u in the order of a model. The methods that run every round
// spell this loop out, with faster forms for one output.
func (w weights) each(visit func(i int, v, u *float64)) {
	for feature := range w.features {
		for output := range w.outputs {
			at := feature*w.featureStep + output*w.outputStep
			visit(feature*w.outputs+output, &w.data[at], &w.data[at+w.toU])
		}
	}
}

func (w weights) contiguous() bool { return w.outputs == 1 && w.featureStep == 1 }
func (w weights) paired() bool     { return w.outputs == 1 && w.featureStep == 2 }

func (w weights) pairs() [][2]float64 {
	return unsafe.Slice((*[2]float64)(unsafe.Pointer(&w.data[0])), w.features)
}

// fold moves the scalars into the vectors: u += count*v, then v *= scale.
func (w weights) fold(scale, count float64) {
	w.each(func(_ int, v, u *float64) {
		*u += count * *v
		*v *= scale
	})
}

func (w weights) clearU() { w.each(func(_ int, _, u *float64) { *u = 0 }) }

// combine writes onV*v + onU*u to dst, or adds it.
func (w weights) combine(dst []float64, onV, onU float64, add bool) {
	switch {
	case w.contiguous() && onU == 0 && add:
		floats.AddScaled(dst, onV, w.data[:w.features])
	case w.contiguous() && onU == 0:
		floats.ScaleTo(dst, onV, w.data[:w.features])
	case w.paired() && onU == 0 && add:
		for i, pair := range w.pairs()[:len(dst)] {
			dst[i] += onV * pair[0]
		}
	case w.paired() && onU == 0:
		for i, pair := range w.pairs()[:len(dst)] {
			dst[i] = onV * pair[0]
		}
	default:
		if !add {
			clear(dst)
		}
		w.each(func(i int, v, u *float64) { dst[i] += onV**v + onU**u })
	}
}

// replace adds count*v to u, then sets v to the model's weights, and sums their squares.
func (w weights) replace(model []float64, count float64) (squares float64) {
	switch {
	case w.contiguous():
		floats.AddScaled(w.data[w.toU:][:w.features], count, w.data[:w.features])
		copy(w.data, model)
	case w.paired():
		pairs := w.pairs()[:len(model)]
		for i, weight := range model {
			pair := &pairs[i]
			pair[0], pair[1] = weight, pair[1]+count*pair[0]
			squares += weight * weight
		}
		return squares
	default:
		w.each(func(i int, v, u *float64) { *v, *u = model[i], *u+count**v })
	}
	return floats.Dot(model, model)
}
