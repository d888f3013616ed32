// Package matrix multiplies the rows of a data set with vectors, where the rows
// lie: X v, X'g and X'DX. It knows nothing of losses.
//
// A vector holds a weight for each feature and output, in the order that the rows
// touch them, with zeros for padding; see [Matrix.Index]. It has no intercepts.
//
// Scores are held a block of rows at a time, output by output, so that the work on
// them runs along the rows:
//
//	z[row 0, 0] .. z[row n-1, 0] padding   z[row 0, 1] .. z[row n-1, 1] padding   ...
package matrix

import (
	"localsgd/kernels"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Matrix is the shape of a problem, with the routines that suit it.
type Matrix struct {
	rows.Layout
	Outputs int
	// Len is the length of a vector, a multiple of [Alignment].
	Len int
	simd.Elementwise

	// Routines read the layout's rows. A product also takes rows in another form, such as held-out ones may have.
	Routines simd.Routines
	set      *simd.Set
	// FeatureStep and OutputStep are the strides of a vector.
	FeatureStep, OutputStep int
	// leading is set in the shape of a [Leading].
	leading bool
}

// Alignment is the number of values at whose multiples a vector may be cut.
const Alignment = 16

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Padded is the room that the scores of n rows take for each output.
func Padded(n int) int { return roundUp(n, simd.Padding) }

// New describes rows of a layout. An empty tier means the fastest.
func New(layout rows.Layout, outputs int, tier kernels.Tier) *Matrix {
	set := tier.Set()
	m := &Matrix{Layout: layout, Outputs: outputs, Elementwise: set.Elementwise, Routines: layout.Routines(set), set: set}
	features := max(1, layout.Features)
	if !layout.Sparse {
		m.FeatureStep, m.OutputStep = 1, roundUp(features, Alignment)
		m.Len = outputs * m.OutputStep
		return m
	}
	m.FeatureStep, m.OutputStep = 1, 1
	if outputs > 1 {
		m.FeatureStep = roundUp(outputs, simd.GroupLanes)
	}
	m.Len = roundUp(features*m.FeatureStep, Alignment)
	return m
}

// Unknowns counts the weights and the intercepts.
func (m *Matrix) Unknowns() int { return (m.Features + 1) * m.Outputs }

// Index is the place in a vector of a feature's weight for an output.
func (m *Matrix) Index(feature, output int) int { return feature*m.FeatureStep + output*m.OutputStep }

// FromModel copies the weights of a model, laid out as in package step, into a
// vector whose padding is zero.
func FromModel[V, M simd.Float](m *Matrix, vector []V, model []M) {
	for feature := range m.Features {
		for output, weight := range model[feature*m.Outputs:][:m.Outputs] {
			vector[m.Index(feature, output)] = V(weight)
		}
	}
}

// ToModel is the inverse of [FromModel].
func ToModel[M, V simd.Float](m *Matrix, model []M, vector []V) {
	for feature := range m.Features {
		weights := model[feature*m.Outputs:][:m.Outputs]
		for output := range weights {
			weights[output] = M(vector[m.Index(feature, output)])
		}
	}
}

// FetchesFeatures is 1 if a sparse row's part of a vector should be prefetched, and
// 0 if the second-level cache holds the vector anyway.
func (m *Matrix) FetchesFeatures() int {
	const cacheBytes = 2 << 20
	return min(1, 8*m.Len/cacheBytes)
}
