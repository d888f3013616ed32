package scale

import (
	"strconv"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
)

// SampleValues gives some sorted values of each of a table's columns of numbers or dates, by its first feature. The shift,
// which may be nil, is what the rows were staged with. Of very many columns it takes just those with a curve, since
// nobody looks at so many lines one by one. All ranks call it together.
func SampleValues(staged *packed.Stage, table *schema.Table, shift *Transform) map[int][]float64 {
	const mostLines = 256
	var features, curves []int
	for first, c := range table.Spans() {
		if c.IsValue() {
			features = append(features, first)
		}
		if c.Curve != nil {
			curves = append(curves, first)
		}
	}
	if len(features)-len(curves) > mostLines {
		features = curves
	}
	samples := map[int][]float64{}
	if len(features) == 0 {
		return samples
	}
	for k, values := range sampleRows(staged, len(features), true, func(r packed.Row, k int) float64 { return r.Value(features[k]) }) {
		for _, x := range values {
			x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, staged.Bits), 64) // 0.1, and not 0.10000000149
			if shift != nil {
				x += shift.Centre(features[k])
			}
			samples[features[k]] = append(samples[features[k]], x)
		}
	}
	return samples
}
