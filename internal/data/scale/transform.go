package scale

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/scatter"
	"localsgd/internal/sys/subset"
)

// Transform turns a value x of column j into (x - Centre[j]) * Factor[j]. A nil
// slice leaves its part out.
type Transform struct {
	Scaling Scaling   `json:"scaling,omitempty"`
	Centre  []float64 `json:"centre,omitempty"`
	Factor  []float64 `json:"factor,omitempty"`
	// Centred lists the columns that Centre applies to, rising.
	Centred []uint32 `json:"centred,omitempty"`
}

// After is the whole of a shift, which may be nil, and then this transform.
func (t Transform) After(shift *Transform) Transform {
	if shift == nil {
		return t
	}
	rest := t.Centre
	t.Centre = slices.Clone(shift.Centre)
	for column, centre := range rest {
		t.Centre[column] += centre
	}
	t.Centred = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Centred, shift.Centred))))
	return t
}

// Fits reports whether a transform that was read from a file is one of so many features.
func (t *Transform) Fits(features int) bool {
	return (t.Centre == nil || len(t.Centre) == features) && (t.Factor == nil || len(t.Factor) == features) &&
		slices.IsSorted(t.Centred) && (len(t.Centred) == 0 || int(slices.Max(t.Centred)) < len(t.Centre))
}

// ApplyDense transforms the values of all features, in place.
func (t *Transform) ApplyDense(values []float64) {
	if t.Centre != nil {
		floats.Sub(values, t.Centre)
	}
	if t.Factor != nil {
		floats.Mul(values, t.Factor)
	}
}

// ApplySparse transforms a row's non-zeros, in place or into spare's slices.
// Centred columns that the row lacks are filled in.
func (t *Transform) ApplySparse(index []uint32, values []float64, spare *raw.Row) ([]uint32, []float64) {
	if len(t.Centred) > 0 {
		merged, centred := spare.Index[:0], spare.Values[:0]
		k := 0
		for _, column := range t.Centred {
			for ; k < len(index) && index[k] < column; k++ {
				merged, centred = append(merged, index[k]), append(centred, values[k])
			}
			value := 0.0
			if k < len(index) && index[k] == column {
				value = values[k]
				k++
			}
			if value != t.Centre[column] {
				merged, centred = append(merged, column), append(centred, value-t.Centre[column])
			}
		}
		merged, centred = append(merged, index[k:]...), append(centred, values[k:]...)
		index, values, spare.Index, spare.Values = merged, centred, merged, centred
	}
	if t.Factor != nil {
		for k, column := range index {
			values[k] *= t.Factor[column]
		}
	}
	return index, values
}

// ToUser rewrites a model of the transformed columns, laid out as in package
// kernels, so that it gives the same scores on the original ones.
func (t *Transform) ToUser(model []float64, outputs int) {
	for column, factor := range t.Factor {
		for k := range outputs {
			model[column*outputs+k] *= factor
		}
	}
	t.moveIntercept(model, outputs, -1)
}

// Unscale is [Transform.ToUser] for a model of which each rank has some features. All ranks call it together.
func (t *Transform) Unscale(comm collective.Comm, weights scatter.Table, intercepts []float64) {
	for i := 0; t.Factor != nil && i < len(weights.Features); i++ {
		floats.Scale(t.Factor[weights.Features[i]], weights.At(i))
	}
	// One rank has each weight, so the sum is exact, and the intercepts do not depend on the ranks.
	centred, places := make([]float64, len(t.Centred)*weights.Width), subset.Of(t.Centred)
	for i, column := range weights.Features {
		if places.Has(column) {
			copy(centred[places.Place(column)*weights.Width:], weights.At(i))
		}
	}
	comm.Allreduce(centred, collective.Sum)
	for i, weight := range centred {
		intercepts[i%weights.Width] -= t.Centre[t.Centred[i/weights.Width]] * weight
	}
}

// FromUser is the inverse of [Transform.ToUser].
func (t *Transform) FromUser(model []float64, outputs int) {
	t.moveIntercept(model, outputs, 1)
	for column, factor := range t.Factor {
		for k := range outputs {
			model[column*outputs+k] /= factor
		}
	}
}

func (t *Transform) moveIntercept(model []float64, outputs int, sign float64) {
	intercept := model[len(model)-outputs:]
	for _, column := range t.Centred {
		for k := range outputs {
			intercept[k] += sign * t.Centre[column] * model[int(column)*outputs+k]
		}
	}
}
