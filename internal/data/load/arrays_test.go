package load

import (
	"archive/zip"
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"localsgd/internal/data/scale"

	"localsgd/internal/data/npz"
	"localsgd/kernels/rows"
)

type testArray struct {
	npz.Type
	shape  []int64
	values []float64
}

func savedArrays(t *testing.T, arrays map[string]testArray) []string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, array := range arrays {
		w, err := npz.Create(archive, name, npz.Header{Type: array.Type, Shape: array.shape})
		check(t, err)
		for _, value := range array.values {
			_, err = w.Write(array.AppendNumber(nil, value))
			check(t, err)
		}
	}
	check(t, archive.Close())
	return saved(t, data.String())
}

// Rows in memory take the plain path, which is the twin of packing them from an array's bytes.
func TestArraysArePackedAsOtherRowsAre(t *testing.T) {
	const count, features = 60, 37
	draws := rand.New(rand.NewPCG(2, 2))
	for _, kind := range []npz.Type{npz.Float32, npz.Float64, npz.Int32} {
		plain := &Rows{Features: features}
		values, indices, starts := []float64{}, []float64{}, []float64{0}
		for i := range count {
			density, from := []float64{0, 0.1, 0.5, 1}[i%4], draws.IntN(features)*(i%3)/2
			for k := range features {
				value := math.Copysign(0, draws.NormFloat64())
				if k >= from && draws.Float64() < density {
					value = map[npz.Type]float64{npz.Float32: float64(draws.Float32() + 1),
						npz.Float64: -math.Pow(10, -60*draws.Float64()), npz.Int32: float64(1 + k)}[kind]
					if i%5 == 0 {
						value = 1
					}
					values, indices = append(values, value), append(indices, float64(k))
				}
				plain.Values = append(plain.Values, value)
			}
			plain.Labels, starts = append(plain.Labels, float64(i%2)), append(starts, float64(len(values)))
		}
		y, n := testArray{npz.Float64, []int64{count}, plain.Labels}, []int64{int64(len(values))}
		files := [][]string{savedArrays(t, map[string]testArray{"X": {kind, []int64{count, features}, plain.Values}, "y": y})}
		for _, index := range []npz.Type{npz.Int32, npz.Int64} {
			files = append(files, savedArrays(t, map[string]testArray{
				"data": {kind, n, values}, "indices": {index, n, indices}, "indptr": {index, []int64{count + 1}, starts},
				"shape": {npz.Int64, []int64{2}, []float64{count, features}}, "y": y,
			}))
		}
		for _, precision := range []rows.Precision{rows.Float32, rows.Float64} {
			options := Options{Precision: precision, Workers: 2, Scale: scale.Spread, Intercept: true}
			want, err := whole.load(t, options, plain)
			check(t, err)
			for _, options.Paths = range files {
				got := mustLoad(t, options)
				equal(t, kind.String(), []any{got.Fingerprint, got.Nonzeros, got.shards}, []any{want.Fingerprint, want.Nonzeros,
					want.shards})
			}
		}
	}
}
