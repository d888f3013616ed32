package load

import (
	"math"

	"localsgd/internal/data/load/packed"
	"localsgd/kernels/rows"
)

// isSparse reports whether indices cost less than the zeros that they save.
func isSparse(features int, staged *stage) bool {
	const alwaysDense, minDensity = 32, 0.25
	return features > alwaysDense && float64(staged.Nonzeros) < minDensity*float64(staged.Rows)*float64(features)
}

// chooseLayout finds the fewest bytes that hold the staged rows. All ranks call it together, and agree.
func (l *loader) chooseLayout(features int, staged *stage) rows.Layout {
	layout := rows.Layout{Features: features, Precision: l.Precision, Sparse: !l.Dense && isSparse(features, staged)}
	if layout.Sparse {
		if most, whole := map[packed.Numbers]uint32{packed.Ones: 1, packed.Bytes: math.MaxUint8}[staged.Holding(packed.Bytes)]; whole {
			return layout.Packed(most)
		}
		return layout
	}
	switch staged.Holding(packed.Int16s) {
	case packed.Ones, packed.Bytes:
		layout.Form = rows.Uint8
	case packed.Int16s:
		layout.Form = rows.Int16
	case packed.AnyNumbers:
	}
	return layout
}

// scaledLayout is the data's layout once its transform is known.
func (data *Data) scaledLayout() rows.Layout {
	switch {
	case data.Layout.Form == rows.Floats:
		return data.Layout
	case data.shift != nil: // the rows have been staged again, and are no longer whole
		return data.Layout.Plain()
	case data.Layout.Sparse && (data.afterShift.Rescales() || data.afterShift.Centred != nil):
		return data.Layout.Plain()
	case data.Layout.Sparse:
		return data.Layout
	}
	var centres []float64
	for feature := 0; data.afterShift.Centred != nil && feature < data.Layout.Features; feature++ {
		centres = append(centres, data.afterShift.Centre(feature))
	}
	return data.Layout.Scaled(centres, data.afterShift.Factor)
}
