package scale

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/scatter"
	"localsgd/internal/sys/subset"
)

// Transform takes its centre off a value, if its column has one, and then multiplies it by the column's factor.
type Transform struct {
	Scaling Scaling `json:"scaling,omitempty"`
	// Centred lists the columns that have a centre, rising, and Centres has theirs.
	Centred []uint32  `json:"centred,omitempty"`
	Centres []float64 `json:"centres,omitempty"`
	// Factor has one for every column, unless it is nil. Wide data keeps its factors in wide.
	Factor []float64 `json:"factor,omitempty"`
	wide   *wideFactors
}

// Centre is that of a column, or 0.
func (t *Transform) Centre(column int) float64 {
	if place, found := slices.BinarySearch(t.Centred, uint32(column)); found {
		return t.Centres[place]
	}
	return 0
}

func (t *Transform) addCentre(column int, centre float64) {
	t.Centred, t.Centres = append(t.Centred, uint32(column)), append(t.Centres, centre)
}

// After is the whole of a shift, which may be nil, and then this transform.
func (t Transform) After(shift *Transform) Transform {
	if shift == nil {
		return t
	}
	both := t
	both.Centred, both.Centres = nil, nil
	for _, column := range subset.Of(t.Centred, shift.Centred).Members() {
		both.addCentre(int(column), shift.Centre(int(column))+t.Centre(int(column)))
	}
	return both
}

// Fits reports whether a transform that was read from a file is one of so many features.
func (t *Transform) Fits(features int) bool {
	return len(t.Centres) == len(t.Centred) && (t.Factor == nil || len(t.Factor) == features) &&
		slices.IsSorted(t.Centred) && (len(t.Centred) == 0 || int(slices.Max(t.Centred)) < features)
}

// ApplyDense transforms the values of all features, in place.
func (t *Transform) ApplyDense(values []float64) {
	if len(t.Centres) == len(values) {
		floats.Sub(values, t.Centres)
	} else {
		for i, column := range t.Centred {
			values[column] -= t.Centres[i]
		}
	}
	if t.Factor != nil {
		floats.Mul(values, t.Factor)
	}
}

// ApplySparse transforms a row's non-zeros, in place or into spare's slices.
// Centred columns that the row lacks are filled in.
func (t *Transform) ApplySparse(index []uint32, values []float64, spare *raw.Row) ([]uint32, []float64) {
	if len(t.Centred) > 0 {
		index, values = t.centreSparse(index, values, spare)
	}
	if t.Factor != nil {
		for k, column := range index {
			values[k] *= t.Factor[column]
		}
	} else if t.wide != nil {
		t.wide.apply(index, values)
	}
	return index, values
}

func (t *Transform) centreSparse(index []uint32, values []float64, spare *raw.Row) ([]uint32, []float64) {
	most := len(index) + len(t.Centred)
	merged, centred := slices.Grow(spare.Index[:0], most)[:most], slices.Grow(spare.Values[:0], most)[:most]
	k, n := 0, 0
	for i, column := range t.Centred {
		for ; k < len(index) && index[k] < column; k, n = k+1, n+1 {
			merged[n], centred[n] = index[k], values[k]
		}
		value := 0.0
		if k < len(index) && index[k] == column {
			value = values[k]
			k++
		}
		if value != t.Centres[i] {
			merged[n], centred[n] = column, value-t.Centres[i]
			n++
		}
	}
	copy(centred[n:], values[k:])
	n += copy(merged[n:], index[k:])
	spare.Index, spare.Values = merged[:n], centred[:n]
	return spare.Index, spare.Values
}

// ToUser rewrites a model of the transformed columns, so that it gives the same scores on the
// original ones. Each rank gives its own features and the same intercepts. All ranks call it together.
func (t *Transform) ToUser(comm collective.Comm, weights scatter.Table, intercepts []float64) {
	t.eachFactor(comm, weights, func(weights []float64, factor float64) { floats.Scale(factor, weights) })
	t.moveIntercepts(comm, weights, intercepts, -1)
}

// FromUser is the inverse of [Transform.ToUser].
func (t *Transform) FromUser(comm collective.Comm, weights scatter.Table, intercepts []float64) {
	t.moveIntercepts(comm, weights, intercepts, 1)
	t.eachFactor(comm, weights, func(weights []float64, factor float64) {
		for k := range weights {
			weights[k] /= factor
		}
	})
}

func (t *Transform) moveIntercepts(comm collective.Comm, weights scatter.Table, intercepts []float64, sign float64) {
	// One rank has each weight, so the sum is exact, and the intercepts do not depend on the ranks.
	centred, places := make([]float64, len(t.Centred)*weights.Width), subset.Of(t.Centred)
	for i, column := range weights.Features {
		if places.Has(column) {
			copy(centred[places.Place(column)*weights.Width:], weights.At(i))
		}
	}
	comm.Allreduce(centred, collective.Sum)
	for i, weight := range centred {
		intercepts[i%weights.Width] += sign * t.Centres[i/weights.Width] * weight
	}
}
