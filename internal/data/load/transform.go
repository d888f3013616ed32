package load

import "localsgd/internal/data/source/raw"

// Transform turns a value x of column j into (x - Centre[j]) * Factor[j]. A nil
// slice leaves its part out.
type Transform struct {
	Scaling        Scaling
	Centre, Factor []float64
	centred        []uint32 // the columns that Centre applies to, rising
}

// applySparse transforms a row's non-zeros, in place or into spare's slices.
// Centred columns that the row lacks are filled in.
func (t *Transform) applySparse(index []uint32, values []float64, spare *raw.Row) ([]uint32, []float64) {
	if len(t.centred) > 0 {
		merged, centred := spare.Index[:0], spare.Values[:0]
		k := 0
		for _, column := range t.centred {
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
	for _, column := range t.centred {
		for k := range outputs {
			intercept[k] += sign * t.Centre[column] * model[int(column)*outputs+k]
		}
	}
}
